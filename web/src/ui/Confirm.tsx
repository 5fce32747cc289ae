import type { ComponentChildren } from "preact";
import { useTask } from "./hooks";
import { Problem } from "./Screen";
import { Sheet } from "./Sheet";

interface Props {
  title: string;
  action: string;
  onConfirm(): Promise<void>;
  onClose(): void;
  children: ComponentChildren;
}

/** Asks before something that cannot be undone, and stays to say so if it fails. */
export function Confirm({ title, action, onConfirm, onClose, children }: Props) {
  const task = useTask();
  return (
    <Sheet title={title} onClose={onClose}>
      <div class="stack">
        <p>{children}</p>
        <Problem text={task.problem} />
        <button
          type="button"
          class="button deny"
          disabled={task.busy}
          onClick={() => task.run(() => onConfirm().then(onClose))}
        >
          {action}
        </button>
      </div>
    </Sheet>
  );
}
