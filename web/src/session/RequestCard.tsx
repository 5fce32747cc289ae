import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import {
  type Event,
  type Option,
  Option_Kind,
  type Request,
  Request_Kind,
  Role,
  ToolCall_Kind,
} from "../protocol/messages";
import type { Viewer } from "../protocol/viewer";
import { useTask } from "../ui/hooks";
import { Icon, IconButton } from "../ui/Icon";
import { composing } from "../ui/keys";
import { Problem, Spinner } from "../ui/Screen";
import { may, useSession, useWhole } from "./context";
import { type Picked, QuestionField, valuesOf } from "./Questions";
import { RequestBody } from "./RequestBody";
import { Shortened } from "./Shortened";
import { useSteady } from "./steady";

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
function useOverflow() {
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
  }, []);
  return { scroller, overflows };
}

function RequestCard({ event: given, children }: { event: Event; children: ComponentChildren }) {
  const viewer = useSession();
  const [event, fetchWhole] = useWhole(given);
  const [picked, setPicked] = useState<Record<number, Picked>>({});
  const request = event?.body.case === "request" ? event.body.value : undefined;
  const body = useMemo(() => request && <RequestBody request={request} />, [request]);
  const { scroller, overflows } = useOverflow();
  if (!request) return null;
  const sent = sentOption(viewer, request);
  const deciding = may(viewer, Role.APPROVE);
  return (
    <section class="request" aria-label="Request">
      <header>
        <Icon name="shield" />
        <h2>{headingOf(request)}</h2>
        {children}
      </header>
      {given.parentId && (
        <span class="tag">
          <Icon name="agent" />
          Asked by a subagent
        </span>
      )}
      <div ref={scroller} class="request-scroll" tabIndex={0}>
        {body}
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
      {!deciding && <p class="waiting">Waiting for somebody who can decide.</p>}
      {sent && (
        <Spinner label={`Sending “${labelOf(sent, request)}”${viewer.hostOnline ? "…" : " when the host is back"}`} />
      )}
      {deciding && !sent && (
        <Choices request={request} selections={request.questions.map((_, i) => ({ values: valuesOf(picked[i]) }))} />
      )}
    </section>
  );
}

function labelOf(option: Option, { kind, options }: Request): string {
  const isOnly = options.filter((other) => other.kind === option.kind).length === 1;
  if (kind === Request_Kind.QUESTION && isOnly && option.kind === Option_Kind.ALLOW_ONCE) return "Answer";
  const usual: Partial<Record<Option_Kind, string>> = {
    [Option_Kind.ALLOW_ONCE]: "Allow",
    [Option_Kind.ALLOW_SESSION]: "Allow for the session",
    [Option_Kind.DENY]: "Deny",
  };
  return option.label || usual[option.kind] || option.id;
}

/** Refusals are on the left and consent on the right, with more than a thumb between them. */
function Choices({ request, selections }: { request: Request; selections: { values: string[] }[] }) {
  const viewer = useSession();
  const task = useTask();
  const buttons = useRef<HTMLDivElement>(null);
  const field = useRef<HTMLInputElement>(null);
  const { steady, guard } = useSteady(buttons, request);
  const [reason, setReason] = useState<string>();
  const explaining = reason !== undefined;
  useLayoutEffect(() => field.current?.focus(), [explaining]);

  const ofKind = (kind: Option_Kind) => request.options.filter((option) => option.kind === kind);
  const lasting = may(viewer, Role.OWNER) ? ofKind(Option_Kind.ALLOW_SESSION) : [];
  // Consent needs understanding, so a request of a newer kind can only be declined.
  const understood = request.kind in Request_Kind;
  const allows = understood ? [...ofKind(Option_Kind.ALLOW_ONCE), ...lasting] : [];
  const denials = ofKind(Option_Kind.DENY);
  const unanswered = selections.some(({ values }) => values.length === 0);

  const choose = ({ id, kind }: Option) =>
    task.run(() =>
      viewer.answer(request, {
        optionId: id,
        ...(kind === Option_Kind.DENY ? { message: reason?.trim() } : { selections }),
      }),
    );
  const button = (option: Option, i: number) => {
    const denies = option.kind === Option_Kind.DENY;
    return (
      <button
        key={option.id}
        type="button"
        class={i > 0 ? "link" : denies ? "button deny" : "button primary"}
        disabled={!denies && unanswered}
        {...guard(() => choose(option))}
      >
        {labelOf(option, request)}
      </button>
    );
  };
  return (
    <>
      {!understood && (
        <p class="why">This page does not know this kind of request. Deny it, or answer at the computer.</p>
      )}
      {explaining && (
        <input
          ref={field}
          class="field"
          aria-label="Why you deny it"
          placeholder="Tell the agent why, then deny"
          value={reason}
          onInput={(event) => setReason(event.currentTarget.value)}
          onKeyDown={(event) => event.key === "Enter" && !composing(event) && denials[0] && choose(denials[0])}
        />
      )}
      <Problem text={task.problem} />
      <div ref={buttons} class={steady ? "choices" : "choices arming"}>
        <div>
          {denials.map(button)}
          <button type="button" class="link quiet" onClick={() => setReason(explaining ? undefined : "")}>
            {explaining ? "No reason" : "Give a reason"}
          </button>
        </div>
        <div>{allows.map(button)}</div>
      </div>
    </>
  );
}
