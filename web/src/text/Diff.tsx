import { useMemo, useState } from "preact/hooks";
import { Exact } from "./Exact";
import { plural } from "./format";

const linesAtATime = 500;
const classes: Record<string, string> = { "+": "added", "-": "removed", "@": "hunk" };

const linesOf = (patch: string) => patch.replace(/\n$/, "").split("\n");

export function Diff({ patch, preview }: { patch: string; preview: number }) {
  const lines = useMemo(() => linesOf(patch), [patch]);
  const [more, setMore] = useState(0);
  const shown = preview + more;
  return (
    <>
      <div class="diff">
        {lines.slice(0, shown).map((line, i) => (
          <div key={i} class={classes[line.charAt(0)]}>
            <Exact text={line.replace(/\r$/, "")} />
          </div>
        ))}
      </div>
      {lines.length > shown && (
        <button type="button" class="more" onClick={() => setMore(more + linesAtATime)}>
          Show more ({plural(lines.length - shown, "line")} left)
        </button>
      )}
    </>
  );
}

export function DiffStat({ patches }: { patches: string[] }) {
  const count = (sign: RegExp) => patches.reduce((sum, patch) => sum + (patch.match(sign)?.length ?? 0), 0);
  return (
    <span class="diff-stat">
      <span class="plus">+{count(/^\+/gm)}</span> <span class="minus">−{count(/^-/gm)}</span>
    </span>
  );
}

/** Splits the output of git diff by file. Anything before the first file is kept, under no path. */
export function splitDiff(text: string): { path: string; patch: string }[] {
  return text
    .split(/^(?=diff --git )/m)
    .filter((part) => part.trim())
    .map((part) => {
      if (!part.startsWith("diff --git ")) return { path: "", patch: part };
      const hunks = part.search(/^@@/m);
      const header = hunks < 0 ? part : part.slice(0, hunks);
      const named = /^\+\+\+ "?b\/(.*?)"?\t?$/m.exec(header) ?? / "?b\/(.*?)"?$/m.exec(header);
      return { path: named?.[1] ?? "", patch: part.slice(hunks < 0 ? part.indexOf("\n") + 1 : hunks) };
    });
}
