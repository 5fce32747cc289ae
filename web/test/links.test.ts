import assert from "node:assert/strict";
import { test } from "node:test";
import { sha256 } from "@noble/hashes/sha2.js";
import { concatBytes, utf8ToBytes } from "@noble/hashes/utils.js";
import { toBase64Url } from "../src/protocol/bytes";
import { formatFragment, parseFragment, parseSecret, parseSessionId } from "../src/protocol/link";
import { findLink } from "../src/protocol/paste";
import { Key } from "../src/protocol/seal";
import { fc } from "./seeded";

const home = new URL("https://relay.example/tools/perch/");
const bytes = (length: number) => fc.uint8Array({ minLength: length, maxLength: length });
const secret = bytes(16).map(toBase64Url);
const relay = fc.constantFrom(home.href, "http://127.0.0.1:8080/", "http://[::1]:81/s/", "https://other.example/");
const keyed = fc
  .tuple(fc.stringMatching(/^[a-z2-7]{32}$/), secret, bytes(32), fc.option(bytes(32)))
  .map(([session, secret, read, control]) => ({
    session,
    secret,
    fragment: formatFragment(session, secret, new Key(session, read), control ? new Key(session, control) : undefined),
  }));
const link = fc.oneof(
  fc.tuple(relay, keyed).map(([root, { session, fragment }]) => `${root}s/${session}#${fragment}`),
  fc.tuple(relay, fc.constantFrom("pair", "login"), secret).map(([root, page, code]) => `${root}${page}#${code}`),
);

const before = fc.constantFrom(
  "",
  " ",
  '"',
  "'",
  "“",
  "„",
  "«",
  "「",
  "（",
  "<",
  "(",
  "`",
  "**",
  "\ufeff",
  "Watch here: ",
  "[this](",
  "See https://example.com/a#b and ",
);
const after = fc.constantFrom(
  "",
  " ",
  '"',
  "'",
  "”",
  "’",
  "»",
  "」",
  "）",
  ">",
  ">.",
  ").",
  "`",
  "**",
  ".",
  "。",
  "?",
  "!",
  "==",
  "\r\n",
  " thanks",
  " — שלום",
  " #demo",
);
const breaks = fc.array(
  fc.tuple(fc.nat(), fc.constantFrom(" ", "\n", "\r\n", "\r\n> ", "\t", "\u00a0", "\u00ad", "\u200b", "\u200f")),
  { maxLength: 4 },
);
const broken = (text: string, where: [number, string][]) =>
  where.reduce((sum, [at, gap]) => sum.slice(0, at % sum.length) + gap + sum.slice(at % sum.length), text);

test("a pasted link is found whatever surrounds or wraps it", async () => {
  await fc.assert(
    fc.property(link, before, breaks, after, (clean, start, where, end) => {
      assert.equal(findLink(start + broken(clean, where) + end, home), clean);
    }),
  );
});

test("an address bar's id and fragment are read whatever wraps or follows them", async () => {
  await fc.assert(
    fc.property(keyed, breaks, after, ({ session, secret, fragment }, where, end) => {
      const { pathname, hash } = new URL(
        `s/${broken(session.toUpperCase(), where)}#${broken(fragment, where)}${end}`,
        home,
      );
      assert.equal(parseFragment(parseSessionId(pathname.split("/").at(-1) ?? ""), hash).secret, secret);
      assert.equal(parseSecret(new URL(`pair#${broken(secret, where)}${end}`, home).hash), secret);
    }),
  );
});

test("a session link that has lost or changed a character says so", async () => {
  await fc.assert(
    fc.property(keyed, fc.nat(), fc.constantFrom("", "a", "–"), ({ session, fragment }, place, typo) => {
      const at = place % fragment.length;
      fc.pre(fragment[at] !== typo);
      const damaged = fragment.slice(0, at) + typo + fragment.slice(at + 1);
      assert.throws(() => findLink(`${home}s/${session}#${damaged}`, home), /cut off or mistyped/);
    }),
  );
});

test("any text gives a web address or a message for people", async () => {
  const piece = fc.constantFrom(
    "https://",
    "javascript:",
    "/s/",
    "/pair",
    "#",
    "%",
    "%e2",
    "?",
    "@",
    "[",
    "a".repeat(32),
    "A".repeat(22),
  );
  await fc.assert(
    fc.property(fc.array(fc.oneof(piece, piece, fc.string({ unit: "binary" }))), (pieces) => {
      let outcome: string;
      try {
        outcome = findLink(pieces.join(""), home);
      } catch (error) {
        outcome = (error as Error).message;
      }
      assert.match(outcome, /^(https?:\/\/|This link (is cut off|has lost)|That is not a Perch link)/);
    }),
    { numRuns: 1000 },
  );
});

test("links in other shapes give the plain one, or the cause", () => {
  const session = "a".repeat(32);
  const fragment = formatFragment(session, "A".repeat(22), new Key(session, new Uint8Array(32).fill(255)));
  const plain = `${home}s/${session}`;
  const whole = `${plain}#${fragment}`;
  for (const text of [
    whole.replace("https://relay", "Open RELAY"),
    whole.replace("#", "%23"),
    whole.replace("#", "/?utm_source=chat#"),
    whole.replace("/s/", "/embed/"),
    whole.replaceAll("_", "\\_"),
    `[${whole.slice(0, -20)}…](${whole})`,
  ]) {
    assert.equal(findLink(text, home), whole);
  }
  assert.equal(findLink(`${plain}.`, home), plain);
  assert.throws(() => findLink(whole.replace("https://relay", "other"), home), /has lost its start/);
  assert.throws(() => findLink(`${home}pair`, home), /cut off/);
  assert.throws(() => findLink(home.href, home), /not a Perch link/);

  const body = new Uint8Array(60).fill(2);
  const newer = concatBytes(body, sha256(concatBytes(utf8ToBytes(session), body)).subarray(0, 4));
  assert.throws(() => findLink(`${plain}#${toBase64Url(newer)}`, home), /newer Perch/);
});
