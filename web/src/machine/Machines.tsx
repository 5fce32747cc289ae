import { sessionAddress } from "../browser/site";
import type { Listed } from "../home/sessions";
import { type Daemon, DaemonSession_Status, type State, State_Status } from "../protocol/messages";
import { type Standing, Status, titleOf } from "../session/Status";
import { baseName } from "../text/format";
import { Icon } from "../ui/Icon";
import { Section } from "../ui/Page";

const count = (daemon: Daemon | undefined, ...statuses: DaemonSession_Status[]) =>
  daemon?.sessions.filter(({ status }) => statuses.includes(status)).length ?? 0;

const running = (daemon: Daemon | undefined) =>
  count(daemon, DaemonSession_Status.STARTING, DaemonSession_Status.RUNNING);

export const atCapacity = (daemon: Daemon): boolean => running(daemon) >= daemon.maxSessions;

export function machineStanding(state: State | undefined, hostOnline: boolean): Standing {
  const daemon = state?.agent?.daemon;
  if (!daemon || !hostOnline || state?.status === State_Status.ENDED) return { tone: "off", label: "Offline" };
  const waiting = count(daemon, DaemonSession_Status.WAITING);
  if (!atCapacity(daemon)) return { tone: "idle", label: `Online · ${running(daemon)} running` };
  return {
    tone: "attention",
    label: `At capacity · ${running(daemon)} running${waiting ? `, ${waiting} waiting` : ""}`,
  };
}

/** The daemons among a user's sessions. */
export function Machines({ machines }: { machines: Listed[] }) {
  if (machines.length === 0) return null;
  return (
    <Section title="Machines">
      <ul class="sessions">
        {machines.map(({ info, state }) => {
          const standing = machineStanding(state, info.presence?.hostOnline ?? false);
          return (
            <li key={info.sessionId}>
              <a class="summary" href={sessionAddress(info.sessionId)}>
                <span class="line spread">
                  <strong class="clip" dir="auto">
                    {titleOf(state)}
                  </strong>
                  {standing.tone !== "off" && (
                    <span class="line invitation">
                      <Icon name="attach" />
                      New session
                    </span>
                  )}
                </span>
                <span class="place clip">{state?.agent?.daemon?.folders.map(baseName).join(", ")}</span>
                <Status {...standing} />
              </a>
            </li>
          );
        })}
      </ul>
    </Section>
  );
}
