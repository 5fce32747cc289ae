// These assert outcomes, and print the times that they saw: times depend on the machine.
import type { Browser } from "@playwright/test";
import { button, composer, expect, socketsOnly, test, transcript } from "./rig/test";
import type { Agent, World } from "./rig/world";

test.describe.configure({ timeout: 600_000 });

const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN;

/** Opens a link with a cold cache, and measures up to the first paint of the last line. */
async function open(browser: Browser, world: World, link: string, lastLine: number) {
  const page = await browser.newPage();
  await socketsOnly(page);
  await page.addInitScript((wanted) => {
    new MutationObserver((_, observer) => {
      if (!document.querySelector(".rows > :last-child")?.textContent?.startsWith(wanted)) return;
      observer.disconnect();
      requestAnimationFrame(() => document.body.setAttribute("data-ms", `${performance.now()}`));
    }).observe(document, { childList: true, subtree: true });
  }, `Line ${lastLine} of`);
  const before = world.browserWire.received;
  await page.goto(link);
  const ms = Number(await page.locator("body[data-ms]").getAttribute("data-ms"));
  const bytes = world.browserWire.received - before;
  await page.close();
  return { ms, bytes };
}

async function filled(agent: Agent, count: number): Promise<string> {
  await agent.do({ fill: count });
  await agent.relayed(count);
  return agent.link("view");
}

test("the first page is under 150 KB", async ({ browser, world }) => {
  const { bytes } = await open(browser, world, await filled(await world.host(), 100), 100);
  console.log(`The first page: ${bytes} bytes.`);
  expect(bytes).toBeLessThan(150_000);
});

test("a session of 100,000 events opens with no more work than one of 100 @heavy", async ({ browser, world }) => {
  const [small, large] = [await filled(await world.host(), 100), await filled(await world.host(), 100_000)];
  const runs = [];
  for (let i = 0; i < 5; i++)
    runs.push([await open(browser, world, small, 100), await open(browser, world, large, 100_000)] as const);
  const [smallMs, largeMs] = [median(runs.map(([a]) => a.ms)), median(runs.map(([, b]) => b.ms))];
  const [smallBytes, largeBytes] = [median(runs.map(([a]) => a.bytes)), median(runs.map(([, b]) => b.bytes))];
  console.log(
    `100 events: ${smallMs.toFixed()} ms, ${smallBytes} bytes. 100,000: ${largeMs.toFixed()} ms, ${largeBytes} bytes.`,
  );
  expect(largeBytes).toBeLessThan(Math.min(150_000, smallBytes * 1.05));
});

test("a 500 MB session opens at its newest page, and a small one beside it is unaffected @heavy", async ({
  browser,
  world,
}) => {
  const huge = await world.host();
  const output = "0123456789 abcdefghi\n".repeat(10_000);
  const small = await filled(await world.host(), 10);
  let sent = 0;
  const pour = async (wanted: () => boolean) => {
    while (wanted()) await huge.emit({ toolResult: { callId: `${sent++}`, output } });
  };
  await pour(() => sent < 2_200);
  // The large session goes on streaming for as long as the small one takes to open.
  let opening = true;
  const [beside] = await Promise.all([
    open(browser, world, small, 10).finally(() => {
      opening = false;
    }),
    pour(() => opening || sent < 2_400),
  ]);
  await huge.do({ fill: 1 });
  await huge.relayed(sent + 1);
  const opened = await open(browser, world, await huge.link("view"), 1);
  console.log(
    `500 MB: ${opened.ms.toFixed()} ms, ${opened.bytes} bytes. Beside it, while it streamed: ${beside.ms.toFixed()} ms.`,
  );
  expect(opened.bytes).toBeLessThan(3_000_000);
});

test("with 20,000 events, 100 drafts a second and a slow CPU, typing works and the place holds @heavy", async ({
  page,
  context,
  world,
}) => {
  const agent = await world.host();
  await agent.do({ emit: { reply: { text: "The very first." } } }, { fill: 20_000 });
  await agent.relayed(20_000);
  await page.goto(await agent.link());
  await button(page, "Search").click();
  await page.getByRole("searchbox").fill("very first");
  await expect(page.getByText("The very first.")).toBeInViewport();
  await button(page, "Close search").click();
  await button(page, "Latest").click();
  await agent.do({ stream: "long" });
  await expect(transcript(page)).toContainText("word50");
  // The slowdown multiplies with that of a busy machine.
  page.setDefaultTimeout(240_000);
  await (await context.newCDPSession(page)).send("Emulation.setCPUThrottlingRate", { rate: 4 });

  await composer(page).evaluate((field) => {
    const delays: number[] = [];
    field.addEventListener("keydown", ({ timeStamp }) =>
      requestAnimationFrame(() =>
        field.setAttribute("data-delays", `${delays.push(performance.now() - timeStamp) && delays}`),
      ),
    );
  });
  await composer(page).pressSequentially("following, ", { delay: 50 });
  await transcript(page).evaluate((feed) => feed.scrollBy(0, -500));
  const row = page.getByText("Line 19995 of");
  await expect(button(page, "Latest")).toBeVisible();
  const place = await row.boundingBox();
  await composer(page).pressSequentially("reading", { delay: 50 });
  await expect(composer(page)).toHaveValue("following, reading");
  expect(await row.boundingBox()).toEqual(place);
  expect(await page.locator(".row").count()).toBeLessThanOrEqual(151);
  const delays = (await composer(page).getAttribute("data-delays"))?.split(",").map(Number) ?? [];
  console.log(`Key to frame: median ${median(delays).toFixed()} ms, worst ${Math.max(...delays).toFixed()} ms.`);
});
