import { type Event, Role } from "../protocol/messages";
import { useTask } from "../ui/hooks";
import { Problem } from "../ui/Screen";
import { useSession } from "./context";
import { may } from "./roles";

interface Props {
  event: Event | undefined;
  fetchWhole(): Promise<unknown>;
  /** It is an open request, which an approver may also see unmasked. */
  deciding?: boolean;
}

/** Says that an event is not all there, and offers the rest. */
export function Shortened({ event, fetchWhole, deciding }: Props) {
  const viewer = useSession();
  const task = useTask();
  if (!event?.shortened && !(deciding && event?.masked)) return null;
  const offered = may(viewer, event.shortened ? Role.PROMPT : Role.APPROVE);
  return (
    <div class="shortened">
      <p>
        {event.shortened && "This is shortened. "}
        {event.shortened && deciding && offered && "See all of it before you allow it. "}
        {event.masked && "Something that looked like a secret is masked."}
      </p>
      {offered && (
        <button type="button" class="link" data-unfolds disabled={task.busy} onClick={() => task.run(fetchWhole)}>
          {task.busy ? "Fetching…" : "Show it whole"}
        </button>
      )}
      <Problem text={task.problem} />
    </div>
  );
}
