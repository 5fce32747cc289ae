import { type State, State_Status } from "../protocol/messages";
import type { Viewer } from "../protocol/viewer";
import { baseName } from "../text/format";

export interface Standing {
  tone: "idle" | "working" | "attention" | "off";
  label: string;
}

export function standingOf(state: State | undefined, hostOnline: boolean): Standing {
  if (state?.status === State_Status.ENDED) return { tone: "off", label: "Ended" };
  if (!hostOnline) return { tone: "off", label: "Host offline" };
  if (state?.paused) return { tone: "off", label: "Paused" };
  if (state?.status === State_Status.WAITING) return { tone: "attention", label: "Needs a decision" };
  if (state?.status === State_Status.WORKING) return { tone: "working", label: "Working" };
  if (state?.agent?.backgroundWork) return { tone: "working", label: "Working in the background" };
  if (state?.status === State_Status.IDLE) return { tone: "idle", label: "Ready" };
  return { tone: "working", label: "Starting" };
}

/** What a viewer last heard is only as good as its connection. */
export function liveStanding({ connection, log, hostOnline }: Viewer, judge = standingOf): Standing {
  return connection.phase === "live" ? judge(log.state, hostOnline) : { tone: "off", label: "Reconnecting…" };
}

export const titleOf = (state: State | undefined): string =>
  state?.title || baseName(state?.folder ?? "") || state?.agent?.name || "Session";

export function Status({ tone, label }: Standing) {
  return <span class={`status ${tone}`}>{label}</span>;
}
