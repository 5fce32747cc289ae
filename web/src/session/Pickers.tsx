import { Capability, type Menu, Role } from "../protocol/messages";
import type { CommandBody } from "../protocol/outbox";
import { compact } from "../text/format";
import { useTask } from "../ui/hooks";
import { Problem } from "../ui/Screen";
import { Select } from "../ui/Select";
import { useSession } from "./context";
import { may } from "./roles";

const thinkingLevels = [
  { id: "", label: "Thinking: auto" },
  { id: "0", label: "Thinking: off" },
  ...[4_000, 16_000, 32_000].map((tokens) => ({ id: `${tokens}`, label: `Thinking: ${compact(tokens)}` })),
];

/** Model, mode and thinking, each only where the agent supports it. They show what the host reports. */
export function Pickers({ menu }: { menu: Menu | undefined }) {
  const viewer = useSession();
  const task = useTask();
  const agent = viewer.log.state?.agent;
  const picker = (
    label: string,
    capability: Capability,
    options: { id: string; label: string }[] | undefined,
    current: string,
    command: (id: string) => CommandBody,
  ) => {
    if (!options?.length || !may(viewer, Role.OWNER, capability)) return null;
    const kind = command(current).case;
    const sent = viewer.outbox?.entries.some((entry) => entry.command.body.case === kind && entry.stage !== "failed");
    const listed = options.some(({ id }) => id === current);
    return (
      <Select
        label={label}
        options={listed ? options : [{ id: current, label: current || label }, ...options]}
        value={current}
        busy={sent}
        onChange={(id) => task.run(() => viewer.steer(command(id)))}
      />
    );
  };
  return (
    <div class="pickers">
      {picker("Model", Capability.SET_MODEL, menu?.models, agent?.model ?? "", (model) => ({
        case: "setModel",
        value: { model },
      }))}
      {picker(
        "Permission mode",
        Capability.SET_PERMISSION_MODE,
        menu?.permissionModes,
        agent?.permissionMode ?? "",
        (mode) => ({
          case: "setPermissionMode",
          value: { mode },
        }),
      )}
      {picker(
        "Thinking",
        Capability.SET_MAX_THINKING_TOKENS,
        thinkingLevels,
        `${agent?.maxThinkingTokens ?? ""}`,
        (id) => ({
          case: "setMaxThinkingTokens",
          value: { tokens: id ? Number(id) : undefined },
        }),
      )}
      <Problem text={task.problem} />
    </div>
  );
}
