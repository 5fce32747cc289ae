import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { editedTo } from "../protocol/edit";
import { type FileDiff, type Todo, Todo_Status, ToolCall_Kind } from "../protocol/messages";
import { type Item, textOf } from "../protocol/transcript";
import { Diff, DiffStat } from "../text/Diff";
import { Exact } from "../text/Exact";
import { plural, prettyJson } from "../text/format";
import { Markdown } from "../text/Markdown";
import { Output } from "../text/Output";
import { Icon, type IconName } from "../ui/Icon";
import { Attachments } from "./Attachments";
import { useWhole } from "./context";
import { Shortened } from "./Shortened";

const icons: Partial<Record<ToolCall_Kind, IconName>> = {
  [ToolCall_Kind.COMMAND]: "command",
  [ToolCall_Kind.READ]: "file",
  [ToolCall_Kind.EDIT]: "edit",
  [ToolCall_Kind.SEARCH]: "search",
  [ToolCall_Kind.FETCH]: "globe",
  [ToolCall_Kind.TODO]: "todo",
  [ToolCall_Kind.SUBAGENT]: "agent",
};
/** The kinds whose substance is worth its room without being asked for. */
const unfoldedKinds = [ToolCall_Kind.COMMAND, ToolCall_Kind.EDIT, ToolCall_Kind.TODO];

interface Props {
  item: Item;
  /** The request that asked whether it may run, if one did. */
  request: Item | undefined;
  found: boolean;
  /** How many items its subagent has made; children shows them. */
  steps: number;
  children: ComponentChildren;
}

export function ToolCard({ item, request, found, steps, children }: Props) {
  const [event, fetchCall] = useWhole(item.event);
  const [outcome, fetchResult] = useWhole(item.outcome);
  const [chosen, setChosen] = useState<boolean>();
  const call = event?.body.case === "toolCall" ? event.body.value : undefined;
  const result = outcome?.body.case === "toolResult" ? outcome.body.value : undefined;
  const kind = call?.kind ?? ToolCall_Kind.COMMAND;
  const edited = editedTo(request);
  // After an edit, the call's own input and diffs are not what ran.
  const unedited = edited === undefined ? call : undefined;
  const diffs = result?.diffs.length ? result.diffs : (unedited?.diffs ?? []);
  const todos = call?.todos ?? [];
  const attachments = result?.attachments ?? [];
  const waiting = request?.status === "open";
  const denied = request?.status === "denied";
  const failed = item.status === "failed" && !denied;
  const busy = steps > 0 && item.status === "running";
  const open = found || (chosen ?? (unfoldedKinds.includes(kind) || failed || busy || attachments.length > 0));
  // "The file was updated" adds nothing to a diff.
  const output =
    item.status === "failed" || found || diffs.length + todos.length === 0 ? textOf({ ...item, outcome }) : "";
  const isPath = kind === ToolCall_Kind.READ || kind === ToolCall_Kind.EDIT;
  const subject = edited ?? call?.subject ?? "";
  // Folded, the heading has room for one line of the subject; unfolded, for a few.
  const long = subject.length > 160 || subject.includes("\n");
  return (
    <div class={`tool ${item.status}`}>
      <button type="button" class="fold" data-unfolds aria-expanded={open} onClick={() => setChosen(!open)}>
        <Icon name={icons[kind] ?? "tool"} />
        <span class={kind === ToolCall_Kind.COMMAND && subject ? "unseen" : "name clip"}>
          {call?.name || "Tool output"}
        </span>
        <span class={`subject${open && !long ? "" : isPath ? " clip path" : " clip"}`}>
          <bdi>
            <Exact text={subject.slice(0, 200)} />
          </bdi>
        </span>
        {steps > 0 && <span class="aside">{plural(steps, "step")}</span>}
        {diffs.length > 0 && <DiffStat patches={diffs.map(({ patch }) => patch)} />}
        {edited !== undefined && <span class="aside">Edited</span>}
        {waiting && <span class="aside">Waiting</span>}
        {denied && <span class="aside">Denied</span>}
        {item.status === "running" && !waiting && !denied && <span class="spinner" role="img" aria-label="Running" />}
        {failed && <span class="aside minus">Failed</span>}
        {item.status === "stopped" && !denied && <span class="aside">Stopped</span>}
        <Icon name="down" />
      </button>
      {open && (
        <div class="tool-body">
          {long && <Output text={subject} end="head" whole={found} />}
          {unedited?.inputJson && !icons[kind] && <Output text={prettyJson(unedited.inputJson)} end="head" />}
          <Diffs diffs={diffs} subject={subject} preview={found ? 2000 : 14} />
          <Todos todos={todos} />
          <Shortened event={event} fetchWhole={fetchCall} />
          {children}
          {kind === ToolCall_Kind.SUBAGENT && output ? (
            <Markdown text={output} />
          ) : (
            <Output
              text={output}
              end={kind === ToolCall_Kind.COMMAND ? "tail" : "head"}
              whole={found || outcome !== item.outcome}
            />
          )}
          <Attachments files={attachments} />
          <Shortened event={outcome} fetchWhole={fetchResult} />
        </div>
      )}
    </div>
  );
}

export function Diffs({ diffs, subject, preview }: { diffs: FileDiff[]; subject: string; preview: number }) {
  return (
    <>
      {diffs.map(({ path, patch }, i) => (
        <div key={i} data-unfolds>
          {path !== subject && (
            <p class="diff-path">
              <Exact text={path} />
            </p>
          )}
          <Diff patch={patch} preview={preview} />
        </div>
      ))}
    </>
  );
}

function Todos({ todos }: { todos: Todo[] }) {
  if (todos.length === 0) return null;
  return (
    <ul class="todos">
      {todos.map(({ text, status }, i) => {
        const state = status === Todo_Status.DONE ? "done" : status === Todo_Status.ACTIVE ? "active" : "pending";
        return (
          <li key={i} class={state}>
            <Icon name={state === "done" ? "check" : "dot"} />
            <bdi>{text}</bdi>
            <span class="unseen">({state})</span>
          </li>
        );
      })}
    </ul>
  );
}
