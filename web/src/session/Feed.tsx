// The transcript, scrolling. However long it is, only a window of rows is in the page.
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { Item, Transcript } from "../protocol/transcript";
import { useRedraw } from "../ui/hooks";
import { Icon } from "../ui/Icon";
import { Anchor } from "./anchor";
import { type Hit, markMatches } from "./find";
import { Outline } from "./outline";
import { Row } from "./Row";

const rowsFollowing = 60;
const rowsReading = 150;
/** The window slides by this many rows when the reader comes this near its edge. */
const step = 30;
const edgePx = 800;

interface Props {
  transcript: Transcript;
  firstSeq: number;
  hit?: Hit;
  /** A change of it takes the reader to the end. */
  followKey?: unknown;
  /** Shown above the first row, above the queued prompts, and below everything. */
  before?: ComponentChildren;
  activity?: ComponentChildren;
  after?: ComponentChildren;
  onNearStart?(): void;
  onFollowing?(): void;
}

export function Feed({
  transcript,
  firstSeq,
  hit,
  followKey,
  before,
  activity,
  after,
  onNearStart,
  onFollowing,
}: Props) {
  const redraw = useRedraw();
  const scroller = useRef<HTMLDivElement>(null);
  const list = useRef<HTMLDivElement>(null);
  const anchor = useRef<Anchor | undefined>(undefined);
  /** The place in the log of the window's first row. */
  const from = useRef(0);
  const outline = useMemo(() => new Outline(transcript, firstSeq), [transcript]).update();
  const { rows } = outline;
  const path = hit ? outline.pathTo(hit.item) : [];

  anchor.current?.note();
  useMemo(() => {
    if (anchor.current) anchor.current.following = true;
  }, [followKey]);
  useMemo(() => {
    if (!anchor.current || !path[0]) return;
    anchor.current.following = false;
    from.current = rows[Math.max(0, outline.indexAt(path[0].at) - rowsReading / 2)]?.at ?? 0;
  }, [hit?.item.key]);

  const following = anchor.current?.following ?? true;
  const lastStart = Math.max(0, rows.length - rowsFollowing);
  const start = following ? lastStart : Math.min(lastStart, outline.indexAt(from.current));
  const end = start + rowsReading;
  const showsEnd = end >= rows.length;
  from.current = rows[start]?.at ?? 0;

  /** Acts on where the reader is. */
  const look = useRef(() => {});
  look.current = () => {
    const view = anchor.current;
    if (!view) return;
    if (view.atEnd && showsEnd && !hit) view.following = true;
    let next = start;
    if (view.above < edgePx && start === 0) onNearStart?.();
    else if (view.above < edgePx && !view.following) next = Math.max(0, start - step);
    if (view.below < edgePx && view.above >= edgePx && !showsEnd) next = start + step;
    if (view.following) onFollowing?.();
    from.current = rows[next]?.at ?? 0;
    if (next !== start || view.following !== following) redraw();
  };

  useLayoutEffect(() => {
    if (!scroller.current || !list.current?.parentElement) return;
    const view = new Anchor(scroller.current, list.current);
    anchor.current = view;
    const observer = new ResizeObserver(() => {
      view.restore();
      look.current();
    });
    observer.observe(scroller.current);
    observer.observe(list.current.parentElement);
    return () => observer.disconnect();
  }, []);
  useLayoutEffect(() => anchor.current?.restore());
  useLayoutEffect(() => {
    const found = list.current?.querySelector(".found");
    if (!found || !hit) return;
    const unmark = markMatches(found, hit.pattern);
    anchor.current?.note();
    return unmark;
  }, [hit?.item.key, hit?.pattern]);
  useLayoutEffect(() => {
    const frame = requestAnimationFrame(() => look.current());
    return () => cancelAnimationFrame(frame);
  });

  const row = (item: Item) => <Row key={item.key} item={item} outline={outline} path={path} depth={0} />;
  const setFollowing = (value: boolean) => {
    if (anchor.current) anchor.current.following = value;
  };
  return (
    <div class="feed-frame">
      <section
        ref={scroller}
        class="feed"
        aria-label="Transcript"
        tabIndex={0}
        onScroll={() => {
          anchor.current?.note();
          look.current();
        }}
        // What somebody unfolds must open downwards, not push itself out of sight.
        onClickCapture={({ target }) =>
          target instanceof Element && target.closest("[data-unfolds]") && setFollowing(false)
        }
      >
        <div class="column">
          {start === 0 ? before : <div class="history earlier" />}
          <div ref={list} class="rows">
            {[...rows.slice(start, end), ...(showsEnd ? outline.drafts : [])].map(row)}
            {showsEnd && activity}
            {showsEnd && [...transcript.queued].map(row)}
          </div>
          {showsEnd && after}
        </div>
      </section>
      {!following && !hit && (
        <button
          type="button"
          class="latest"
          onClick={() => {
            setFollowing(true);
            redraw();
          }}
        >
          <Icon name="down" />
          Latest
        </button>
      )}
    </div>
  );
}
