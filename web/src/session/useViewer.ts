import { useCallback, useLayoutEffect, useMemo } from "preact/hooks";
import { BrowserShelf } from "../browser/shelf";
import { relay } from "../browser/site";
import type { Access } from "../protocol/access";
import { Viewer } from "../protocol/viewer";
import { useRedraw, useWake } from "../ui/hooks";

/** The rest after a redraw grows with what it cost, which leaves a slow phone time for keystrokes. */
const restMs = (costMs: number) => Math.min(Math.max(40, 4 * costMs), 500);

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
