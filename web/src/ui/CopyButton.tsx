import { useLayoutEffect, useState } from "preact/hooks";
import { Icon } from "./Icon";

/** Uses the copy event, because navigator.clipboard is missing on a plain-HTTP origin. */
function copy(text: string): boolean {
  const supply = (event: ClipboardEvent) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", supply);
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", supply);
  return copied;
}

export function CopyButton({ text, label, compact }: { text: string; label: string; compact?: boolean }) {
  const [outcome, setOutcome] = useState("");
  useLayoutEffect(() => {
    if (!outcome) return undefined;
    const timer = setTimeout(() => setOutcome(""), 2000);
    return () => clearTimeout(timer);
  }, [outcome]);
  const onClick = async () => {
    const copied = await navigator.clipboard?.writeText(text).then(
      () => true,
      () => false,
    );
    setOutcome(copied || copy(text) ? "Copied" : "Select and copy it by hand");
  };
  return (
    <button type="button" class={compact ? "icon-button" : "button"} title={outcome || label} onClick={onClick}>
      <Icon name={outcome === "Copied" ? "check" : "copy"} />
      <span class={compact ? "unseen" : ""}>{outcome || label}</span>
    </button>
  );
}
