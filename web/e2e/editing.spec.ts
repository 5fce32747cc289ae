import { options } from "./rig/story";
import { audit, button, card, expect, openAsOwner, openDetails, test, transcript } from "./rig/test";

const editing = { describe: { capabilities: ["CAPABILITY_EDIT_INPUT"] } };

test("an owner edits a command, also a masked one, and the transcript shows what ran", async ({ page, world }) => {
  const agent = await world.host();
  const input = (command: string) => `{"command":${JSON.stringify(command)},"timeout":9007199254740993}`;
  const call = { id: "a", name: "Bash", kind: "KIND_COMMAND", subject: "git push -f", inputJson: input("git push -f") };
  await agent.do(editing, { startTurn: true }, { emit: { toolCall: call } });
  await agent.do({ request: { kind: "KIND_PERMISSION", call, options } });
  await openAsOwner(page, world, agent);
  const box = page.getByRole("textbox", { name: "Command" });
  await expect(page.locator(".tool")).toContainText("Waiting");
  await audit(page, "editable");
  await button(page, "Edit the command").click();
  await expect(box).toHaveValue("git push -f");
  await expect(button(page, "Allow for the session")).toBeHidden();
  await box.fill(" ");
  await expect(button(page, "Allow as edited")).toBeDisabled();
  await box.fill("git push\u200b");
  await expect(card(page).locator("pre")).toHaveText("git pushU+200B");
  await box.fill('git push origin "שלום"');
  await audit(page, "editing");
  await button(page, "Allow as edited").click();
  await expect
    .poll(() => agent.decisions)
    .toMatchObject([{ optionId: "once", editedInputJson: input('git push origin "שלום"') }]);
  await agent.emit({ toolResult: { callId: "a", output: "Pushed." } });
  await expect(page.locator(".tool")).toHaveText(/git push origin "שלום"EditedPushed/);
  await transcript(page).getByRole("button", { name: "Edited and allowed by Phone" }).click();
  await expect(page.locator(".decided .exact")).toHaveText(["git push -f", /timeout/, 'git push origin "שלום"']);
  await audit(page, "edited");

  const secret = `login ghp_${"aB3dE6gH9".repeat(4)}`;
  await agent.askToRun(secret);
  await expect(card(page)).toContainText("[masked]");
  await button(page, "Edit the command").click();
  await expect(box).toHaveValue(secret);
  await box.fill(`echo ok${"\n".repeat(80)}touch hidden`);
  await expect(card(page).getByText("Scroll to read all of it")).toBeInViewport();
  await button(page, "Discard the edit").click();
  await button(page, "Allow").click();
  await expect.poll(() => agent.decisions).toHaveLength(2);
  expect(agent.decisions[1]).not.toHaveProperty("editedInputJson");
});

test("a guest cannot edit, an owner is told why an agent cannot, and a denial is no failure", async ({
  page,
  world,
}) => {
  const agent = await world.host();
  const call = { id: "a", name: "Bash", kind: "KIND_COMMAND", subject: "ls", inputJson: '{"command":"ls"}' };
  await agent.do({ describe: { limitations: ["Its protocol has no way to."] } }, { startTurn: true });
  await agent.do({ request: { kind: "KIND_PERMISSION", call } }, { emit: { toolCall: call } });
  await openAsOwner(page, world, agent);
  await button(page, "Edit the command").click();
  await expect(page.getByRole("alert")).toHaveText(
    "From here, this agent cannot take an edited command. Its protocol has no way to.",
  );
  await audit(page, "cannot-edit");
  await openDetails(page);
  await expect(page.locator(".details")).toContainText(
    "cannot take attachments, take an edited command, change its model",
  );

  await agent.do(editing);
  await page.goto(await agent.link("approve"));
  await expect(card(page).getByRole("button")).toHaveText(["Deny", "Allow"]);
  await button(page, "Deny").click();
  await expect(card(page)).toBeHidden();
  await agent.emit(
    { toolResult: { callId: "a", output: "Not run.", isError: true } },
    { toolCall: { ...call, id: "b" } },
    { toolResult: { callId: "b", output: "No such file.", isError: true } },
  );
  await expect(page.locator(".tool .aside")).toHaveText(["Denied", "Failed"]);
  await audit(page, "denied");
});
