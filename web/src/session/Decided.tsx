import { useState } from "preact/hooks";
import { editedTo } from "../protocol/edit";
import { Option_Kind, Request_Kind } from "../protocol/messages";
import type { Item } from "../protocol/transcript";
import { Exact } from "../text/Exact";
import { Icon } from "../ui/Icon";
import { RequestBody } from "./RequestBody";

/** A request that is over: who decided what. It unfolds to what was asked. */
export function Decided({ item, found }: { item: Item; found: boolean }) {
  const [unfolded, setUnfolded] = useState(false);
  const { event, outcome, status } = item;
  if (event?.body.case !== "request" || outcome?.body.case !== "resolution") return null;
  const request = event.body.value;
  const { sender, optionId, message, selections } = outcome.body.value;
  const lasting = request.options.find(({ id }) => id === optionId)?.kind === Option_Kind.ALLOW_SESSION;
  const edited = editedTo(item);
  const consent = lasting ? "Allowed for the session" : edited === undefined ? "Allowed" : "Edited and allowed";
  const allowed = request.kind === Request_Kind.QUESTION ? "Answered" : consent;
  const verdict = status === "allowed" ? allowed : status === "denied" ? "Denied" : "Cancelled";
  const said = [...selections.map(({ values }) => values.join(", ")), message].filter(Boolean).join("\n");
  const open = unfolded || found;
  return (
    <div class={`decided ${status}`}>
      <button type="button" class="fold" data-unfolds aria-expanded={open} onClick={() => setUnfolded(!open)}>
        <Icon name={status === "allowed" ? "check" : "close"} />
        <span class="verdict clip">
          {verdict}
          {sender?.name && (
            <>
              {" "}
              by <bdi>{sender.name}</bdi>
            </>
          )}
        </span>
        <span class="about clip" dir="auto">
          {request.kind === Request_Kind.PLAN
            ? "Plan"
            : edited || request.questions[0]?.text || request.call?.subject || request.call?.name}
        </span>
      </button>
      {open && (
        <div class="quote">
          <RequestBody request={request} />
          {request.questions.map(({ text }, i) => (
            <p key={i} dir="auto">
              {text}
            </p>
          ))}
          {edited !== undefined && (
            <>
              <p class="edited-to">Edited to</p>
              <pre class="exact">
                <Exact text={edited} />
              </pre>
            </>
          )}
        </div>
      )}
      {said && (
        <p class="quote said" dir="auto">
          {said}
        </p>
      )}
    </div>
  );
}
