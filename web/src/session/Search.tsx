import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { useTask } from "../ui/hooks";
import { IconButton } from "../ui/Icon";
import { composing } from "../ui/keys";
import { Problem } from "../ui/Screen";
import { useSession } from "./context";
import { type Hit, matches, patternOf } from "./find";

const typingPauseMs = 150;

/** Searches here in the browser, over all that the relay keeps: the relay cannot read a word of it. */
export function Search({ onHit, onClose }: { onHit(hit: Hit | undefined): void; onClose(): void }) {
  const viewer = useSession();
  const { transcript } = viewer.log;
  const input = useRef<HTMLInputElement>(null);
  const [query, setQuery] = useState("");
  const [pattern, setPattern] = useState<RegExp>();
  const [chosen, setChosen] = useState<string>();
  const loading = useTask();

  useLayoutEffect(() => {
    input.current?.focus();
    void loading.run(() => viewer.loadOlder("all"));
    return () => onHit(undefined);
  }, []);
  useLayoutEffect(() => {
    const timer = setTimeout(() => {
      setPattern(patternOf(query));
      setChosen(undefined);
    }, typingPauseMs);
    return () => clearTimeout(timer);
  }, [query]);

  const hits = useMemo(
    () => (pattern ? transcript.placed.filter((item) => matches(item, pattern)).reverse() : []),
    [pattern, transcript, viewer.log.seenSeq],
  );
  const index = Math.max(
    0,
    hits.findIndex(({ key }) => key === chosen),
  );
  const item = hits[index];
  useLayoutEffect(() => {
    // A new match arriving must not move the reader.
    setChosen(item?.key);
    onHit(item && pattern && { item, pattern });
  }, [item, pattern]);

  const move = (by: number) => setChosen(hits.at((index + by) % hits.length)?.key);
  const count = item ? `${index + 1} of ${hits.length.toLocaleString("en")}` : pattern && !loading.busy && "No matches";
  return (
    <search class="search">
      <div class="bar">
        <input
          ref={input}
          class="field"
          type="search"
          dir="auto"
          aria-label="Search this session"
          placeholder="Search this session"
          enterKeyHint="search"
          value={query}
          onInput={(event) => setQuery(event.currentTarget.value)}
          onKeyDown={(event) => {
            if (composing(event)) return;
            if (event.key === "Enter") move(event.shiftKey ? -1 : 1);
            if (event.key === "Escape") onClose();
          }}
        />
        <span class="count" role="status">
          {loading.busy && <span class="spinner" role="img" aria-label="Loading earlier events" />}
          {count}
        </span>
        <IconButton icon="up" label="Earlier match" disabled={!item} onClick={() => move(1)} />
        <IconButton icon="down" label="Later match" disabled={!item} onClick={() => move(-1)} />
        <IconButton icon="close" label="Close search" onClick={onClose} />
      </div>
      <Problem text={loading.problem && `Only part of the session was searched. ${loading.problem}`} />
    </search>
  );
}
