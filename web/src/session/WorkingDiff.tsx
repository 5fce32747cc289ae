import { useLayoutEffect, useState } from "preact/hooks";
import { Diff, DiffStat, splitDiff } from "../text/Diff";
import { Exact } from "../text/Exact";
import { plural } from "../text/format";
import { useTask } from "../ui/hooks";
import { Icon } from "../ui/Icon";
import { Problem, Spinner } from "../ui/Screen";
import { useSession } from "./context";

const filesAtATime = 100;
const unfoldedFiles = 8;

export function WorkingDiff() {
  const viewer = useSession();
  const task = useTask();
  const [files, setFiles] = useState<ReturnType<typeof splitDiff>>();
  const [shown, setShown] = useState(filesAtATime);
  const load = () => task.run(async () => setFiles(splitDiff(await viewer.workingDiff())));
  useLayoutEffect(() => void load(), []);
  return (
    <div class="stack">
      <div class="line spread">
        {task.busy && <Spinner label="Asking the host…" />}
        <Problem text={task.problem} />
        {files && !task.busy && !task.problem && (
          <p>{files.length ? `${plural(files.length, "file")} changed` : "Nothing has changed."}</p>
        )}
        <button type="button" class="link" disabled={task.busy} onClick={load}>
          Refresh
        </button>
      </div>
      {files?.slice(0, shown).map((file, i) => (
        <File key={`${i}:${file.path}`} {...file} unfolded={i < unfoldedFiles} />
      ))}
      {files && files.length > shown && (
        <button type="button" class="button" onClick={() => setShown(shown + filesAtATime)}>
          Show more files
        </button>
      )}
    </div>
  );
}

function File({ path, patch, unfolded }: { path: string; patch: string; unfolded: boolean }) {
  const [open, setOpen] = useState(unfolded);
  return (
    <div class="tool">
      <button type="button" class="fold" aria-expanded={open} onClick={() => setOpen(!open)}>
        <Icon name="file" />
        <span class="subject">
          <Exact text={path || "Notes"} />
        </span>
        <DiffStat patches={[patch]} />
        <Icon name="down" />
      </button>
      {open && (
        <div class="tool-body">
          <Diff patch={patch} preview={200} />
        </div>
      )}
    </div>
  );
}
