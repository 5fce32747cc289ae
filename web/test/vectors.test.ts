// The vectors that the Go client also passes.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { fromJson } from "@bufbuild/protobuf";
import { credentialId } from "../src/protocol/access";
import { Account } from "../src/protocol/account";
import { fromBase64 } from "../src/protocol/bytes";
import { formatFragment, parseFragment } from "../src/protocol/link";
import { DraftSchema, EventSchema, RequestSchema, SealedSchema, SenderSchema } from "../src/protocol/messages";
import { digest } from "../src/protocol/seal";
import { Transcript, textOf } from "../src/protocol/transcript";

const vectors = (name: string) => JSON.parse(readFileSync(`../testdata/vectors/${name}.json`, "utf8"));

for (const { name, pinned, steps, items } of vectors("transcript")) {
  test(`transcript: ${name}`, () => {
    const transcript = new Transcript(pinned.map((event: never) => fromJson(EventSchema, event)));
    for (const { event, draft } of steps) {
      if (event) transcript.apply(fromJson(EventSchema, event));
      else transcript.draft(fromJson(DraftSchema, draft));
    }
    const got = transcript.items().map((item) => {
      return {
        kind: item.kind,
        status: item.status,
        seq: Number(item.event?.seq ?? 0),
        text: textOf(item),
        parent: item.parent,
      };
    });
    assert.deepEqual(got, items);
    assert.equal(new Set(transcript.items().map(({ key }) => key)).size, items.length);
  });
}

const sealing = vectors("sealing");
const { session } = sealing;
const account = new Account(fromBase64(sealing.account));
const sender = fromJson(SenderSchema, sealing.sender);
const keys = { read: account.readKey(session), control: account.controlKey(session, sender) };
const fragment = new URL(sealing.controlLink).hash;

test("keys and ids derive as specified", () => {
  assert.deepEqual(account.fingerprint(), fromBase64(sealing.fingerprint));
  assert.deepEqual(account.claim(session), fromBase64(sealing.claim));
  assert.deepEqual(keys.read.bytes, fromBase64(sealing.readKey));
  assert.deepEqual(keys.control.bytes, fromBase64(sealing.controlKey));
  assert.equal(credentialId(sealing.secret), sealing.credentialId);
  assert.equal(new Account(new Uint8Array(32)).claim(session), undefined);
  assert.deepEqual(digest(fromJson(RequestSchema, sealing.request)), fromBase64(sealing.digest));
});

for (const { kind, number, id, key: name, plain, sealed: json } of sealing.payloads) {
  test(`a sealed ${kind} opens in its own place and no other`, () => {
    const key = name === "read" ? keys.read : keys.control;
    const place = { kind, number: BigInt(number), id };
    const sealed = fromJson(SealedSchema, json);
    const bytes = new TextEncoder().encode(plain);
    assert.deepEqual(key.open(place, sealed), bytes);
    assert.deepEqual(key.open(place, key.seal(place, bytes)), bytes);
    assert.throws(() => key.open({ ...place, number: place.number + 1n }, sealed), /damaged/);
    assert.throws(() => key.open({ ...place, id: "other" }, sealed), /damaged/);
    assert.throws(() => (name === "read" ? keys.control : keys.read).open(place, sealed), /another key/);
  });
}

test("links are written and read as specified", () => {
  assert.equal(`#${formatFragment(session, sealing.secret, keys.read, keys.control)}`, fragment);
  assert.equal(`#${formatFragment(session, sealing.secret, keys.read)}`, new URL(sealing.viewLink).hash);
  const access = parseFragment(session, fragment);
  assert.equal(access.secret, sealing.secret);
  assert.deepEqual(access.readKey.bytes, keys.read.bytes);
  assert.deepEqual(access.controlKey?.(sender).bytes, keys.control.bytes);
  assert.equal(parseFragment(session, new URL(sealing.viewLink).hash).controlKey, undefined);
});

test("a link survives what mail and chat do to it", () => {
  const wrapped = `${fragment.slice(0, 40)}%0A%20${fragment.slice(40)}`;
  for (const text of [`${fragment}).`, `${fragment}%3E`, `${fragment}==`, wrapped]) {
    assert.equal(parseFragment(session, text).secret, sealing.secret);
  }
});

test("a link cut off anywhere, or for another session, says so", () => {
  for (let length = 0; length < fragment.length; length++) {
    assert.throws(() => parseFragment(session, fragment.slice(0, length)), /cut off or mistyped/);
  }
  assert.throws(() => parseFragment("a".repeat(32), fragment), /cut off or mistyped/);
});
