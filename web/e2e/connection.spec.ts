import { rmSync } from "node:fs";
import { join } from "node:path";
import { fromBinary } from "@bufbuild/protobuf";
import { WatchResponseSchema } from "../src/protocol/messages";
import { audit, button, expect, send, socketsOnly, stopClock, test, transcript } from "./rig/test";

test("a page that was frozen while its connection died catches up on waking, not on a time-out", async ({
  page,
  world,
}) => {
  const agent = await world.host();
  await agent.do({ fill: 1 });
  await socketsOnly(page);
  await page.clock.install();
  await page.goto(await agent.link());
  await expect(page.getByText("Line 1 of")).toBeVisible();
  // A headless page cannot be hidden, so its timers are stopped instead. Then no watchdog can be what reconnects it.
  await stopClock(page);
  world.browserWire.swallow();
  await agent.do({ fill: 200 });
  await agent.relayed(200);
  const caughtUp = new Promise((resolve) => page.on("websocket", (socket) => socket.on("framereceived", resolve)));
  await page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));
  await caughtUp;
  await page.clock.resume();
  await expect(page.getByText("Line 201 of")).toBeInViewport();
  // The page holds only a window of rows, so a search counts them.
  await button(page, "Search").click();
  await page.getByRole("searchbox").fill("filler");
  await expect(page.getByText("1 of 201", { exact: true })).toBeVisible();
});

test("a connection that goes silent is replaced", async ({ page, world }) => {
  const agent = await world.host();
  await page.clock.install();
  await page.goto(await agent.link());
  await expect(page.getByRole("banner")).toContainText("Ready");
  world.browserWire.swallow();
  await agent.do({ fill: 1 });
  await page.clock.fastForward(8_000);
  await expect(page.getByText("Line 1 of")).toBeVisible();
});

test("an event that takes many heartbeats to download arrives", async ({ page, world }) => {
  await world.begin("--heartbeat", "400ms");
  const agent = await world.host();
  await page.goto(await agent.link());
  await expect(page.getByRole("banner")).toContainText("Ready");
  world.browserWire.rate = 100_000;
  await agent.do({ emit: { reply: { text: "word ".repeat(40_000) } } }, { fill: 1 });
  await expect(page.getByText("Line 1 of")).toBeVisible();
});

test("a relay killed and emptied mid-turn leaves the transcript whole, and a waiting prompt arrives once", async ({
  page,
  world,
}) => {
  const agent = await world.host();
  await agent.do({ startTurn: true }, { fill: 5 });
  await page.goto(await agent.link());
  await expect(page.getByText("Line 5 of")).toBeVisible();
  world.hostWire.cut();
  await send(page, "in the lost inbox");
  await expect(page.getByText("Sending when the host is back")).toBeVisible();
  await world.killRelay();
  rmSync(join(world.relayData, "events"), { recursive: true });
  await agent.do({ fill: 5 }, { endTurn: { reason: "REASON_DONE" } });
  await world.startRelay();
  world.hostWire.mend();
  const lines = Array.from({ length: 10 }, (_, i) => `Line ${i + 1} of the filler.`);
  await expect(transcript(page).locator(".row")).toHaveText([...lines, "in the lost inboxDelivered"]);
  await expect.poll(() => agent.prompts).toEqual(["in the lost inbox"]);
});

test("a prompt whose receipt is lost runs once, though relay and host restart and it is sent three times more", async ({
  page,
  world,
}) => {
  const first = await world.host();
  let deaf = false;
  await page.routeWebSocket("**/ws/watch", (socket) =>
    socket.connectToServer().onMessage((message) => {
      const { events, notice } = fromBinary(WatchResponseSchema, message as Buffer);
      if (!deaf || (events.length === 0 && notice.case !== "reply")) socket.send(message);
    }),
  );
  await socketsOnly(page);
  await page.clock.install();
  await page.goto(await first.link());
  await expect(page.getByRole("banner")).toContainText("Ready");
  deaf = true;
  await send(page, "only once");
  await expect.poll(() => first.prompts).toEqual(["only once"]);
  await first.exit();
  await world.killRelay();
  await world.startRelay();
  const second = await world.host("-continue");
  let resent = 0;
  page.on("response", (response) => response.url().endsWith("/Send") && response.ok() && resent++);
  await expect
    .poll(() => page.clock.fastForward(2_000).then(() => resent), { intervals: [200] })
    .toBeGreaterThanOrEqual(3);
  await expect(page.getByText("Sending…")).toBeVisible();

  deaf = false;
  await page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));
  await expect(page.getByText("Delivered")).toBeVisible();
  await send(page, "the next");
  await expect.poll(() => second.prompts).toEqual(["the next"]);
  await expect(page.locator(".bubble")).toHaveText(["only once", "the next"]);
});

test("a clock ten minutes ahead, then behind, changes neither order nor renewal", async ({ page, world }) => {
  await world.begin("--access-ttl", "3s");
  const agent = await world.host();
  const link = await agent.link();
  let tokens = 0;
  page.on("request", (request) => request.url().endsWith("/IssueToken") && tokens++);
  await page.clock.setSystemTime(Date.now() + 600_000);
  const began = Date.now();
  await page.goto(link);
  await send(page, "ahead");
  await expect.poll(() => tokens).toBeGreaterThan(1);
  await page.clock.setSystemTime(Date.now() - 600_000);
  await send(page, "behind");
  await button(page, "Interrupt").click();
  await expect.poll(() => agent.prompts).toEqual(["ahead", "behind"]);
  const soFar = tokens;
  await expect.poll(() => tokens).toBeGreaterThan(soFar);
  await expect(page.locator(".bubble")).toHaveText(["ahead", "behind"]);
  expect(tokens, "a token serves two thirds of its life").toBeLessThanOrEqual(2 + (Date.now() - began) / 1500);
});

test("a relay that cannot be reached is said to be, and the page recovers", async ({ page, world }) => {
  const agent = await world.host();
  await page.route("**/IssueToken", (route) => route.abort());
  await page.goto(await agent.link());
  await expect(page.getByText("Cannot reach the relay")).toBeVisible();
  await audit(page, "unreachable");
  await page.unrouteAll();
  await expect(transcript(page)).toBeVisible();
});
