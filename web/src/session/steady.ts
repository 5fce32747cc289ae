import type { RefObject } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

/** Longer than it takes to see a change and stop a thumb that is already on its way. */
const steadyMs = 600;
const checkMs = 100;

/**
 * Guards buttons against a tap that was meant for something else. They work only
 * once they have stayed in one place, about one subject, for a moment.
 */
export function useSteady(element: RefObject<HTMLElement | null>, subject: unknown) {
  const [steady, setSteady] = useState(false);
  const still = useRef({ place: "", since: 0, pressedEarly: false }).current;
  const check = () => {
    const box = element.current?.getBoundingClientRect();
    const place = box && !document.hidden ? `${Math.round(box.left)},${Math.round(box.top)}` : "";
    if (place !== still.place || !place) Object.assign(still, { place, since: performance.now() });
    const now = performance.now() - still.since >= steadyMs;
    setSteady(now);
    return now;
  };
  useLayoutEffect(() => {
    still.place = "";
    check();
    const timer = setInterval(check, checkMs);
    return () => clearInterval(timer);
  }, [subject]);
  return {
    steady,
    guard: (act: () => void) => ({
      "aria-disabled": !steady,
      onPointerDown: () => {
        still.pressedEarly = !check();
      },
      onClick: () => {
        if (check() && !still.pressedEarly) act();
        still.pressedEarly = false;
      },
    }),
  };
}
