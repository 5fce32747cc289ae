import { Capability, Role, State_Status } from "../protocol/messages";
import { useTask } from "../ui/hooks";
import { IconButton } from "../ui/Icon";
import { Problem } from "../ui/Screen";
import { useSession } from "./context";
import { may } from "./roles";

export function Interrupt() {
  const viewer = useSession();
  const task = useTask();
  const { state } = viewer.log;
  const busy = state?.status === State_Status.WORKING || state?.status === State_Status.WAITING;
  if (!busy || !may(viewer, Role.PROMPT, Capability.INTERRUPT)) return null;
  const sent = viewer.outbox?.entries.some(
    ({ command, stage }) => command.body.case === "interrupt" && stage !== "failed",
  );
  const interrupt = () => task.run(() => viewer.steer({ case: "interrupt", value: { turn: state.turn } }));
  return (
    <>
      <IconButton
        icon="stop"
        label={sent ? "Interrupting…" : "Interrupt"}
        class="interrupt"
        disabled={sent}
        onClick={interrupt}
      />
      <Problem text={task.problem} />
    </>
  );
}
