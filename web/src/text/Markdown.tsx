// Markdown becomes elements of our choosing, never HTML: the agent's markup is
// shown as text, and its images as links, since loading one could carry data out.
import type { MarkedToken, Token, Tokens } from "marked";
import { type ComponentChildren, Fragment, h } from "preact";
import { useMemo, useRef } from "preact/hooks";
import { Code } from "./Code";
import { lex, resolveEntities, safeHref } from "./lex";

export function Markdown({ text, streaming }: { text: string; streaming?: boolean }) {
  const blocks = useRef<MarkedToken[]>([]);
  blocks.current = useMemo(() => lex(text, streaming ? blocks.current : []), [text, streaming]);
  const last = blocks.current.length - 1;
  return (
    <div class={streaming ? "markdown streaming" : "markdown"}>
      {blocks.current.map((token, i) => (
        <Block key={i} token={token} growing={streaming === true && i === last} />
      ))}
    </div>
  );
}

function Block({ token, growing }: { token: MarkedToken; growing: boolean }) {
  return useMemo(() => <>{draw(token, growing, "auto")}</>, [token, growing]);
}

const drawAll = (tokens: Token[]): ComponentChildren =>
  tokens.map((token, i) => <Fragment key={i}>{draw(token as MarkedToken, false)}</Fragment>);

/** Only a whole block finds its own direction: a list or a quote would not look inside a part that did. */
function draw(token: MarkedToken, growing: boolean, dir?: "auto"): ComponentChildren {
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "paragraph":
      return <p dir={dir}>{drawAll(token.tokens)}</p>;
    case "heading":
      return h(`h${Math.min(token.depth + 1, 6)}`, { dir }, drawAll(token.tokens));
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, { dir }, drawAll(token.tokens));
    case "br":
    case "hr":
      return h(token.type, null);
    case "code":
      return (
        <Code code={token.text} language={/^[\w+#-]{0,20}/.exec(token.lang ?? "")?.[0] ?? ""} streaming={growing} />
      );
    case "codespan":
      return <code>{token.text}</code>;
    case "list": {
      const items = token.items.map((item, i) => <li key={i}>{drawAll(item.tokens)}</li>);
      return token.ordered ? (
        <ol dir={dir} start={Number(token.start)}>
          {items}
        </ol>
      ) : (
        <ul dir={dir}>{items}</ul>
      );
    }
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "table":
      return <Table table={token} />;
    case "link":
      return <Link href={token.href}>{drawAll(token.tokens)}</Link>;
    case "image":
      return <Link href={token.href}>Image: {token.text || token.href}</Link>;
    case "text":
      return token.tokens ? drawAll(token.tokens) : resolveEntities(token.text);
    case "escape":
      return token.text;
    case "html":
      return token.block ? <p>{token.raw.trimEnd()}</p> : token.raw;
    default:
      return token.raw;
  }
}

function Link({ href, children }: { href: string; children: ComponentChildren }) {
  const safe = safeHref(href);
  if (!safe) return <span title={href}>{children}</span>;
  return (
    <a href={safe} title={safe} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}

function Table({ table }: { table: Tokens.Table }) {
  const cells = (row: Tokens.TableCell[], tag: "th" | "td") =>
    row.map((cell, i) => h(tag, { key: i, class: cell.align ?? undefined }, drawAll(cell.tokens)));
  return (
    <div class="table" tabIndex={0}>
      <table>
        <thead>
          <tr>{cells(table.header, "th")}</tr>
        </thead>
        <tbody>
          {table.rows.map((row, i) => (
            <tr key={i}>{cells(row, "td")}</tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
