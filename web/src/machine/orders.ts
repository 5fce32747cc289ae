// Commands for a daemon, as promises. What they did is read from its state.
import { sessionAddress } from "../browser/site";
import { type DaemonSession, DaemonSession_Status, Role } from "../protocol/messages";
import type { CommandBody } from "../protocol/outbox";
import type { Viewer } from "../protocol/viewer";
import { may } from "../session/roles";

export const sessionsOf = (daemon: Viewer): DaemonSession[] => daemon.log.state?.agent?.daemon?.sessions ?? [];

export const takesOrders = (daemon: Viewer): boolean =>
  daemon.connection.phase === "live" && daemon.hostOnline && may(daemon, Role.OWNER);

/** Waits for look to find something, or to throw. */
function until<T>(daemon: Viewer, look: () => T | undefined): Promise<T> {
  return new Promise((resolve, reject) => {
    const check = () => {
      try {
        const found = look();
        if (found === undefined && daemon.hostOnline) return;
        if (found === undefined)
          throw new Error("The machine went offline. When it is back, its list shows what it did.");
        resolve(found);
      } catch (error) {
        reject(error);
      }
      unsubscribe();
    };
    const unsubscribe = daemon.subscribe(check);
    check();
  });
}

/** Returns the command's id once the daemon has applied it. */
async function order(daemon: Viewer, body: CommandBody): Promise<string> {
  daemon.steer(body);
  const id = daemon.outbox?.entries.at(-1)?.command.id ?? "";
  const problem = await until(daemon, () => {
    const entry = daemon.outbox?.entries.find(({ command }) => command.id === id);
    return entry ? entry.problem : "";
  });
  if (!problem) return id;
  daemon.outbox?.dismiss(id);
  throw new Error(problem);
}

export async function stop(daemon: Viewer, sessionId: string): Promise<void> {
  await order(daemon, { case: "stopSession", value: { sessionId } });
}

/** Gives a start or a resume, and returns its session once that runs or is waiting its turn. */
export async function launch(daemon: Viewer, body: CommandBody): Promise<DaemonSession> {
  const id = await order(daemon, body);
  const passing = [DaemonSession_Status.STARTING, DaemonSession_Status.STOPPING];
  const session = await until(daemon, () =>
    sessionsOf(daemon).find(({ commandId, status }) => commandId === id && !passing.includes(status)),
  );
  if (session.problem) throw new Error(session.problem);
  return session;
}

export const resume = (daemon: Viewer, sessionId: string): Promise<DaemonSession> =>
  launch(daemon, { case: "resumeSession", value: { sessionId } });

export function openUnlessWaiting({ status, sessionId }: DaemonSession): void {
  if (status !== DaemonSession_Status.WAITING) location.assign(sessionAddress(sessionId));
}
