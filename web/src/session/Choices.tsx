import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { withCommand } from "../protocol/edit";
import { Capability, type Option, Option_Kind, type Request, Request_Kind, Role } from "../protocol/messages";
import { useTask } from "../ui/hooks";
import { composing } from "../ui/keys";
import { Problem } from "../ui/Screen";
import { useSession } from "./context";
import { may } from "./roles";
import { useSteady } from "./steady";

export function labelOf(option: Option, { kind, options }: Request): string {
  const isOnly = options.filter((other) => other.kind === option.kind).length === 1;
  if (kind === Request_Kind.QUESTION && isOnly && option.kind === Option_Kind.ALLOW_ONCE) return "Answer";
  const usual: Partial<Record<Option_Kind, string>> = {
    [Option_Kind.ALLOW_ONCE]: "Allow",
    [Option_Kind.ALLOW_SESSION]: "Allow for the session",
    [Option_Kind.DENY]: "Deny",
  };
  return option.label || usual[option.kind] || option.id;
}

interface Props {
  request: Request;
  selections: { values: string[] }[];
  /** Part of the request has not been shown, so it can only be denied. */
  partial: boolean;
  /** The command in the editor, while that is open. */
  edited: string | undefined;
}

/** Refusals are on the left and consent on the right, with more than a thumb between them. */
export function Choices({ request, selections, partial, edited }: Props) {
  const viewer = useSession();
  const task = useTask();
  const buttons = useRef<HTMLDivElement>(null);
  const field = useRef<HTMLInputElement>(null);
  const { steady, guard } = useSteady(buttons, request);
  const [reason, setReason] = useState<string>();
  const explaining = reason !== undefined;
  useLayoutEffect(() => field.current?.focus(), [explaining]);

  const ofKind = (kind: Option_Kind) => request.options.filter((option) => option.kind === kind);
  // A lasting rule would be about the command that was asked for, not the edited one.
  const lasting = may(viewer, Role.OWNER) && edited === undefined ? ofKind(Option_Kind.ALLOW_SESSION) : [];
  // Consent needs understanding, so a request of a newer kind can only be declined.
  const understood = request.kind in Request_Kind;
  const allows = understood ? [...ofKind(Option_Kind.ALLOW_ONCE), ...lasting] : [];
  const denials = ofKind(Option_Kind.DENY);
  const unready = partial || edited?.trim() === "" || selections.some(({ values }) => values.length === 0);
  const changed = edited !== undefined && edited !== request.call?.subject;
  const consent = () => ({
    selections,
    editedInputJson: changed ? withCommand(request.call?.inputJson ?? "", edited) : "",
  });

  const choose = ({ id, kind }: Option) =>
    task.run(() =>
      viewer.answer(request, {
        optionId: id,
        ...(kind === Option_Kind.DENY ? { message: reason?.trim() } : consent()),
      }),
    );
  const button = (option: Option, i: number) => {
    const denies = option.kind === Option_Kind.DENY;
    return (
      <button
        key={option.id}
        type="button"
        class={i > 0 ? "link" : denies ? "button deny" : "button primary"}
        disabled={!denies && unready}
        {...guard(() => choose(option))}
      >
        {changed && !denies ? "Allow as edited" : labelOf(option, request)}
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
          dir="auto"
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
          {may(viewer, Role.APPROVE, Capability.DENIAL_REASON) && (
            <button type="button" class="link quiet" onClick={() => setReason(explaining ? undefined : "")}>
              {explaining ? "No reason" : "Give a reason"}
            </button>
          )}
        </div>
        <div>{allows.map(button)}</div>
      </div>
    </>
  );
}
