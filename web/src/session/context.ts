import { createContext } from "preact";
import { useContext, useState } from "preact/hooks";
import { Capability, type Event, Role, State_Status } from "../protocol/messages";
import type { Viewer } from "../protocol/viewer";

export const ViewerContext = createContext<Viewer | undefined>(undefined);

export function useSession(): Viewer {
  const viewer = useContext(ViewerContext);
  if (!viewer) throw new Error("no session is open");
  return viewer;
}

/** Whether the host would take a command that needs this role, and this of the agent. */
export function may({ role, log: { state } }: Viewer, needs: Role, capability?: Capability): boolean {
  if (!state || state.outboundOnly || state.status === State_Status.ENDED || role < needs) return false;
  return capability === undefined || (state.agent?.capabilities.includes(capability) ?? false);
}

/** Why there is no composer, if there is none. */
export function whyNoControls(viewer: Viewer): string | undefined {
  const { state } = viewer.log;
  if (may(viewer, Role.PROMPT, Capability.PROMPT) || !state) return undefined;
  if (state.status === State_Status.ENDED) return "This session has ended.";
  if (state.agent?.daemon) return "This is a daemon's log. Only its owner's paired devices can start sessions.";
  if (state.outboundOnly) return "This session is outbound-only: its host takes no commands from anyone.";
  if (viewer.role < Role.PROMPT) return "This link is viewer-only: you can watch, but not send anything.";
  if (state.status === State_Status.STARTING) return "The agent is starting.";
  return "This agent takes prompts only at its own terminal.";
}

/** A shortened or masked event, and the way to put the host's whole one in its place. */
export function useWhole(event: Event | undefined): [Event | undefined, () => Promise<void>] {
  const viewer = useSession();
  const [whole, setWhole] = useState<Event>();
  const fetch = async () => event && setWhole(await viewer.wholeEvent(event));
  return [whole && whole.seq === event?.seq ? whole : event, fetch];
}
