import { useState } from "preact/hooks";
import { root } from "../browser/site";
import { findLink } from "../protocol/paste";
import { useTask } from "./hooks";
import { Problem } from "./Screen";

/** Takes a pasted link. An installed app has no address bar, and on iOS links open outside it. */
export function OpenLink() {
  const [text, setText] = useState("");
  const task = useTask();
  const open = (event: Event) => {
    event.preventDefault();
    void task.run(() => {
      const link = findLink(text, root);
      // Going to the address that the page already has would do nothing.
      if (link === location.href) location.reload();
      else location.assign(link);
    });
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
      <Problem text={task.problem} />
    </form>
  );
}
