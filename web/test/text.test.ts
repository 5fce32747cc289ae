import assert from "node:assert/strict";
import { test } from "node:test";
import { patternOf } from "../src/session/find";
import { splitDiff } from "../src/text/Diff";
import { outputLines, prettyJson } from "../src/text/format";
import { lex, safeHref } from "../src/text/lex";

test("a draft lexed piece by piece ends as the whole text does", () => {
  const text =
    "# Title\n\nOne *two*\nthree\n\n- a\n- b\n\n  more\n\n```go\nx := 1\n\ny := 2\n```\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\nEnd\n===\n";
  let blocks = lex("");
  for (let end = 1; end <= text.length; end++) blocks = lex(text.slice(0, end), blocks);
  assert.deepEqual(blocks, lex(text));
  assert.deepEqual(lex("replaced", blocks), lex("replaced"));
});

test("Markdown that is absurdly deep or long comes through as its text", () => {
  for (const text of [`${"> ".repeat(20_000)}x`, "*a [b".repeat(50_000), `${"- ".repeat(5_000)}x`]) {
    assert.equal(
      lex(text)
        .map(({ raw }) => raw)
        .join(""),
      text,
    );
  }
});

test("only web and mail addresses are links", () => {
  for (const href of ["javascript:alert(1)", " javascript:x", "data:text/html,x", "//host/x", "/login#x", "blob:x"]) {
    assert.equal(safeHref(href), undefined);
  }
  assert.equal(safeHref("HTTPS://example.com"), "HTTPS://example.com");
});

test("output loses its terminal escapes and keeps its words", () => {
  assert.deepEqual(outputLines("\x1b[31mred\x1b[0m\r\n10%\r100%\n\x1b]0;title\x07ok\x07\n"), ["red", "100%", "ok"]);
});

test("tool input is re-spaced and never reinterpreted", () => {
  assert.equal(
    prettyJson('{"a":12345678901234567890,"a":["x\\", y: {"],"b":{}}'),
    '{\n  "a": 12345678901234567890,\n  "a": [\n    "x\\", y: {"\n  ],\n  "b": {}\n}',
  );
});

test("a git diff splits by file", () => {
  const diff =
    "diff --git a/a b.go b/a b.go\n--- a/a b.go\t\n+++ b/a b.go\t\n@@ -1 +1 @@\n-x\n+y\ndiff --git a/p.png b/p.png\nBinary files differ\n";
  assert.deepEqual(splitDiff(diff), [
    { path: "a b.go", patch: "@@ -1 +1 @@\n-x\n+y\n" },
    { path: "p.png", patch: "Binary files differ\n" },
  ]);
});

test("a search is literal, in any case, spacing and normal form", () => {
  const finds = (query: string, text: string) => text.search(patternOf(query) ?? /$./) >= 0;
  assert.ok(finds(" f(x) [a-z]* ", "F(X)\n[A-Z]*"));
  assert.ok(finds("caf\u00e9", "cafe\u0301"));
  assert.ok(!finds("a.c", "abc"));
});
