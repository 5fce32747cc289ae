import type { Locator, Route } from "@playwright/test";
import jsQR from "jsqr";
import { PNG } from "pngjs";
import { startProvider } from "./rig/provider";
import { capable, makeRepository, options } from "./rig/story";
import {
  audit,
  button,
  card,
  composer,
  expect,
  openAsOwner,
  openDetails,
  pair,
  send,
  stopClock,
  test,
  transcript,
} from "./rig/test";

async function scan(code: Locator): Promise<string> {
  const { data, width, height } = PNG.sync.read(await code.screenshot());
  return jsQR(new Uint8ClampedArray(data), width, height)?.data ?? "";
}

test("a browser signs in at a provider, and pairs a computer and a second browser, which steers", async ({
  page,
  browser,
  viewport,
  world,
}) => {
  const provider = await startProvider(world.secureOrigin);
  const phone = await browser.newPage({ viewport });
  try {
    await world.startRelay(...provider.flags);
    // The page asks again if its first question is lost.
    await page.route("**/DescribeRelay", (route) => route.abort(), { times: 1 });
    await page.goto(world.secureOrigin);
    await expect(button(page, "Sign in with your organisation")).toBeVisible();
    await audit(page, "welcome");
    await button(page, "Sign in with your organisation").click();
    await expect(page.getByText("No sessions yet")).toBeVisible();
    await audit(page, "home-empty");

    await page.getByRole("link", { name: "Devices and notifications" }).click();
    await expect(page.getByText("Signed in as ada@example.com")).toBeVisible();
    await button(page, "Pair another device").click();
    await world.perch("login", await page.getByLabel("Pairing link", { exact: true }).inputValue());
    await expect(page.getByText("is paired")).toBeVisible();
    await button(page, "Close").click();
    const agent = await world.host("-title", "From the computer");

    // Signing in gives no keys: only pairing does.
    await phone.goto(world.secureOrigin);
    await button(phone, "Sign in with your organisation").click();
    await expect(phone.getByText("Pair this browser to get your keys")).toBeVisible();
    await button(page, "Pair another device").click();
    const link = await scan(page.getByRole("img", { name: "QR code" }));
    await audit(page, "pairing");
    await phone.goto(link);
    await phone.getByLabel("Name for this device").fill("Phone");
    await button(phone, "Pair").click();
    await phone.getByRole("link", { name: "From the computer" }).click();
    await send(phone, "from the phone");
    await expect.poll(() => agent.prompts).toEqual(["from the phone"]);

    await button(page, "Close").click();
    await expect(button(page, "Revoke Phone")).toBeVisible();
    await audit(page, "devices");
    await button(page, "Revoke Phone").click();
    await button(page, "Revoke").click();
    await expect(phone.getByText("This browser is signed out")).toBeVisible();
    await phone.goto(link);
    await button(phone, "Pair").click();
    await expect(phone.getByRole("alert")).toContainText(/used|expired/);
  } finally {
    await phone.close();
    provider.server.close();
  }
});

test("a browser that pairs again is listed once, and devices of one name are told apart", async ({
  page,
  browser,
  world,
}) => {
  await world.begin();
  const other = await browser.newPage();
  for (const phone of [other, page, page]) await pair(phone, world);
  await other.close();
  await page.getByRole("link", { name: "Devices and notifications" }).click();
  await expect(page.locator(".records bdi")).toHaveText([/./, "Phone", /^Phone-[0-9a-f]{4}$/]);
});

test("home lists sessions live, with those that need a decision on top and answerable", async ({ page, world }) => {
  makeRepository(world);
  const finished = await world.host("-title", "Upgrade the payment library");
  await finished.exit();
  const [busy, asking] = [
    await world.host("-title", "Add invoice exports"),
    await world.host("-title", "Fix the missing cent"),
  ];
  await busy.do(...capable, { startTurn: true });
  await asking.do(...capable);
  await pair(page, world);
  await expect(page.getByRole("region", { name: "Running" }).getByRole("link")).toHaveCount(2);
  await asking.askToRun("go test ./cart/...", { options });
  await expect(card(page)).toContainText("go test ./cart/...");
  await expect(page.locator(".summary")).toHaveText([
    /missing cent.*shop.*fix-rounding.*Needs a decision.*\$0\.42/,
    /invoice exports.*Working/,
    /payment library.*Ended/,
  ]);
  await audit(page, "home");
  await button(page, "Allow").click();
  await expect.poll(() => asking.decisions).toMatchObject([{ optionId: "once" }]);
  await expect(page.getByRole("region", { name: "Needs you" })).toBeHidden();
  world.browserWire.cut();
  await expect(page.getByText("This list may be out of date.")).toBeVisible();
});

test("home asks less and less while nothing happens, and nothing while it is hidden", async ({ page, world }) => {
  await world.begin();
  await page.clock.install();
  await pair(page, world);
  await expect(page.getByText("No sessions yet")).toBeVisible();
  // Counted in the page, so that the count is right as soon as its clock has moved.
  const calls = await page.evaluateHandle(() => {
    const count = { made: 0, open: 0 };
    const { fetch } = window;
    window.fetch = async (...request) => {
      count.made++;
      count.open++;
      try {
        const response = await fetch(...request);
        const body = await response.arrayBuffer();
        return Object.assign(response, { arrayBuffer: async () => body });
      } finally {
        // The jump of the clock aborts a call that is under way.
        count.open--;
      }
    };
    return count;
  });
  await page.clock.pauseAt(await page.evaluate(() => Date.now() + 60_000));
  const callsIn = async (seconds: number) => {
    const before = (await calls.jsonValue()).made;
    for (let passed = 0; passed < seconds; passed += 2) {
      await page.clock.runFor(2_000);
      await expect.poll(async () => (await calls.jsonValue()).open, { intervals: [10] }).toBe(0);
    }
    return (await calls.jsonValue()).made - before;
  };
  const setHidden = async (value: boolean) => {
    await page.evaluate((hidden) => {
      Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    }, value);
    await page.clock.runFor(100);
  };
  expect(await callsIn(40)).toBeLessThanOrEqual(3);
  await setHidden(true);
  const agent = await world.host("-title", "Began unseen");
  await agent.do({ startTurn: true });
  await expect.poll(() => world.sessions()).toMatchObject([{ status: "working" }]);
  expect(await callsIn(40)).toBe(0);
  await setHidden(false);
  await expect(page.getByRole("link", { name: "Began unseen" })).toContainText("Working");
  expect(await callsIn(20), "an agent at work may ask at any moment").toBeGreaterThanOrEqual(8);
});

test("an owner makes a link that works, and revokes it; a revocation that fails says so", async ({
  page,
  browser,
  viewport,
  world,
}) => {
  const agent = await world.host();
  await openAsOwner(page, world, agent);
  await openDetails(page);
  await button(page, "Share").click();
  await page.getByLabel("Watch and prompt").check();
  await page.getByLabel("Name", { exact: true }).fill("Zoë");
  await audit(page, "share");
  await button(page, "Create link").click();
  const link = await scan(page.getByRole("img", { name: "QR code" }));
  await expect(page.getByRole("textbox", { name: "Link" })).toHaveValue(link);
  await audit(page, "share-made");

  const guest = await browser.newPage({ viewport });
  await guest.goto(link);
  await send(guest, "hello from a guest");
  await expect.poll(() => agent.prompts).toEqual(["hello from a guest"]);
  await expect(page.locator(".caption")).toHaveText("Zoë");
  await page.route("**/RevokeLinks", (route) => route.abort(), { times: 1 });
  await button(page, "Revoke Zoë").click();
  await expect(page.getByRole("alert")).toContainText("The link may still work.");
  await button(page, "Revoke Zoë").click();
  await expect(guest.getByText("This link no longer works")).toBeVisible();
  await guest.close();
});

test("two tabs outlive their tokens, and after signing out each says so and stops trying", async ({
  page,
  context,
  world,
}) => {
  await world.begin("--access-ttl", "2s");
  // In a page that is already open, this would set performance.now back, and hold up its next redraw.
  await context.clock.install();
  const agent = await world.host();
  await openAsOwner(page, world, agent);
  const tabs = [page, await context.newPage()];
  await tabs[1]?.goto(page.url());
  for (const tab of tabs) await expect(composer(tab)).toBeVisible();
  world.browserWire.cut();
  // Time itself is the condition: both tokens must have run out.
  await page.waitForTimeout(2_100);
  await agent.emit({ reply: { text: "After the expiry." } });
  world.browserWire.mend();
  for (const tab of tabs) await expect(transcript(tab)).toContainText("After the expiry.");

  const third = await context.newPage();
  await third.goto(`${world.origin}/devices`);
  await button(third, "Sign out Phone").click();
  await button(third, "Sign out").click();
  await expect(third.getByText("Follow your coding agents")).toBeVisible();
  for (const tab of tabs) await expect(tab.getByText("This browser is signed out")).toBeVisible();
  await audit(page, "signed-out");
  const asked: string[] = [];
  context.on("request", (request) => request.url().endsWith("/IssueToken") && asked.push(request.url()));
  await context.clock.runFor(60_000);
  expect(asked).toEqual([]);
});

test("an invite gives no keys, and somebody who lost every device starts again with a new one", async ({
  page,
  world,
}) => {
  await world.host();
  await page.clock.install();
  await page.goto(world.inBrowser(await world.invite()));
  await expect(button(page, "Sign in")).toBeVisible();
  await audit(page, "join");
  await button(page, "Sign in").click();
  await button(page, "I have lost all my devices").click();
  await audit(page, "reset");
  await button(page, "Reset my key").click();
  await expect(page.getByText("Sealed with a key that this browser lacks")).toBeVisible();
  await expect(world.perch("ls")).rejects.toThrow();

  await page.getByRole("link", { name: "Devices and notifications" }).click();
  await expect(page.getByText("Notifications need a relay with an https address.")).toBeVisible();
  await expect(button(page, "Pair another device")).toBeEnabled();
  const held: Route[] = [];
  await page.route("**/ListDevices", (route) => void held.push(route));
  await button(page, "Reset the key").click();
  await button(page, "Reset, and sign the others out").click();
  await expect.poll(() => held.length).toBe(1);
  await expect(button(page, "Pair another device"), "it would offer the old key as current").toBeDisabled();
  await held[0]?.continue();
  await button(page, "Pair another device").click();
  const link = await page.getByLabel("Pairing link", { exact: true }).inputValue();
  await stopClock(page);
  await button(page, "Copy link").click();
  await expect(button(page, "Copied")).toBeVisible();
  await page.clock.resume();
  await world.perch("login", world.inBrowser(link, world.secureOrigin));
  const next = await world.host("-title", "Under the newest key");
  await page.goto(`${world.origin}/s/${next.session}`);
  await expect(page.getByRole("heading", { name: "Under the newest key" })).toBeVisible();
});
