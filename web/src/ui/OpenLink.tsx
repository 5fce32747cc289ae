import { useState } from "preact/hooks";
import { Problem } from "./Screen";

/** Takes a pasted link. An installed app has no address bar, and on iOS links open outside it. */
export function OpenLink() {
  const [text, setText] = useState("");
  const [problem, setProblem] = useState("");
  const open = (event: Event) => {
    event.preventDefault();
    const [link] = /https?:\/\/[^<>"']+\/(s\/\w+\/?|pair|login)#[\w%-]+/i.exec(text.replace(/\s/g, "")) ?? [];
    try {
      location.assign(new URL(link ?? ""));
    } catch {
      setProblem("That is not a whole Perch link. Copy all of it, with everything after the #.");
    }
  };
  return (
    <form class="open-link" onSubmit={open}>
      <div class="line">
        <input
          class="field"
          aria-label="Paste a link"
          placeholder="Paste a link"
          autocomplete="off"
          autocapitalize="off"
          spellcheck={false}
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
        />
        <button type="submit" class="button primary">
          Open
        </button>
      </div>
      <Problem text={problem} />
    </form>
  );
}
