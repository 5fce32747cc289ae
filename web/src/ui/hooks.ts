import { useCallback, useEffect, useLayoutEffect, useMemo, useReducer, useState } from "preact/hooks";
import { BrowserShelf } from "../browser/shelf";
import { relay } from "../browser/site";
import type { Access } from "../protocol/access";
import { Viewer } from "../protocol/viewer";

/** The rest after a redraw grows with what it cost, which leaves a slow phone time for keystrokes. */
const restMs = (costMs: number) => Math.min(Math.max(40, 4 * costMs), 500);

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

/** Watches a session for as long as the component is shown, and redraws it as the session changes. */
export function useViewer(access: Access, tail?: number): { viewer: Viewer; shelf: BrowserShelf } {
  const redraw = useRedraw();
  const opened = useMemo(() => {
    const shelf = new BrowserShelf(access);
    return { viewer: new Viewer(relay, access, shelf, tail), shelf };
  }, [access, tail]);
  const { viewer } = opened;
  useLayoutEffect(() => {
    let timer: ReturnType<typeof setTimeout> | undefined;
    let restsUntil = 0;
    const draw = () => {
      timer = undefined;
      const began = performance.now();
      redraw();
      // Preact renders in a microtask, which is ahead of this one.
      queueMicrotask(() => {
        restsUntil = performance.now() + restMs(performance.now() - began);
      });
    };
    const unsubscribe = viewer.subscribe(() => {
      timer ??= setTimeout(draw, restsUntil - performance.now());
    });
    viewer.wake(!document.hidden);
    void viewer.run();
    return () => {
      unsubscribe();
      clearTimeout(timer);
      viewer.close();
    };
  }, [viewer]);
  useWake(useCallback(() => viewer.wake(!document.hidden), [viewer]));
  return opened;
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
