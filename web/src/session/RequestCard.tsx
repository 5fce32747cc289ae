import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { type Event, type Option, type Request, Request_Kind, Role, ToolCall_Kind } from "../protocol/messages";
import type { Viewer } from "../protocol/viewer";
import { Icon, IconButton } from "../ui/Icon";
import { Spinner } from "../ui/Screen";
import { Choices, labelOf } from "./Choices";
import { CommandEditor, useCommandEdit } from "./CommandEditor";
import { useSession, useWhole } from "./context";
import { type Picked, QuestionField, valuesOf } from "./Questions";
import { RequestBody } from "./RequestBody";
import { may } from "./roles";
import { Shortened } from "./Shortened";

/** The open requests, one at a time, so that there is never more than one Allow on the screen. */
export function Requests() {
  const viewer = useSession();
  const [chosen, setChosen] = useState("");
  const open = [...viewer.log.transcript.open];
  const index = Math.max(
    0,
    open.findIndex(({ id }) => id === chosen),
  );
  const event = open[index]?.event;
  if (!event) return null;
  const move = (by: number) => setChosen(open.at((index + by) % open.length)?.id ?? "");
  return (
    <RequestCard key={event.id} event={event}>
      {open.length > 1 && (
        <span class="pager">
          <IconButton icon="back" label="Previous request" onClick={() => move(-1)} />
          {index + 1} of {open.length}
          <IconButton icon="next" label="Next request" onClick={() => move(1)} />
        </span>
      )}
    </RequestCard>
  );
}

function headingOf({ kind, call }: Request): string {
  if (kind === Request_Kind.QUESTION) return "The agent has a question";
  if (kind === Request_Kind.PLAN) return "Go ahead with this plan?";
  if (kind !== Request_Kind.PERMISSION) return "The agent needs a decision";
  if (call?.kind === ToolCall_Kind.COMMAND) return "Run this command?";
  if (call?.kind === ToolCall_Kind.EDIT) return "Make this change?";
  return `Use ${call?.name || "this tool"}?`;
}

function sentOption({ outbox }: Viewer, request: Request): Option | undefined {
  for (const { command, stage } of outbox?.entries ?? []) {
    if (stage === "failed" || command.body.case !== "answer" || command.body.value.requestId !== request.id) continue;
    const { optionId } = command.body.value;
    return request.options.find(({ id }) => id === optionId);
  }
  return undefined;
}

/** Whether a scroller holds more than it shows. A phone draws no scroll bar, and blank lines look like the end. */
function useOverflow(content: unknown) {
  const scroller = useRef<HTMLDivElement>(null);
  const [overflows, setOverflows] = useState(false);
  useLayoutEffect(() => {
    const box = scroller.current;
    if (!box) return undefined;
    const marginPx = 10;
    const measure = () => setOverflows(box.scrollHeight > box.clientHeight + marginPx);
    const observer = new ResizeObserver(measure);
    for (const element of [box, ...box.children]) observer.observe(element);
    measure();
    return () => observer.disconnect();
  }, [content]);
  return { scroller, overflows };
}

function RequestCard({ event: given, children }: { event: Event; children: ComponentChildren }) {
  const viewer = useSession();
  const [event, fetchWhole] = useWhole(given);
  const [picked, setPicked] = useState<Record<number, Picked>>({});
  const request = event?.body.case === "request" ? event.body.value : undefined;
  const body = useMemo(() => request && <RequestBody request={request} />, [request]);
  const edit = useCommandEdit(event, fetchWhole);
  const { scroller, overflows } = useOverflow(edit.text === undefined);
  if (!request) return null;
  const sent = sentOption(viewer, request);
  const deciding = may(viewer, Role.APPROVE);
  return (
    <section class="request" aria-label="Request">
      <header>
        <Icon name="shield" />
        <h2>{headingOf(request)}</h2>
        {/* It is up here, where a slip of the thumb allows nothing. */}
        {edit.offered && !sent && (
          <button type="button" class="link" disabled={edit.busy} onClick={edit.toggle}>
            {edit.text === undefined ? "Edit" : "Discard"}
            <span class="unseen">{edit.text === undefined ? " the command" : " the edit"}</span>
          </button>
        )}
        {children}
      </header>
      {given.parentId && (
        <span class="tag">
          <Icon name="agent" />
          Asked by a subagent
        </span>
      )}
      <div ref={scroller} class="request-scroll" tabIndex={0}>
        {edit.text === undefined ? (
          body
        ) : (
          <div class="request-body">
            <CommandEditor text={edit.text} disabled={sent !== undefined} onInput={edit.setText} />
          </div>
        )}
        {request.questions.map((question, i) => (
          <QuestionField
            key={i}
            question={question}
            picked={picked[i]}
            disabled={!deciding || sent !== undefined}
            onChange={(value) => setPicked({ ...picked, [i]: value })}
          />
        ))}
      </div>
      {overflows && <p class="why">This is longer than it looks. Scroll to read all of it.</p>}
      <Shortened event={event} fetchWhole={fetchWhole} deciding />
      {edit.obstacle && (
        <p class="why" role="alert">
          {edit.obstacle}
        </p>
      )}
      {!deciding && <p class="waiting">Waiting for somebody who can decide.</p>}
      {sent && (
        <Spinner label={`Sending “${labelOf(sent, request)}”${viewer.hostOnline ? "…" : " when the host is back"}`} />
      )}
      {deciding && !sent && (
        <Choices
          request={request}
          selections={request.questions.map((_, i) => ({ values: valuesOf(picked[i]) }))}
          partial={event?.shortened === true}
          edited={edit.text}
        />
      )}
    </section>
  );
}
