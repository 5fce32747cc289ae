import { useCallback, useEffect, useMemo, useState } from "preact/hooks";
import { Backoff } from "../protocol/backoff";
import { Action } from "../protocol/messages";
import { Refusal } from "../protocol/relay";
import { useWake } from "./hooks";

interface Poll<T> {
  ask(): Promise<T>;
  /** How long to wait after an answer, given how long the page has been in sight. Undefined ends the polling. */
  restMs(answer: T, awakeMs: number): number | undefined;
}

/** The relay's latest answer. A hidden page asks nothing after the first, and asks at once when it is shown again. */
export function usePoll<T>({ ask, restMs }: Poll<T>, inputs: unknown[]): { answer?: T; problem?: Refusal } {
  const [latest, setLatest] = useState<{ answer?: T; problem?: Refusal }>({});
  const [wakings, setWakings] = useState(0);
  const polling = useMemo(() => ({ begun: false, over: false }), inputs);
  useWake(useCallback(() => setWakings((count) => count + 1), []));
  useEffect(() => {
    if (polling.over || (polling.begun && document.hidden)) return undefined;
    const woke = performance.now();
    const backoff = new Backoff();
    let current = true;
    let timer: ReturnType<typeof setTimeout> | undefined;
    const again = (ms: number | undefined) => {
      polling.begun = true;
      polling.over = ms === undefined;
      if (!polling.over && !document.hidden) timer = setTimeout(poll, ms);
    };
    const poll = async () => {
      try {
        const answer = await ask();
        if (!current) return;
        setLatest({ answer });
        backoff.reset();
        again(restMs(answer, performance.now() - woke));
      } catch (error) {
        if (!current) return;
        const problem = Refusal.of(error);
        setLatest(({ answer }) => ({ answer, problem }));
        again(problem.action === Action.STOP ? undefined : backoff.nextMs(problem.retryAfterMs));
      }
    };
    void poll();
    return () => {
      current = false;
      clearTimeout(timer);
    };
  }, [polling, wakings]);
  return latest;
}
