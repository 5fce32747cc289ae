import { sessionAddress } from "../browser/site";
import { type Daemon, type DaemonSession, DaemonSession_Status } from "../protocol/messages";
import { useSession } from "../session/context";
import { Place } from "../session/Place";
import { liveStanding, type Standing, Status, titleOf } from "../session/Status";
import { baseName } from "../text/format";
import { useTitle } from "../ui/hooks";
import { Page, Section } from "../ui/Page";
import { Problem } from "../ui/Screen";
import { machineStanding } from "./Machines";
import { takesOrders } from "./orders";
import { StartForm } from "./StartForm";
import { StopOrResume } from "./StopOrResume";

const standings: Partial<Record<DaemonSession_Status, Standing>> = {
  [DaemonSession_Status.WAITING]: { tone: "attention", label: "Waiting for room" },
  [DaemonSession_Status.STARTING]: { tone: "working", label: "Starting" },
  [DaemonSession_Status.RUNNING]: { tone: "idle", label: "Running" },
  [DaemonSession_Status.STOPPING]: { tone: "working", label: "Stopping" },
};

/** A daemon's session, shown as what it can start and what it has. */
export function MachinePage({ daemon }: { daemon: Daemon }) {
  const viewer = useSession();
  const { state } = viewer.log;
  const isOver = ({ status }: DaemonSession) => status === DaemonSession_Status.ENDED;
  useTitle(titleOf(state));
  return (
    <Page
      back
      title={titleOf(state)}
      subtitle={
        <span role="status">
          <Status {...liveStanding(viewer, machineStanding)} />
        </span>
      }
    >
      <Section title="New session">
        <StartForm daemon={daemon} />
      </Section>
      <Started title="Current" sessions={daemon.sessions.filter((session) => !isOver(session))} />
      <Started title="Earlier" sessions={daemon.sessions.filter(isOver)} />
    </Page>
  );
}

function Started({ title, sessions }: { title: string; sessions: DaemonSession[] }) {
  const viewer = useSession();
  if (sessions.length === 0) return null;
  return (
    <Section title={title}>
      <ul class="sessions started">
        {sessions.map((session) => {
          const { sessionId, status, folder, agent, branch, worktree, problem, neverRan } = session;
          const live = standings[status];
          const over: Standing = { tone: "off", label: live ? "Offline" : neverRan ? "Never started" : "Ended" };
          return (
            <li key={sessionId}>
              <a class="summary" href={neverRan ? undefined : sessionAddress(sessionId)}>
                <strong class="clip" dir="auto">
                  {session.title || baseName(folder)}
                </strong>
                <Place parts={[agent, baseName(folder)]} branch={branch} />
                <Status {...((takesOrders(viewer) && live) || over)} />
                {!live && worktree && <small>Its work is kept at {worktree}</small>}
                <Problem text={problem} />
              </a>
              <StopOrResume daemon={viewer} session={session} />
            </li>
          );
        })}
      </ul>
    </Section>
  );
}
