import { randomBytes } from "node:crypto";
import { PNG } from "pngjs";
import { limits } from "../src/protocol/limits";
import { capable, picture } from "./rig/story";
import { audit, button, composer, expect, openAsOwner, saved, send, test, transcript } from "./rig/test";

const steering = { describe: { capabilities: ["CAPABILITY_STEER"] } };

test("prompts and a draft typed offline outlive the tab, and arrive once and in order", async ({
  page,
  context,
  world,
}) => {
  const agent = await world.host();
  await agent.do(steering);
  const link = await agent.link();
  await page.goto(link);
  await expect(composer(page)).toBeVisible();
  world.browserWire.cut();
  for (const text of ["one", "two", "three"]) await send(page, text);
  await composer(page).fill("a draft\nof two lines");
  await expect(page.getByText("Sending…")).toHaveCount(3);
  await expect(page.getByText("What you send will wait.")).toBeVisible();
  await audit(page, "offline");
  await saved(page);
  await page.close();

  world.browserWire.mend();
  const tabs = [await context.newPage(), await context.newPage()];
  await Promise.all(tabs.map((tab) => tab.goto(link)));
  for (const tab of tabs) {
    await expect(tab.getByText("Delivered")).toHaveCount(3);
    await expect(tab.locator(".bubble")).toHaveText(["one", "two", "three"]);
    await expect(composer(tab)).toHaveValue("a draft\nof two lines");
  }
  await expect.poll(() => agent.prompts).toEqual(["one", "two", "three"]);
});

test("a message at the size limit arrives, and one past it is refused and kept, with its files, through a reload @heavy", async ({
  page,
  world,
}) => {
  const agent = await world.host();
  await agent.do(...capable);
  await page.goto(await agent.link("prompt"));
  const file = (name: string, size: number) => ({ name, mimeType: "application/zip", buffer: Buffer.alloc(size, 1) });
  const size = limits.commandBody - 200;
  await page
    .locator("input[type=file]")
    .setInputFiles([file("big.zip", size), file("more.zip", 201), file("נתונים.zip", 1)]);
  await expect(page.getByRole("alert")).toHaveText(
    "more.zip does not fit in this message, which can hold 8 MiB in all.",
  );
  const text = "界".repeat(100);
  await send(page, text);
  await expect(page.getByRole("alert")).toContainText("This is 1 KiB over the 8 MiB that a message can hold");
  await saved(page);
  await page.reload();
  await expect(composer(page)).toHaveValue(text);
  await expect(page.locator(".composer .file")).toHaveText(["big.zip", "נתונים.zip"]);
  await send(page, "界");
  await expect(page.getByText("Delivered")).toBeVisible();
  // The page says so when the turn starts, which is before the agent has the prompt.
  await expect.poll(() => agent.inputs.length).toBe(1);
  const prompt = agent.inputs[0]?.prompt as { text: string; attachments: { data: string }[] };
  expect([prompt.text, ...prompt.attachments.map(({ data }) => Buffer.byteLength(data, "base64"))]).toEqual([
    "界",
    size,
    1,
  ]);
  await saved(page);
  await page.reload();
  await expect(composer(page)).toHaveValue("");
  await expect(page.locator(".composer .file")).toHaveCount(0);
});

test("a prompt queues behind a turn, and can be withdrawn", async ({ page, world }) => {
  const agent = await world.host();
  await page.goto(await agent.link("prompt"));
  for (const text of ["first", "never mind", "third"]) await send(page, text);
  await expect(page.locator(".caption")).toHaveText([/Delivered/, /Queued/, /Queued/]);
  await agent.emit({ reply: { text: "Working on the first." } });
  await audit(page, "queued");
  await button(page, "Withdraw").first().click();
  await expect(page.getByText("Withdrawn")).toBeVisible();
  await button(page, "Interrupt").click();
  await expect.poll(() => agent.prompts).toEqual(["first", "third"]);
  await expect(transcript(page).locator(".row")).toHaveText([
    /first/,
    /Working on/,
    /never mind/,
    /Interrupted/,
    /third/,
  ]);
});

test("the Enter that confirms a composition does not send", async ({ page, context, world, isMobile }) => {
  const agent = await world.host();
  await page.goto(await agent.link());
  await composer(page).focus();
  const devtools = await context.newCDPSession(page);
  const ctrlKey = isMobile;
  await devtools.send("Input.imeSetComposition", { text: "にほん", selectionStart: 3, selectionEnd: 3 });
  await devtools.send("Input.dispatchKeyEvent", {
    type: "rawKeyDown",
    key: "Enter",
    windowsVirtualKeyCode: 13,
    modifiers: ctrlKey ? 2 : 0,
  });
  await devtools.send("Input.insertText", { text: "日本" });
  await composer(page).dispatchEvent("keydown", { key: "Enter", keyCode: 229, ctrlKey });
  await page.keyboard.press(isMobile ? "Enter" : "Shift+Enter");
  await page.keyboard.type("go");
  await page.keyboard.press(isMobile ? "Control+Enter" : "Enter");
  await expect.poll(() => agent.prompts).toEqual(["日本\ngo"]);
});

test("an owner completes commands, attaches files, and picks model, mode and thinking where the agent can", async ({
  page,
  world,
}) => {
  const agent = await world.host();
  await openAsOwner(page, world, agent);
  await expect(composer(page)).toBeVisible();
  await expect(page.getByRole("combobox")).toHaveCount(0);
  await expect(button(page, "Attach photos or files")).toBeHidden();

  const dataTransfer = await page.evaluateHandle(() => {
    const dropped = new DataTransfer();
    dropped.items.add(new File(["x"], "dropped.txt"));
    return dropped;
  });
  await composer(page).dispatchEvent("drop", { dataTransfer });
  await expect(page.getByRole("alert")).toHaveText("From here, this agent cannot take attachments.");

  await agent.do(steering, ...capable.toReversed());
  await page.getByLabel("Model").selectOption("Opus");
  await page.getByLabel("Permission mode").selectOption("Plan only");
  await page.getByLabel("Thinking").selectOption("Thinking: off");
  await expect(page.locator(".select > .clip")).toHaveText(["Opus", "Plan only", "Thinking: off"]);
  await expect
    .poll(() => agent.inputs)
    .toMatchObject([
      { setModel: { model: "opus" } },
      { setPermissionMode: { mode: "plan" } },
      { setMaxThinkingTokens: { tokens: 0 } },
    ]);

  const files = page.locator("input[type=file]");
  await files.setInputFiles({ name: "huge.bin", mimeType: "application/zip", buffer: Buffer.alloc(9 << 20) });
  await expect(page.getByRole("alert")).toHaveText("huge.bin is larger than the 8 MiB that a message can hold.");
  await files.setInputFiles([
    { name: "shot.png", mimeType: "image/png", buffer: picture },
    { name: "notes.txt", mimeType: "text/plain", buffer: Buffer.from("hello") },
  ]);
  await expect(page.getByText("notes.txt")).toBeVisible();
  await composer(page).fill("/c");
  await expect(page.getByRole("listbox").getByRole("option")).toHaveText([/^\/clear/, /^\/compact/]);
  await audit(page, "composer");
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Tab");
  await expect(composer(page)).toHaveValue("/compact ");
  await button(page, "Send").click();
  await expect
    .poll(() => agent.inputs.at(-1))
    .toMatchObject({
      prompt: {
        text: "/compact ",
        attachments: [
          { name: "shot.png", data: picture.toString("base64") },
          { name: "notes.txt", data: "aGVsbG8=" },
        ],
      },
    });
  await expect(transcript(page).getByAltText("shot.png")).toBeVisible();
});

test("a large photo is scaled down, and a message that a proxy refuses comes back for editing", async ({
  page,
  world,
}) => {
  const agent = await world.host();
  await agent.do(...capable);
  await page.goto(await agent.link("prompt"));
  const photo = Object.assign(new PNG({ width: 3000, height: 200 }), { data: randomBytes(3000 * 200 * 4) });
  await page
    .locator("input[type=file]")
    .setInputFiles({ name: "photo.png", mimeType: "image/png", buffer: PNG.sync.write(photo) });
  await expect(page.getByAltText("photo.jpg")).toHaveJSProperty("naturalWidth", 2000);
  await page.route("**/Send", (route) => route.fulfill({ status: 413 }), { times: 1 });
  await send(page, "look at this");
  await expect(page.getByRole("alert")).toContainText("Not delivered: A proxy in front of the relay refused this");
  await audit(page, "refused");
  await button(page, "Edit").click();
  await expect(composer(page)).toHaveValue("look at this");
  await button(page, "Send").click();
  await expect
    .poll(() => agent.inputs)
    .toMatchObject([{ prompt: { text: "look at this", attachments: [{ mediaType: "image/jpeg" }] } }]);
  await expect(page.locator(".bubble")).toHaveCount(1);
});
