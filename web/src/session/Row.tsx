import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import { type Item, textOf } from "../protocol/transcript";
import { plural } from "../text/format";
import { Markdown } from "../text/Markdown";
import { Icon } from "../ui/Icon";
import { useWhole } from "./context";
import { Decided } from "./Decided";
import { Line } from "./Line";
import type { Outline } from "./outline";
import { PromptBubble } from "./Prompt";
import { Shortened } from "./Shortened";
import { ToolCard } from "./ToolCard";

const stepsAtATime = 30;

interface Props {
  item: Item;
  outline: Outline;
  /** The item that a search found, after the calls that it is under. */
  path: Item[];
  depth: number;
}

export function Row(props: Props) {
  const { item, outline, path, depth } = props;
  const children = outline.childrenOf(item);
  const request = outline.transcript.requestAbout(item);
  const found = path.at(-1)?.key === item.key;
  const onPath = path[depth]?.key === item.key;
  // Most rows never change, and drawing them again for each draft is what would make typing lag.
  const changing = children.length > 0 || item.status === "queued" ? {} : null;
  return useMemo(
    () => (
      <div class={`row row-${item.kind}${found ? " found" : ""}`} hidden={item.status === "open"}>
        {item.parent && depth === 0 && (
          <span class="tag">
            <Icon name="agent" />
            Subagent
          </span>
        )}
        {item.kind === "tool" ? (
          <ToolCard item={item} request={request} found={onPath} steps={children.length}>
            {children.length > 0 && <Steps {...props} steps={children} />}
          </ToolCard>
        ) : (
          <Content item={item} found={found} />
        )}
      </div>
    ),
    [item.status, item.event, item.outcome, item.draft, request?.status, found, onPath, changing],
  );
}

function Content({ item: given, found }: { item: Item; found: boolean }) {
  const [event, fetchWhole] = useWhole(given.event);
  const item = { ...given, event };
  const streaming = item.status === "streaming";
  const shortened = <Shortened event={event} fetchWhole={fetchWhole} />;
  switch (item.kind) {
    case "request":
      return item.status === "open" ? null : <Decided item={item} found={found} />;
    case "thinking":
      return (
        <Thinking text={textOf(item)} streaming={streaming} found={found}>
          {shortened}
        </Thinking>
      );
    case "prompt":
    case "reply":
      // What a subagent is told comes from the agent, and must never look like the user's words.
      return (
        <>
          {item.kind === "prompt" && !item.parent ? (
            <PromptBubble item={item} />
          ) : (
            <Markdown text={textOf(item)} streaming={streaming} />
          )}
          {shortened}
        </>
      );
    default:
      return (
        <>
          <Line item={item} />
          {shortened}
        </>
      );
  }
}

function Thinking(props: { text: string; streaming: boolean; found: boolean; children: ComponentChildren }) {
  const [unfolded, setUnfolded] = useState(false);
  const open = unfolded || props.found;
  return (
    <div class="thinking">
      <button type="button" class="fold" data-unfolds aria-expanded={open} onClick={() => setUnfolded(!open)}>
        <Icon name="think" />
        <span class={props.streaming ? "pulse" : ""}>{props.streaming ? "Thinking…" : "Thought"}</span>
        <Icon name="down" />
      </button>
      {open && (
        <div class="quote">
          <Markdown text={props.text} streaming={props.streaming} />
          {props.children}
        </div>
      )}
    </div>
  );
}

/** A subagent's items, a page at a time. */
function Steps({ steps, outline, path, depth }: Props & { steps: Item[] }) {
  const [chosenEnd, setChosenEnd] = useState<number>();
  const found = steps.findIndex(({ key }) => key === path[depth + 1]?.key);
  const end = Math.min(steps.length, found >= 0 ? found + stepsAtATime / 2 : (chosenEnd ?? steps.length));
  const start = Math.max(0, end - stepsAtATime);
  const later = end + stepsAtATime;
  return (
    <div class="steps">
      {start > 0 && (
        <button type="button" class="link" data-unfolds onClick={() => setChosenEnd(Math.max(start, stepsAtATime))}>
          {plural(start, "earlier step")}
        </button>
      )}
      {steps.slice(start, end).map((item) => (
        <Row key={item.key} item={item} outline={outline} path={path} depth={depth + 1} />
      ))}
      {end < steps.length && (
        <button
          type="button"
          class="link"
          data-unfolds
          onClick={() => setChosenEnd(later < steps.length ? later : undefined)}
        >
          {plural(steps.length - end, "later step")}
        </button>
      )}
    </div>
  );
}
