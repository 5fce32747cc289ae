import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as settle } from "node:timers/promises";
import { Queries } from "../src/protocol/queries";
import { Key } from "../src/protocol/seal";

test("a query with no reply is repeated, but not once the viewer has closed", async (t) => {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  let sent = 0;
  const queries = new Queries({ key: new Key("session", new Uint8Array(32)), send: async () => sent++ });
  const failed = assert.rejects(queries.ask({ case: "initialize", value: {} }, 1n));
  const wait = async () => {
    await settle();
    t.mock.timers.tick(3_000);
    await settle();
  };
  await wait();
  assert.equal(sent, 2);
  queries.close();
  await wait();
  assert.equal(sent, 2);
  await failed;
});
