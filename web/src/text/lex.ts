import { Lexer, type MarkedToken, type Token } from "marked";

/** Some inline patterns take quadratic time, so a paragraph past this stays plain. */
const longestParagraph = 8_000;
const deepestNesting = 20;

const plain = (text: string): MarkedToken => ({ type: "text", raw: text, text });

class BoundedLexer extends Lexer {
  private depth = 0;

  override inlineTokens(source: string, tokens: Token[] = []): Token[] {
    if (source.length <= longestParagraph) return this.nested(() => super.inlineTokens(source, tokens));
    tokens.push(plain(source));
    return tokens;
  }

  override blockTokens<T extends Token[]>(source: string, tokens?: T, clipped?: boolean): T {
    return this.nested(() => super.blockTokens(source, tokens, clipped) as T);
  }

  private nested<T>(lex: () => T): T {
    if (++this.depth > deepestNesting) throw new RangeError("nested too deeply");
    const tokens = lex();
    this.depth--;
    return tokens;
  }
}

/**
 * Splits Markdown into blocks. Given the blocks of an earlier, shorter version of
 * the text, it keeps all but the last few, so a long draft costs little to extend.
 */
export function lex(markdown: string, earlier: MarkedToken[] = []): MarkedToken[] {
  const text = markdown.replace(/\r\n?/g, "\n");
  const kept = earlier.slice(0, -3);
  const prefix = kept.map(({ raw }) => raw).join("");
  if (!text.startsWith(prefix)) return lex(text);
  const rest = text.slice(prefix.length);
  try {
    return [...kept, ...(new BoundedLexer({ gfm: true, breaks: true }).lex(rest) as MarkedToken[])];
  } catch {
    return [...kept, plain(rest)];
  }
}

const entities: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'", nbsp: "\u00a0" };

/** The lexer leaves named entities to an HTML parser, which we never use. These are the ones that agents write. */
export const resolveEntities = (text: string): string =>
  text.replace(/&(amp|lt|gt|quot|apos|nbsp);/g, (entity, name: string) => entities[name] ?? entity);

/** The address of a link that may be followed. Relative ones mean nothing here, and other schemes can run code. */
export function safeHref(href: string): string | undefined {
  return /^(https?:\/\/|mailto:)/i.test(href) ? href : undefined;
}
