// What stays under the transcript: the open request, and the composer or the reason that there is none.
import type { ComponentChildren, Ref } from "preact";
import { useEffect, useState } from "preact/hooks";
import { Capability, type Menu, Role, State_Status } from "../protocol/messages";
import { Icon, IconButton } from "../ui/Icon";
import { Composer, type ComposerHandle } from "./Composer";
import { useSession } from "./context";
import { Failures } from "./Failures";
import { Interrupt } from "./Interrupt";
import { Pickers } from "./Pickers";
import { Requests } from "./RequestCard";
import { may, whyNoControls } from "./roles";

interface Props {
  composer: Ref<ComposerHandle>;
  storageProblem: string | undefined;
  onSent(): void;
  onReplay(): void;
}

export function Dock({ composer, storageProblem, onSent, onReplay }: Props) {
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
        {viewer.resets > 0 && (
          <Aside key={viewer.resets}>
            The transcript was loaded afresh, because the relay no longer has what this page was showing.
          </Aside>
        )}
        {storageProblem !== undefined && !reason && (
          <Aside>
            What you write is not saved, and is lost if this page closes before it is delivered. {storageProblem}
          </Aside>
        )}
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

/** Something to know once, which stays until it is dismissed. */
function Aside({ children }: { children: ComponentChildren }) {
  const [dismissed, setDismissed] = useState(false);
  if (dismissed) return null;
  return (
    <div class="failure mild" role="status">
      <p>{children}</p>
      <IconButton icon="close" label="Dismiss" onClick={() => setDismissed(true)} />
    </div>
  );
}
