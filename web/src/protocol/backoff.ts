const firstMs = 250;
const capMs = 10_000;

/** The one retry policy: doubling, capped, jittered, and never giving up. */
export class Backoff {
  private failures = 0;
  private finish: (() => void) | undefined;

  wait(atLeastMs = 0): Promise<void> {
    const ceiling = Math.min(capMs, firstMs * 2 ** this.failures++);
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, atLeastMs + ceiling * (0.5 + Math.random() / 2));
      this.finish = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }

  /** Starts afresh, and ends a wait that is under way. */
  reset(): void {
    this.failures = 0;
    this.finish?.();
  }
}
