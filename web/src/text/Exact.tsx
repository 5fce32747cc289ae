/** Controls, direction overrides, and characters that show as nothing or pass for a space. */
const deceptive = /((?![\n\t ])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])/u;

/** Past this many, they are still spelt out but not each in an element of its own. */
const markedAtMost = 500;

const codePoint = (character: string) => `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;

/** Text that somebody may approve: every character that could hide or reorder its neighbours is spelt out. */
export function Exact({ text }: { text: string }) {
  const parts = text.split(deceptive);
  if (parts.length > 2 * markedAtMost)
    return <>{parts.map((part, i) => (i % 2 ? `⟨${codePoint(part)}⟩` : part)).join("")}</>;
  return (
    <>
      {parts.map((part, i) =>
        i % 2 ? (
          <mark key={i} class="hidden-character">
            {codePoint(part)}
          </mark>
        ) : (
          part
        ),
      )}
    </>
  );
}

export const hasDeceptive = (text: string): boolean => deceptive.test(text);
