// What a page shows when a session is paused, trimmed or replaced, and when something has lapsed.
import { cpSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { startProvider } from "./rig/provider";
import { audit, button, composer, expect, send, test, transcript } from "./rig/test";

test("a paused session says so, shows nothing of the pause, and gives a prompt back", async ({ page, world }) => {
  const agent = await world.host();
  await page.goto(await agent.link());
  await expect(page.getByRole("banner")).toContainText("Ready");
  await world.perch("pause", agent.session);
  await expect(page.getByRole("banner")).toContainText("Paused");
  await expect(page.getByText("The host has paused sharing for now.")).toBeVisible();
  await agent.emit({ reply: { text: "Off the record." } });
  await send(page, "too soon");
  await expect(page.getByRole("alert")).toContainText(/Not delivered: .*paused/);
  await audit(page, "paused");
  await world.perch("unpause", agent.session);
  await agent.emit({ reply: { text: "Back again." } });
  await expect(transcript(page)).toContainText("Back again.");
  await expect(transcript(page)).not.toContainText("Off the record.");
  await expect(page.getByText("The host has paused sharing for now.")).toBeHidden();
  expect(agent.prompts).toEqual([]);
});

test("a page that retention has passed starts afresh, says that the start is gone, and keeps its draft", async ({
  page,
  world,
}) => {
  await world.begin("--retention-size", "1MiB");
  const agent = await world.host();
  await agent.emit({ reply: { text: "The very first." } });
  await page.goto(await agent.link());
  await expect(transcript(page)).toContainText("The very first.");
  await composer(page).fill("a draft");
  world.browserWire.cut();
  for (let i = 0; i < 20; i++) await agent.emit({ thinking: { text: "so many words ".repeat(15_000) } });
  await agent.emit({ reply: { text: "The very last." } });
  await agent.relayed(22);
  world.browserWire.mend();
  await expect(transcript(page)).toContainText("The very last.");
  await expect(transcript(page)).toContainText("The relay no longer keeps the start of this session.");
  await expect(transcript(page)).not.toContainText("The very first.");
  await expect(page.getByText("The transcript was loaded afresh")).toBeVisible();
  await expect(composer(page)).toHaveValue("a draft");
  await audit(page, "trimmed");
  await button(page, "Dismiss").click();
  await expect(page.getByText("The transcript was loaded afresh")).toBeHidden();
});

test("a log made again with other events replaces the transcript, and is never joined to it", async ({
  page,
  world,
}) => {
  const first = await world.host();
  await first.emit({ reply: { text: "In both." } });
  const link = await first.link();
  await first.exit();
  const backup = join(world.folder, "backup");
  cpSync(world.home, backup, { recursive: true, filter: (path) => !statSync(path).isSocket() });
  const lost = await world.host("-continue");
  await lost.emit({ reply: { text: "Only in the lost history." } });
  await page.goto(link);
  await expect(transcript(page)).toContainText("Only in the lost history.");

  await lost.exit();
  await world.killRelay();
  for (const folder of [world.home, join(world.relayData, "events")]) rmSync(folder, { recursive: true });
  cpSync(backup, world.home, { recursive: true });
  await world.startRelay();
  await (await world.host("-continue")).do({ fill: 10 });
  const lines = Array.from({ length: 10 }, (_, i) => `Line ${i + 1} of the filler.`);
  await expect(page.locator(".row-reply")).toHaveText(["In both.", ...lines]);
  await expect(page.getByText("The transcript was loaded afresh")).toBeVisible();
});

test("an interrupt that no host takes lapses and says so, and so does a link @heavy", async ({ page, world }) => {
  const agent = await world.host();
  await agent.do({ startTurn: true });
  await page.clock.install();
  await page.goto(await agent.link());
  await expect(button(page, "Interrupt")).toBeVisible();
  world.hostWire.cut();
  await button(page, "Interrupt").click();
  await expect(button(page, "Interrupting…")).toBeDisabled();
  await page.clock.fastForward(20_000);
  await expect(page.getByRole("alert")).toContainText("The host did not confirm that in time.");
  await audit(page, "lapsed-interrupt");

  world.hostWire.mend();
  await page.goto(world.inBrowser(await world.perch("share", agent.session, "--expires", "4s")));
  await expect(page.getByText("It has expired or been revoked.")).toBeVisible();
});

test("a sign-on that has lapsed asks for another, and the browser comes back as itself @heavy", async ({
  page,
  world,
}) => {
  const provider = await startProvider(world.secureOrigin);
  try {
    await world.startRelay(...provider.flags, "--sign-in-every", "3s");
    await page.goto(world.secureOrigin);
    await button(page, "Sign in with your organisation").click();
    await expect(page.getByText("It is time to sign in again")).toBeVisible();
    // The page asks the relay whether to offer this.
    await expect(button(page, "Sign in with your organisation")).toBeVisible();
    await audit(page, "lapsed-sign-on");
    await world.killRelay();
    await world.startRelay(...provider.flags);
    await button(page, "Sign in with your organisation").click();
    await page.getByRole("link", { name: "Devices and notifications" }).click();
    await expect(page.locator(".records li")).toHaveText([/This browser/]);
  } finally {
    provider.server.close();
  }
});
