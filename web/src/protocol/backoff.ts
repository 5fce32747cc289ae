const firstMs = 250;
const capMs = 10_000;

/** The one retry policy: doubling, capped, jittered, and never giving up. */
export class Backoff {
  private failures = 0;
  private finish: (() => void) | undefined;

  /** Counts a failure, and returns how long to wait after it. */
  nextMs(atLeastMs = 0): number {
    return atLeastMs + Math.min(capMs, firstMs * 2 ** this.failures++) * (0.5 + Math.random() / 2);
  }

  wait(atLeastMs = 0): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, this.nextMs(atLeastMs));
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
