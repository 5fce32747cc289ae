import assert from "node:assert/strict";
import { test } from "node:test";
import { commandIn, withCommand } from "../src/protocol/edit";
import { fc } from "./seeded";

test("an edit changes the command and nothing else in the input", async () => {
  const text = fc.oneof(fc.string({ unit: "binary" }), fc.constantFrom("command", '"command":"', "\\", "{[", "$&"));
  const others = fc.dictionary(text, fc.oneof(fc.jsonValue(), text, fc.record({ command: text })));
  await fc.assert(
    fc.property(others, text, text, fc.nat(2), (rest, before, after, indent) => {
      const input = (command: string) => JSON.stringify({ ...rest, command, last: "command" }, null, indent);
      assert.equal(withCommand(input(before), after), input(after));
      assert.equal(commandIn(input(after)), after);
    }),
  );
});

test("an input with no command in it has none to edit", () => {
  for (const input of ["", "null", "[]", '{"command":["ls"]}', '{"command":"cut'])
    assert.equal(commandIn(input), undefined);
});
