// What a viewer may do in a session, and the words for what it may not.
import { Capability, Role, State_Status } from "../protocol/messages";
import type { Viewer } from "../protocol/viewer";

export const roleNames: Record<Role, string> = {
  [Role.UNSPECIFIED]: "Unknown",
  [Role.VIEW]: "Watch",
  [Role.PROMPT]: "Watch and prompt",
  [Role.APPROVE]: "Prompt and approve",
  [Role.OWNER]: "Owner",
};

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
  if (state.outboundOnly) return "This session is outbound-only: its host takes commands only at its own keyboard.";
  if (viewer.role < Role.PROMPT) return "This link is viewer-only: you can watch, but not send anything.";
  if (state.status === State_Status.STARTING) return "The agent is starting.";
  return whyLacking(viewer, Capability.PROMPT);
}

const abilities = new Map([
  [Capability.PROMPT, "take prompts"],
  [Capability.INTERRUPT, "be interrupted"],
  [Capability.ATTACHMENTS, "take attachments"],
  [Capability.EDIT_INPUT, "take an edited command"],
  [Capability.SET_MODEL, "change its model"],
  [Capability.SET_PERMISSION_MODE, "change its permission mode"],
  [Capability.SET_MAX_THINKING_TOKENS, "limit its thinking"],
]);

/** Says which of these, or of all its capabilities, the agent lacks, then its adapter's reasons. */
export function whyLacking({ log: { state } }: Viewer, ...among: Capability[]): string {
  const { capabilities = [], limitations = [] } = state?.agent ?? {};
  const lacking = (among.length > 0 ? among : [...abilities.keys()])
    .filter((capability) => !capabilities.includes(capability))
    .flatMap((capability) => abilities.get(capability) ?? []);
  const list = new Intl.ListFormat("en-GB", { type: "disjunction" }).format(lacking);
  return [list && `From here, this agent cannot ${list}.`, ...limitations].filter(Boolean).join(" ");
}
