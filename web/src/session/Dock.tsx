// What stays under the transcript: the open request, and the composer or the reason that there is none.
import type { Ref } from "preact";
import { useEffect, useState } from "preact/hooks";
import { Capability, type Menu, Role, State_Status } from "../protocol/messages";
import { Icon, IconButton } from "../ui/Icon";
import { Composer, type ComposerHandle, Interrupt } from "./Composer";
import { may, useSession, whyNoControls } from "./context";
import { Pickers } from "./Pickers";
import { Requests } from "./RequestCard";

interface Props {
  composer: Ref<ComposerHandle>;
  onSent(): void;
  onReplay(): void;
}

export function Dock({ composer, onSent, onReplay }: Props) {
  const viewer = useSession();
  const { state } = viewer.log;
  const [menu, setMenu] = useState<Menu>();
  const wantsMenu = may(viewer, Role.OWNER) && viewer.hostOnline;
  // Without the menu there are no completions or pickers, which is no cause to alarm anyone.
  const fetchMenu = () => wantsMenu && viewer.menu().then(setMenu, console.warn);
  useEffect(() => void fetchMenu(), [wantsMenu, state?.runId, state?.agent?.capabilities.join(), state?.agent?.model]);
  const reason = whyNoControls(viewer);
  const ended = state?.status === State_Status.ENDED;
  return (
    <div class="dock">
      <div class="column">
        <Requests />
        <Failures />
        {may(viewer, Role.PROMPT, Capability.PROMPT) && (
          <>
            <Composer handle={composer} menu={menu} onSlash={fetchMenu} onSent={onSent} />
            <Pickers menu={menu} />
          </>
        )}
        {reason && (
          <div class="no-controls">
            <Icon name={ended ? "check" : "eye"} />
            <p>{reason}</p>
            <Interrupt />
            {(ended || !viewer.hostOnline) && (
              <button type="button" class="button" onClick={onReplay}>
                <Icon name="play" />
                Replay
              </button>
            )}
          </div>
        )}
      </div>
    </div>
  );
}

/** Commands that did not take effect. A failed prompt is shown at its bubble instead. */
export function Failures() {
  const { outbox } = useSession();
  const failed =
    outbox?.entries.filter(({ stage, command }) => stage === "failed" && command.body.case !== "prompt") ?? [];
  if (failed.length === 0) return null;
  const dismiss = () => {
    for (const { command } of failed) outbox?.dismiss(command.id);
  };
  return (
    <div class="failure" role="alert">
      <p>{[...new Set(failed.map(({ problem }) => problem))].join("\n")}</p>
      <IconButton icon="close" label="Dismiss" onClick={dismiss} />
    </div>
  );
}
