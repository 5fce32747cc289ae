import { useEffect, useMemo } from "preact/hooks";
import { CopyButton } from "../ui/CopyButton";
import { useRedraw } from "../ui/hooks";
import { Diff } from "./Diff";

/** Longer code stays plain: its colours would cost more than they give. */
const colouredAtMost = 20_000;

let highlighter: typeof import("./highlight") | undefined;

export function Code({ code, language, streaming }: { code: string; language: string; streaming?: boolean }) {
  const redraw = useRedraw();
  const wanted = language !== "" && !streaming && code.length <= colouredAtMost;
  useEffect(() => {
    if (!wanted || highlighter) return;
    import("./highlight").then(
      (module) => {
        highlighter = module;
        redraw();
      },
      () => console.warn("Perch could not load its highlighter, so code stays plain."),
    );
  }, [wanted]);
  const highlight = wanted ? highlighter?.highlight : undefined;
  const content = useMemo(() => highlight?.(code, language) ?? code, [highlight, code, language]);
  return (
    <div class="code">
      <div class="code-head">
        <span>{language || "text"}</span>
        <CopyButton text={code} label="Copy code" compact />
      </div>
      {language === "diff" ? (
        <Diff patch={code} preview={200} />
      ) : (
        <pre tabIndex={0}>
          <code>{content}</code>
        </pre>
      )}
    </div>
  );
}
