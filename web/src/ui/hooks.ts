import { useCallback, useEffect, useMemo, useReducer, useState } from "preact/hooks";

export function useRedraw(): () => void {
  const [, redraw] = useReducer((count: number, _: null) => count + 1, 0);
  return useCallback(() => redraw(null), []);
}

/** Calls back when the page is hidden or wakes, or the network returns: its connections may have died meanwhile. */
export function useWake(wake: () => void): void {
  useEffect(() => {
    const events = [
      [document, "visibilitychange"],
      [document, "resume"],
      [window, "online"],
    ] as const;
    for (const [target, name] of events) target.addEventListener(name, wake);
    return () => {
      for (const [target, name] of events) target.removeEventListener(name, wake);
    };
  }, [wake]);
}

export interface Task {
  busy: boolean;
  problem: string;
  run(work: () => unknown): Promise<void>;
}

/** Work that a person asks for, and its failure in words. */
export function useTask(): Task {
  const [status, setStatus] = useState({ busy: false, problem: "" });
  const run = useCallback(async (work: () => unknown) => {
    setStatus({ busy: true, problem: "" });
    try {
      await work();
      setStatus({ busy: false, problem: "" });
    } catch (error) {
      setStatus({ busy: false, problem: messageOf(error) });
    }
  }, []);
  return { ...status, run };
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

export function useMedia(query: string): boolean {
  const redraw = useRedraw();
  const media = useMemo(() => matchMedia(query), [query]);
  useEffect(() => {
    media.addEventListener("change", redraw);
    return () => media.removeEventListener("change", redraw);
  }, [media]);
  return media.matches;
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = title ? `${title} · Perch` : "Perch";
  }, [title]);
}
