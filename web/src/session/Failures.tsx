import { IconButton } from "../ui/Icon";
import { useSession } from "./context";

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
