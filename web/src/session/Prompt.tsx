import type { ComponentChildren } from "preact";
import { type Attachment, Receipt_Reason, Role, type SendPrompt } from "../protocol/messages";
import type { Entry } from "../protocol/outbox";
import type { Item } from "../protocol/transcript";
import { Dotted } from "../text/Dotted";
import { useTask } from "../ui/hooks";
import { Icon } from "../ui/Icon";
import { Problem } from "../ui/Screen";
import { Attachments } from "./Attachments";
import { useSession } from "./context";
import { may } from "./roles";

interface BubbleProps {
  prompt: { text: string; attachments: Attachment[] };
  look?: "unsent" | "undone";
  children: ComponentChildren;
}

function Bubble({ prompt, look, children }: BubbleProps) {
  return (
    <div class={`prompt ${look ?? ""}`}>
      <Attachments files={prompt.attachments} />
      {prompt.text && (
        <p class="bubble" dir="auto">
          {prompt.text}
        </p>
      )}
      <div class="caption">{children}</div>
    </div>
  );
}

/** A prompt that is in the log. */
export function PromptBubble({ item }: { item: Item }) {
  const viewer = useSession();
  const task = useTask();
  if (item.event?.body.case !== "prompt") return null;
  const prompt = item.event.body.value;
  const receipt = item.outcome?.body.case === "receipt" ? item.outcome.body.value : undefined;
  const mine = prompt.sender !== undefined && prompt.sender.id === viewer.sender?.id;
  const who = mine ? "" : prompt.sender?.name || (prompt.commandId ? "Guest" : "At the computer");
  const withdrawing = viewer.outbox?.entries.some(
    ({ command: { body }, stage }) =>
      stage !== "failed" && body.case === "withdraw" && body.value.commandId === item.id,
  );
  const withdraw = () => task.run(() => viewer.post({ case: "withdraw", value: { commandId: item.id } }));
  const fates: Partial<Record<Item["status"], string>> = {
    queued: "Queued",
    done: mine ? "Delivered" : "",
    refused: receipt?.reason === Receipt_Reason.WITHDRAWN ? "Withdrawn" : `Not delivered: ${receipt?.message}`,
    unknown: `It may not have reached the agent. ${receipt?.message}`,
  };
  return (
    <Bubble prompt={prompt} look={item.status === "queued" ? "unsent" : item.status === "done" ? undefined : "undone"}>
      <span>
        <Dotted parts={[who, fates[item.status]]} />
      </span>
      {item.status === "queued" && may(viewer, mine ? Role.PROMPT : Role.OWNER) && (
        <button type="button" class="link" disabled={withdrawing} onClick={withdraw}>
          {withdrawing ? "Withdrawing…" : "Withdraw"}
        </button>
      )}
      <Problem text={task.problem} />
    </Bubble>
  );
}

/** A prompt that is still in the outbox. */
export function PendingBubble({ entry, onEdit }: { entry: Entry; onEdit?(prompt: SendPrompt): void }) {
  const { outbox, hostOnline } = useSession();
  const { command, stage, problem } = entry;
  if (command.body.case !== "prompt") return null;
  const prompt = command.body.value;
  const dismiss = () => outbox?.dismiss(command.id);
  const edit = () => {
    onEdit?.(prompt);
    dismiss();
  };
  return (
    <div class="row row-prompt">
      {stage === "failed" ? (
        <Bubble prompt={prompt} look="undone">
          <Problem text={`Not delivered: ${problem}`} />
          {onEdit && (
            <button type="button" class="link" onClick={edit}>
              Edit
            </button>
          )}
          <button type="button" class="link" onClick={dismiss}>
            Discard
          </button>
        </Bubble>
      ) : (
        <Bubble prompt={prompt} look="unsent">
          <Icon name="clock" />
          <span>{stage === "relayed" && !hostOnline ? "Sending when the host is back" : "Sending…"}</span>
        </Bubble>
      )}
    </div>
  );
}
