import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as settle } from "node:timers/promises";
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { limits } from "../src/protocol/limits";
import {
  Action,
  type Command,
  CommandEnvelopeSchema,
  CommandSchema,
  EventSchema,
  Receipt_Status,
  ReceiptSchema,
  Role,
  SealedSchema,
} from "../src/protocol/messages";
import { Outbox, type Saved } from "../src/protocol/outbox";
import { Refusal } from "../src/protocol/relay";
import { Key } from "../src/protocol/seal";
import { BoundedUUIDSet } from "../src/protocol/uuidset";

const key = new Key("session", new Uint8Array(32));
const textIn = ({ body }: Command) => (body.case === "prompt" ? body.value.text : body.case);

function rig(disk = new Map<string, Saved>(), refuse: (command: Command) => Refusal | undefined = () => undefined) {
  const sent: { command: Command; payload: Uint8Array; ageMs: number }[] = [];
  const outbox = new Outbox({
    key,
    shelf: { load: async () => [], put: (saved) => disk.set(saved.id, saved), remove: (id) => disk.delete(id) },
    changed() {},
    async send(id, sealed, ageMs) {
      const command = fromBinary(CommandSchema, key.open({ kind: "command", id }, sealed));
      const refusal = refuse(command);
      await Promise.resolve();
      if (refusal) throw refusal;
      sent.push({ command, payload: sealed.payload, ageMs });
    },
  });
  for (const saved of [...disk.values()].reverse()) outbox.restore(saved);
  const say = (text: string) => outbox.post({ case: "prompt", value: { text } }, 7n);
  return { outbox, sent, disk, say };
}

test("commands go in order, each naming the one before, and go again unchanged, also after a reload", async () => {
  const first = rig();
  for (const text of ["a", "b", "c"]) first.say(text);
  await settle();
  const [a, b] = first.sent.map(({ command }) => command.id);
  assert.deepEqual(
    first.sent.map(({ command }) => [textIn(command), command.previousId, command.seenSeq]),
    [
      ["a", "", 7n],
      ["b", a, 7n],
      ["c", b, 7n],
    ],
  );
  const second = rig(first.disk);
  second.outbox.resend();
  await settle();
  assert.deepEqual(
    second.sent.map(({ payload }) => payload),
    first.sent.map(({ payload }) => payload),
  );
});

test("our own prompt in the log settles its entry, and somebody else's does not", async () => {
  const { outbox, sent, disk, say } = rig();
  say("a");
  await settle();
  const echo = (commandId = "") =>
    outbox.observe(create(EventSchema, { body: { case: "prompt", value: { commandId, text: "a" } } }));
  echo("another");
  assert.equal(outbox.entries.length, 1);
  echo(sent[0]?.command.id);
  outbox.resend();
  await settle();
  assert.deepEqual([outbox.entries.length, disk.size, sent.length], [0, 0, 1]);
});

test("a prompt that the relay refuses is kept, and the next no longer waits for it", async () => {
  const tooLarge = new Refusal({ message: "too large", action: Action.STOP });
  const { outbox, sent, disk, say } = rig(undefined, (command) => (textIn(command) === "b" ? tooLarge : undefined));
  for (const text of ["a", "b", "c"]) say(text);
  await settle();
  assert.deepEqual(
    sent.map(({ command }) => [textIn(command), command.previousId]),
    [
      ["a", ""],
      ["c", sent[0]?.command.id],
    ],
  );
  assert.equal(outbox.entries[1]?.problem, "too large");
  assert.equal(rig(disk).outbox.entries[1]?.stage, "failed");
});

test("a refusal outside the log frees the next command", async () => {
  const { outbox, sent, say } = rig();
  say("a");
  say("b");
  await settle();
  outbox.replied(
    create(ReceiptSchema, { commandId: sent[0]?.command.id, status: Receipt_Status.REFUSED, message: "no" }),
  );
  await settle();
  assert.deepEqual([sent[2]?.command.id, sent[2]?.command.previousId], [sent[1]?.command.id, ""]);
});

test("a control command lapses, a prompt does not, and a clock set back makes neither younger than new", async (t) => {
  t.mock.timers.enable({ apis: ["Date"], now: 1_000_000 });
  const { outbox, sent, say } = rig();
  outbox.post({ case: "interrupt", value: {} }, 1n, "run");
  say("a");
  await settle();
  t.mock.timers.setTime(0);
  outbox.resend();
  await settle();
  assert.ok(sent.every(({ ageMs }) => ageMs >= 0));
  t.mock.timers.setTime(1_600_000);
  outbox.lapse();
  await settle();
  assert.deepEqual(
    outbox.entries.map(({ stage }) => stage),
    ["failed", "relayed"],
  );
  assert.deepEqual([sent.at(-1)?.command.previousId, sent.at(-1)?.ageMs], ["", 600_000]);
});

test("the largest command fits the relay's limit from any sender, and one byte more is refused before it is queued", () => {
  const { outbox, disk, say } = rig();
  // The id, the number seen, and the tags and lengths of the prompt and its text.
  const largest = limits.commandBody - 38 - 2 - 5 - 5;
  assert.throws(() => say("x".repeat(largest + 1)), /1 KiB over the 8 MiB/);
  assert.throws(() => say("界".repeat(3 << 20)), /1,026 KiB over the 8 MiB/);
  assert.deepEqual([outbox.entries.length, disk.size], [0, 0]);
  outbox.close();
  say("x".repeat(largest));
  const [saved] = disk.values();
  const envelope = create(CommandEnvelopeSchema, {
    id: saved?.id,
    viewerId: saved?.id,
    ageMs: 2n ** 63n - 1n,
    sender: { id: "0".repeat(32), name: "n".repeat(limits.name), role: Role.OWNER, expiresUnix: 2n ** 62n },
    sealed: fromBinary(SealedSchema, saved?.sealed ?? new Uint8Array()),
  });
  const size = toBinary(CommandEnvelopeSchema, envelope).length;
  assert.ok(size > limits.commandBody && size <= limits.command, `${size} bytes`);
});

test("a bounded set forgets its oldest id, and a repeat keeps its place", () => {
  const set = new BoundedUUIDSet(2);
  for (const id of ["a", "b", "a", "c"]) set.add(id);
  assert.deepEqual(
    ["a", "b", "c"].map((id) => set.has(id)),
    [false, true, true],
  );
});
