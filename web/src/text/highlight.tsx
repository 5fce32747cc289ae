// Loaded with the first code block, not with the page.
import type { ComponentChildren } from "preact";
import { parse } from "sugar-high/core";
import { lang, languages } from "sugar-high/lang";

const coloured = new Set(["keyword", "string", "class", "property", "entity", "comment"]);

export function highlight(code: string, language: string): ComponentChildren {
  const id = lang(language);
  const known = languages.find((candidate) => candidate.id === id);
  if (!known || id === "plaintext") return code;
  const { lines } = parse(code, known.config);
  // Colour must never change what the code says.
  if (lines.map(({ tokens }) => tokens.map(({ value }) => value).join("")).join("\n") !== code) return code;
  return lines.flatMap(({ tokens }, line) => [
    line > 0 && "\n",
    ...tokens.map(({ type, value }, i) =>
      coloured.has(type) ? (
        <span key={`${line}:${i}`} class={`syntax-${type}`}>
          {value}
        </span>
      ) : (
        value
      ),
    ),
  ]);
}
