import { AxeBuilder } from "@axe-core/playwright";
import { test as base, expect, type Page } from "@playwright/test";
import { type Agent, printed, World } from "./world";

export { expect };

export const test = base.extend<{ world: World }>({
  // Every test also checks that the page broke no policy, threw nothing and asked no other origin.
  world: async ({ context }, use) => {
    const world = await new World().open();
    const faults: string[] = [];
    context.on("weberror", (error) => faults.push(`${error.error().stack}`));
    context.on("console", (message) => {
      if (/Content Security Policy|Trusted(HTML|Script)/.test(message.text())) faults.push(message.text());
    });
    context.on("request", (request) => {
      if (!/^(blob:)?http:\/\/(perch\.test|127\.0\.0\.1):/.test(request.url()))
        faults.push(`asked for ${request.url()}`);
    });
    await use(world);
    await world.close();
    expect(faults).toEqual([]);
  },
});

export const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
export const transcript = (page: Page) => page.getByRole("region", { name: "Transcript" });
export const card = (page: Page) => page.getByRole("region", { name: "Request" });
export const composer = (page: Page) => page.getByRole("textbox", { name: "Message" });

export async function send(page: Page, text: string): Promise<void> {
  await composer(page).fill(text);
  await button(page, "Send").click();
}

/** Waits until the page's writes have landed: a read waits for all that were begun before it. */
export function saved(page: Page): Promise<void> {
  return page.evaluate(async () => {
    const opening = indexedDB.open("perch:/");
    await new Promise((onsuccess) => Object.assign(opening, { onsuccess }));
    const counting = opening.result.transaction("records").objectStore("records").count();
    await new Promise((onsuccess) => Object.assign(counting, { onsuccess }));
  });
}

/** Stops the page's timers where they are. A running clock can only be paused ahead, which fires some. */
export async function stopClock({ clock }: Page): Promise<void> {
  const now = Date.now();
  await clock.setFixedTime(now);
  await clock.pauseAt(now);
  await clock.setSystemTime(now);
}

/** Keeps the page to WebSockets. Beside a slow one it would start a fallback, which fetches the same events. */
export async function socketsOnly(page: Page): Promise<void> {
  await page.addInitScript(() => {
    const { fetch } = window;
    window.fetch = (url, init) =>
      `${url}`.includes("/sse/watch") ? Promise.reject(new TypeError()) : fetch(url, init);
  });
}

/** On a phone the details are in a sheet; on a desktop they are always there. */
export async function openDetails(page: Page): Promise<void> {
  await expect(transcript(page)).toBeVisible();
  if (test.info().project.name === "phone") await button(page, "Details").click();
}

/** Makes the browser one of the user's devices, as perch pair does. */
export async function pair(page: Page, world: World, origin = world.origin): Promise<void> {
  await page.goto(world.inBrowser(await printed(world.start("perch", "pair"), /http\S+\/pair#[\w-]{22}/), origin));
  await page.getByLabel("Name for this device").fill("Phone");
  await button(page, "Pair").click();
  await expect(page.getByRole("heading", { name: "Sessions", exact: true })).toBeVisible();
}

export async function openAsOwner(page: Page, world: World, agent: Agent): Promise<void> {
  await pair(page, world);
  await page.goto(`${world.origin}/s/${agent.session}`);
}

/**
 * Checks a screen with axe, and that its targets are 44 px and nothing is wider
 * than the window. With PERCH_SHOTS set to a folder, it also saves pictures of it.
 */
export async function audit(page: Page, name: string): Promise<void> {
  const project = test.info().project.name;
  await expect(page.locator(".arming")).toHaveCount(0);
  // Between them, the two projects check both colour schemes.
  const schemes = project === "phone" ? (["dark", "light"] as const) : (["light", "dark"] as const);
  for (const colorScheme of process.env.PERCH_SHOTS ? schemes : schemes.slice(1)) {
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    // Text that is still fading in has too little contrast.
    await expect.poll(() => page.evaluate(() => document.getAnimations().length)).toBe(0);
    if (process.env.PERCH_SHOTS)
      await page.screenshot({ path: `${process.env.PERCH_SHOTS}/${name}-${project}-${colorScheme}.png` });
  }
  const { violations } = await new AxeBuilder({ page })
    .setLegacyMode()
    .options({ resultTypes: ["violations"] })
    .analyze();
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  expect
    .soft(
      serious.map(({ id, nodes }) => `${id}: ${nodes.map(({ html }) => html).join(" ")}`),
      name,
    )
    .toEqual([]);
  const faults = await page.evaluate(() => {
    const controls = document.querySelectorAll("button, input, select, textarea, summary, a[href]:not(.markdown a)");
    const small = [...controls].filter((control) => {
      const { width, height } = (control.closest("label") ?? control).getBoundingClientRect();
      return width > 0 && Math.min(width, height) < 43.5;
    });
    const boxes = document.querySelectorAll("html, .column, .sheet-body, .request");
    const wide = [...boxes].filter((box) => box.scrollWidth > box.clientWidth + 1);
    return [...small, ...wide].map(({ outerHTML }) => outerHTML.slice(0, 200));
  });
  expect.soft(faults, `${name}: small targets, or boxes that overflow`).toEqual([]);
}
