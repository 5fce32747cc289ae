import { createServer } from "node:http";
import { formatFragment, parseFragment } from "../src/protocol/link";
import { Key } from "../src/protocol/seal";
import { listen } from "./rig/proxy";
import { findTheBug } from "./rig/story";
import { audit, button, card, expect, openAsOwner, openDetails, test, transcript } from "./rig/test";

test("viewer-only and outbound-only show no controls, and say why", async ({ page, world }) => {
  const agent = await world.host();
  await agent.askToRun("make deploy");
  await page.goto(await agent.link("view"));
  expect(await page.evaluate(() => isSecureContext)).toBe(false);
  await expect(page.getByText("This link is viewer-only")).toBeVisible();
  await expect(card(page)).toContainText("Waiting for somebody who can decide.");
  await expect(page.locator(".dock").locator("button, textarea")).toHaveCount(0);
  await audit(page, "viewer-only");

  const presenter = await world.host("-outbound-only");
  await presenter.do({ startTurn: true });
  await page.goto(await presenter.link("approve"));
  await expect(page.getByText("This session is outbound-only")).toBeVisible();
  await expect(page.locator(".dock").locator("button, textarea")).toHaveCount(0);
});

test("an owner sees who is watching, and a guest does not @heavy", async ({ page, context, world }) => {
  const agent = await world.host();
  await openAsOwner(page, world, agent);
  await openDetails(page);
  const watching = page.getByRole("region", { name: "Also watching" });
  await expect(watching).toContainText("Nobody else.");
  const link = await agent.link("view", "The hall");
  const guests = [await context.newPage(), await context.newPage()];
  for (const guest of guests) {
    await guest.goto(link);
    await openDetails(guest);
    await expect(guest.getByText("Your access")).toBeVisible();
    await expect(guest.getByText("Also watching")).toBeHidden();
  }
  await expect(watching.getByRole("listitem")).toHaveText(["The hallWatch2 screens"]);
  await audit(page, "watching");
  for (const guest of guests) await guest.close();
  await expect(watching).toContainText("Nobody else.");
});

test("a link that is cut off, keyless, wrongly keyed or revoked says so", async ({ page, world }) => {
  const agent = await world.host();
  await agent.emit({ reply: { text: "Private words." } });
  const link = await agent.link("view");
  const [address = "", fragment = ""] = link.split("#");
  await page.goto(link.slice(0, -9));
  await expect(page.getByText("This link is cut off or mistyped.")).toBeVisible();
  await audit(page, "cut-off");

  const { secret } = parseFragment(agent.session, fragment);
  await page.goto(`${address}#${formatFragment(agent.session, secret, new Key(agent.session, new Uint8Array(32)))}`);
  await expect(page.getByText("It is sealed with another key.")).toBeVisible();

  await page.goto(address);
  await expect(page.getByText("This browser has no key to this session")).toBeVisible();
  await page.getByLabel("Paste a link").fill(` <${link}>. `);
  await button(page, "Open").click();
  await expect(page.getByText("Private words.")).toBeVisible();

  await world.perch("unshare", agent.session);
  await expect(page.getByText("This link no longer works")).toBeVisible();
  await expect(page.getByText("Private words.")).toBeHidden();
  await audit(page, "revoked");
});

test("a finished session replays, with its turns as chapters", async ({ page, world }) => {
  const agent = await world.host("-outbound-only", "-title", "Fix the missing cent");
  const turn = (text: string) => agent.do({ emit: { prompt: { text } } }, { startTurn: true });
  const endTurn = { endTurn: { reason: "REASON_DONE" } };
  await turn("Why is checkout a cent short?");
  await findTheBug(agent);
  await agent.do(endTurn);
  await turn("List everything");
  await agent.do({ fill: 300 }, endTurn);
  await turn("Thanks");
  await agent.do({ emit: { reply: { text: "You are welcome." } } }, endTurn);
  const link = await agent.link("view");
  await agent.exit();

  await page.goto(link);
  await page.locator(".dock").getByRole("button", { name: "Replay" }).click();
  await expect(page.getByLabel("Chapter", { exact: true }).locator("option")).toHaveText([
    "1. Why is checkout a cent short?",
    "2. List everything",
    "3. Thanks",
  ]);
  await page.getByLabel("Speed").selectOption("4×");
  await expect(transcript(page)).toContainText("Found it.");
  await button(page, "Pause").click();
  await expect(transcript(page)).not.toContainText("You are welcome.");
  await audit(page, "replay");
  await page.getByLabel("Chapter", { exact: true }).selectOption("3. Thanks");
  await expect(page.locator(".bubble").last()).toBeInViewport();
  await expect(transcript(page)).not.toContainText("You are welcome.");
  await button(page, "Play").click();
  await expect(transcript(page)).toContainText("Session ended");
  await button(page, "Previous chapter").click();
  await expect(transcript(page)).not.toContainText("Thanks");

  // On a slow phone, the step that was due comes between a jump and the next frame.
  await expect(transcript(page)).toContainText("Line 2 of");
  await page.evaluate(() => {
    for (const label of ["Pause", "Next chapter"])
      document.querySelector<HTMLElement>(`[aria-label="${label}"]`)?.click();
    for (const until = performance.now() + 500; performance.now() < until;);
    return new Promise((resolve) => setTimeout(resolve));
  });
  await expect(page.getByLabel("Chapter", { exact: true })).toHaveValue("2");
});

test("a view link can be embedded in another site, and nothing else can", async ({ browser, viewport, world }) => {
  const agent = await world.host();
  const [view, approve] = [await agent.link("view"), await agent.link("approve")];
  const frames = {
    embedded: view.replace("/s/", "/embed/"),
    steering: approve.replace("/s/", "/embed/"),
    page: approve,
  };
  const html = Object.entries(frames).map(
    ([id, url]) => `<iframe id="${id}" src="${url}" width="380" height="400"></iframe>`,
  );
  const site = createServer((_, response) => response.setHeader("content-type", "text/html").end(html.join("")));
  const page = await browser.newPage({ viewport });
  try {
    const blocked = page.waitForEvent("console", (message) => message.text().includes("frame-ancestors 'none'"));
    await page.goto(`http://127.0.0.1:${await listen(site)}/`);
    await agent.emit({ reply: { text: "Live on a slide." } });
    await expect(page.frameLocator("#embedded").getByText("Live on a slide.")).toBeVisible();
    await expect(page.frameLocator("#steering").getByText("Only a viewer-only link can be embedded.")).toBeVisible();
    await blocked;
  } finally {
    await page.close();
    site.close();
  }
});
