import { useMemo, useState } from "preact/hooks";
import type { Access } from "../protocol/access";
import type { Device } from "../protocol/device";
import { type DaemonSession, DaemonSession_Status, State_Status } from "../protocol/messages";
import type { Viewer } from "../protocol/viewer";
import { useSession } from "../session/context";
import { useViewer } from "../session/useViewer";
import { Confirm } from "../ui/Confirm";
import { useTask } from "../ui/hooks";
import { Problem } from "../ui/Screen";
import { Sheet } from "../ui/Sheet";
import { openUnlessWaiting, resume, sessionsOf, stop, takesOrders } from "./orders";

interface Props {
  daemon: Viewer;
  session: Pick<DaemonSession, "sessionId" | "status">;
  /** Set on the session's own page, where a resume has nothing to open. */
  isOpen?: boolean;
}

export function StopOrResume({ daemon, session: { sessionId, status }, isOpen }: Props) {
  const task = useTask();
  const [confirming, setConfirming] = useState(false);
  const takeUp = async () => {
    const resumed = await resume(daemon, sessionId);
    if (!isOpen || resumed.sessionId !== sessionId) openUnlessWaiting(resumed);
  };
  const [label, act] =
    status === DaemonSession_Status.ENDED
      ? ["Resume", () => task.run(takeUp)]
      : status === DaemonSession_Status.WAITING
        ? [isOpen ? "Stop waiting" : "Cancel", () => task.run(() => stop(daemon, sessionId))]
        : ["Stop", () => setConfirming(true)];
  return (
    <>
      {takesOrders(daemon) && (
        <button
          type="button"
          class={label === "Resume" ? "link" : "link danger"}
          disabled={task.busy || status === DaemonSession_Status.STOPPING}
          onClick={act}
        >
          {label}
        </button>
      )}
      {confirming && (
        <Confirm
          title="Stop this session?"
          action="Stop session"
          onConfirm={() => stop(daemon, sessionId)}
          onClose={() => setConfirming(false)}
        >
          The agent and all that it started will end. Its work is kept, and you can resume it later.
        </Confirm>
      )}
      {task.problem && (
        <Sheet title="That did not work" onClose={() => task.run(() => {})}>
          <Problem text={task.problem} />
        </Sheet>
      )}
    </>
  );
}

/** The same button on the page of a session that a daemon started. */
export function ThroughDaemon({ device, daemonId }: { device: Device; daemonId: string }) {
  const access = useMemo(() => device.access(daemonId), [device, daemonId]);
  return access ? <Through access={access} /> : null;
}

function Through({ access }: { access: Access }) {
  const own = useSession();
  const { viewer: daemon } = useViewer(access, 1);
  const sessionId = own.access.session;
  // A daemon lists only its latest ended sessions, and can resume any.
  const isOver = !own.hostOnline || own.log.state?.status === State_Status.ENDED;
  const session =
    sessionsOf(daemon).find((listed) => listed.sessionId === sessionId) ??
    (isOver && { sessionId, status: DaemonSession_Status.ENDED });
  return session ? <StopOrResume daemon={daemon} session={session} isOpen /> : null;
}
