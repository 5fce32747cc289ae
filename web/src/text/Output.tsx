import { useMemo, useState } from "preact/hooks";
import { outputLines, plural } from "./format";

const previewLines = 8;
const previewCharacters = 800;

/** A tool's output. Folded, it shows one end: the last lines of a command, the first of anything else. */
export function Output({ text, end, whole }: { text: string; end: "head" | "tail"; whole?: boolean }) {
  const [unfolded, setUnfolded] = useState(false);
  const lines = useMemo(() => outputLines(text), [text]);
  const all = lines.join("\n");
  const preview =
    end === "head"
      ? lines
          .slice(0, previewLines)
          .join("\n")
          .slice(0, previewCharacters)
          .replace(/[\ud800-\udbff]$/, "")
      : lines
          .slice(-previewLines)
          .join("\n")
          .slice(-previewCharacters)
          .replace(/^[\udc00-\udfff]/, "");
  const folded = !unfolded && !whole && preview.length < all.length;
  if (!all) return null;
  return (
    <>
      <pre class="output">{folded ? preview : all}</pre>
      {folded && (
        <button type="button" class="more" data-unfolds onClick={() => setUnfolded(true)}>
          Show all {lines.length > previewLines ? plural(lines.length, "line") : "of it"}
        </button>
      )}
    </>
  );
}
