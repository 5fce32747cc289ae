import { address } from "../browser/site";
import { type Daemon, type DaemonSession, DaemonSession_Status } from "../protocol/messages";
import { useSession } from "../session/context";
import { type Standing, Status, titleOf } from "../session/Status";
import { baseName } from "../text/format";
import { useTitle } from "../ui/hooks";
import { Icon } from "../ui/Icon";
import { Problem } from "../ui/Screen";
import { machineStanding } from "./Machines";
import { sessionAddress, takesOrders } from "./orders";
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
  const connected = viewer.connection.phase === "live";
  const standing: Standing = connected
    ? machineStanding(state, viewer.hostOnline)
    : { tone: "off", label: "Reconnecting…" };
  const isOver = ({ status }: DaemonSession) => status === DaemonSession_Status.ENDED;
  useTitle(titleOf(state));
  return (
    <div class="page">
      <header class="top">
        <div class="bar column">
          <a class="icon-button" href={address("./")} aria-label="All sessions">
            <Icon name="back" />
          </a>
          <div class="heading">
            <h1 class="clip">{titleOf(state)}</h1>
            <p class="clip" role="status">
              <Status {...standing} />
            </p>
          </div>
        </div>
      </header>
      <main>
        <div class="column home">
          <section aria-label="New session">
            <h2>New session</h2>
            <StartForm daemon={daemon} />
          </section>
          <Started title="Current" sessions={daemon.sessions.filter((session) => !isOver(session))} />
          <Started title="Earlier" sessions={daemon.sessions.filter(isOver)} />
        </div>
      </main>
    </div>
  );
}

function Started({ title, sessions }: { title: string; sessions: DaemonSession[] }) {
  const viewer = useSession();
  if (sessions.length === 0) return null;
  return (
    <section aria-label={title}>
      <h2>{title}</h2>
      <ul class="sessions started">
        {sessions.map((session) => {
          const { sessionId, status, folder, agent, branch, worktree, problem, neverRan } = session;
          const live = standings[status];
          const over: Standing = { tone: "off", label: live ? "Offline" : neverRan ? "Never started" : "Ended" };
          return (
            <li key={sessionId}>
              <a class="summary" href={neverRan ? undefined : sessionAddress(sessionId)}>
                <strong class="clip">{session.title || baseName(folder)}</strong>
                <span class="line place">
                  <span class="clip">{`${agent} · ${baseName(folder)}`}</span>
                  {branch && (
                    <>
                      <Icon name="branch" />
                      <span class="clip">{branch}</span>
                    </>
                  )}
                </span>
                <Status {...((takesOrders(viewer) && live) || over)} />
                {!live && worktree && <small>Its work is kept at {worktree}</small>}
                <Problem text={problem} />
              </a>
              <StopOrResume daemon={viewer} session={session} />
            </li>
          );
        })}
      </ul>
    </section>
  );
}
