import assert from "node:assert/strict";
import { test } from "node:test";
import { create, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import { EventSchema as EnvelopeSchema } from "../src/gen/perch/relay/v1/envelope_pb";
import { uuidText } from "../src/protocol/bytes";
import { Log } from "../src/protocol/log";
import { Draft_Kind, DraftSchema, EventSchema } from "../src/protocol/messages";
import { Key } from "../src/protocol/seal";
import { textOf } from "../src/protocol/transcript";

import { fc } from "./seeded";

const key = new Key("session", new Uint8Array(32));
const id = new Uint8Array(16);

function envelope(seq: bigint, body: MessageInitShape<typeof EventSchema>["body"]) {
  const plain = toBinary(EventSchema, create(EventSchema, { body }));
  return create(EnvelopeSchema, { seq, id, sealed: key.seal({ kind: "event", number: seq, id: uuidText(id) }, plain) });
}

const reply = { case: "reply", value: { text: "hello" } } as const;

test("an event that a relay has moved becomes a notice, and does not count as seen", () => {
  const log = new Log(key);
  log.append(envelope(1n, reply));
  log.append({ ...envelope(1n, reply), seq: 2n });
  assert.deepEqual(log.transcript.items().map(textOf), ["hello", "Event 2 cannot be read. It is damaged or forged."]);
  assert.equal(log.seenSeq, 1n);
});

test("any bytes in an event give one event, and the next is still read", async () => {
  await fc.assert(
    fc.property(fc.uint8Array(), fc.boolean(), fc.string({ unit: "grapheme" }), (bytes, wellSealed, text) => {
      const log = new Log(key);
      log.append(envelope(1n, reply));
      const sealed = key.seal({ kind: "event", number: 2n, id: uuidText(id) }, bytes);
      log.append(create(EnvelopeSchema, { seq: 2n, id, sealed: wellSealed ? sealed : { ...sealed, payload: bytes } }));
      log.append(envelope(3n, { case: "reply", value: { text } }));
      assert.deepEqual(
        log.events.map(({ seq }) => seq),
        [1n, 2n, 3n],
      );
      assert.equal(log.transcript.placed.map(textOf).at(-1), text);
    }),
  );
});

test("a draft that the end of its turn or run has overtaken is dropped", () => {
  const log = new Log(key);
  const draft = (text: string, afterSeq: bigint, parentId = "") =>
    log.draft(create(DraftSchema, { kind: Draft_Kind.REPLY, itemId: text, parentId, text }), afterSeq);
  log.append(envelope(1n, reply));
  log.append(envelope(2n, { case: "turnEnd", value: {} }));
  draft("late", 1n);
  draft("a subagent's", 1n, "call");
  draft("of the next turn", 2n);
  assert.deepEqual([...log.transcript.drafts].map(textOf), ["a subagent's", "of the next turn"]);
  log.append(envelope(3n, { case: "end", value: {} }));
  draft("late too", 2n, "call");
  assert.equal(log.transcript.drafts.size, 0);
});

test("trimming a long log keeps the open request and the draft, and leaves the rest to be fetched again", () => {
  const log = new Log(key);
  log.append(envelope(1n, { case: "request", value: { id: "old" } }));
  log.transcript.draft({ kind: Draft_Kind.REPLY, itemId: "a", parentId: "", offset: 0n, text: "so " });
  for (let seq = 2n; seq <= 40_002n; seq++) log.append(envelope(seq, reply));
  log.trim("reading");
  assert.equal(log.hasOlder, false);
  log.trim("following");
  log.transcript.draft({ kind: Draft_Kind.REPLY, itemId: "a", parentId: "", offset: 3n, text: "far" });
  assert.deepEqual([log.hasOlder, log.events.length, log.events.at(-1)?.seq], [true, 20_001, 40_002n]);
  assert.deepEqual(
    [...log.transcript.open].map((item) => item.id),
    ["old"],
  );
  assert.deepEqual([...log.transcript.drafts].map(textOf), ["so far"]);
});
