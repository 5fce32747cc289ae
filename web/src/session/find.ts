import { editedTo } from "../protocol/edit";
import { type Item, textOf } from "../protocol/transcript";

export interface Hit {
  item: Item;
  pattern: RegExp;
}

/** What somebody typed, as literal words in any case, with any space between them. */
export function patternOf(query: string): RegExp | undefined {
  const literal = (text: string) =>
    text
      .trim()
      .replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")
      .replace(/\s+/g, "\\s+");
  const forms = new Set([query.normalize("NFC"), query.normalize("NFD")].map(literal));
  return query.trim() ? new RegExp([...forms].join("|"), "giu") : undefined;
}

export function matches(item: Item, pattern: RegExp): boolean {
  const body = item.event?.body;
  const call = body?.case === "toolCall" ? body.value : body?.case === "request" ? body.value.call : undefined;
  const result = item.outcome?.body.case === "toolResult" ? item.outcome.body.value : undefined;
  const diffs = [...(call?.diffs ?? []), ...(result?.diffs ?? [])].flatMap(({ path, patch }) => [path, patch]);
  const todos = call?.todos.map(({ text }) => text) ?? [];
  return (
    item.status !== "open" &&
    [textOf(item), call?.subject ?? "", editedTo(item) ?? "", ...diffs, ...todos].some(
      (text) => text.search(pattern) >= 0,
    )
  );
}

/** Scrolls to the first match in an element, and marks them all without touching its nodes. */
export function markMatches(element: Element, pattern: RegExp): () => void {
  const ranges: Range[] = [];
  const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  while (texts.nextNode() && ranges.length < 1000) {
    const node = texts.currentNode;
    for (const match of node.textContent?.matchAll(pattern) ?? []) {
      const range = new Range();
      range.setStart(node, match.index);
      range.setEnd(node, match.index + match[0].length);
      if (ranges.push(range) >= 1000) break;
    }
  }
  const scroller = element.closest(".feed");
  if (scroller) {
    const { top, height } = scroller.getBoundingClientRect();
    scroller.scrollTop += (ranges[0] ?? element).getBoundingClientRect().top - top - height / 3;
  }
  CSS.highlights?.set("match", new Highlight(...ranges));
  return () => CSS.highlights?.delete("match");
}
