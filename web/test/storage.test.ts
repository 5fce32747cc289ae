import "fake-indexeddb/auto";
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { create } from "@bufbuild/protobuf";
import { databaseName, transact } from "../src/browser/database";
import { forgetDevice, loadDevice, saveDevice, setting } from "../src/browser/identity";
import { BrowserShelf } from "../src/browser/shelf";
import { credentialId } from "../src/protocol/access";
import { fromBase64 } from "../src/protocol/bytes";
import { Device } from "../src/protocol/device";
import { Role, SenderSchema } from "../src/protocol/messages";
import { Outbox } from "../src/protocol/outbox";
import { loadUnsent, Unsent } from "../src/protocol/unsent";

const sample: { session: string; records: { key: string[]; value: unknown }[] } = JSON.parse(
  readFileSync("test/storage-v1.json", "utf8"),
  (_, value) => (value?.base64 ? fromBase64(value.base64) : value),
);
const done = <T>(request: IDBRequest<T>) =>
  new Promise<T>((resolve, reject) =>
    Object.assign(request, { onsuccess: () => resolve(request.result), onerror: reject }),
  );

/** Puts the sample in the browser, without the app's code. */
async function install(version: number): Promise<void> {
  await done(indexedDB.deleteDatabase(databaseName));
  const request = indexedDB.open(databaseName, version);
  request.onupgradeneeded = () => {
    const store = request.result.createObjectStore("records");
    for (const { key, value } of sample.records) store.put(value, key);
  };
  (await done(request)).close();
}

const count = () => transact("readonly", (store) => store.count());

test("every record that version 1 stored opens", async () => {
  await install(1);
  const device = await loadDevice();
  const access = device?.access(sample.session);
  assert.ok(device && access);
  assert.equal(device.accounts.length, 2);
  assert.equal((await loadDevice("candidate"))?.secret, "BBBBBBBBBBBBBBBBBBBBBA");
  assert.deepEqual([await setting("push"), await setting("signOnBegan")], [true, 1_790_000_000_000]);

  const key = access.controlKey?.(
    create(SenderSchema, { id: credentialId(device.secret), role: Role.OWNER, name: "Phone" }),
  );
  assert.ok(key);
  const shelf = new BrowserShelf(access);
  const outbox = new Outbox({ key, shelf, send: async () => {}, changed() {} });
  for (const saved of await shelf.load()) outbox.restore(saved);
  assert.deepEqual(
    outbox.entries.map(({ command: { body }, stage, problem }) => [
      body.case === "prompt" && body.value.text,
      stage,
      problem,
    ]),
    [
      ["refused", "failed", "The host refused it."],
      ["on its way", "sending", undefined],
    ],
  );
  const unsent = new Unsent(key, shelf);
  unsent.restore(await loadUnsent(shelf));
  assert.equal(unsent.text, "שלום, 世界");
  assert.deepEqual(
    unsent.attachments.map(({ name, data }) => [name, new TextDecoder().decode(data)]),
    [["notes.txt", "hello"]],
  );
  assert.equal(await count(), 9, "the sample has no record but those");
});

test("a newer version is refused, and left as it is", async () => {
  await install(2);
  const device = new Device("secret", []);
  for (const use of [loadDevice, () => saveDevice(device), () => forgetDevice(device)])
    await assert.rejects(use, /A newer Perch/);
  const shelf = new BrowserShelf({ secret: "secret", session: sample.session });
  shelf.putUnsent("text", Uint8Array.of(1));
  assert.deepEqual(await shelf.load(), []);
  assert.match(shelf.problem ?? "", /A newer Perch/);

  const database = await done(indexedDB.open(databaseName));
  const values = await done(database.transaction("records").objectStore("records").getAll());
  database.close();
  assert.deepEqual([database.version, values], [2, sample.records.map(({ value }) => value)]);
});

test("signing out leaves nothing, and an old tab cannot sign a newer sign-in out", async () => {
  await install(1);
  assert.equal(await forgetDevice(new Device("an earlier secret", [])), false);
  assert.equal(await count(), 9);
  const device = await loadDevice();
  assert.ok(device && (await forgetDevice(device)));
  assert.equal(await count(), 1, "all that is left is a link's");
});

test("what an expired link left is removed, and nothing else", async () => {
  await install(1);
  const leave = (secret: string, daysLeft: number) => {
    const shelf = new BrowserShelf({ secret, session: sample.session });
    shelf.expiresAt(Date.now() / 1000 + daysLeft * 86_400);
    shelf.putUnsent("text", Uint8Array.of(1));
    shelf.put({ id: "a", order: 1, madeUnixMs: 1, sealed: Uint8Array.of(2) });
    return shelf;
  };
  const dead = leave("dead", -2);
  assert.equal((await leave("alive", 1).load()).length, 1);
  assert.equal(await dead.loadUnsent("text"), undefined);
  assert.equal(await count(), 9 + 3);
});
