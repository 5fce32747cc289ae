import { existsSync } from "node:fs";
import { join } from "node:path";
import { audit, button, card, expect, send, test, transcript } from "./rig/test";
import { printed, stop } from "./rig/world";

test("in the demo, a typed command asks, runs after Allow, and shows here and in perch watch", async ({
  page,
  world,
}) => {
  const demo = world.start("perch", "demo");
  const link = await printed(demo, /http\S+#[\w-]{114}/);
  const watch = world.start("perch", "watch", link);
  const made = join(world.folder, "home/demo/made");
  await page.goto(link);
  await expect(page.getByText("Nothing has been said yet")).toBeVisible();
  await audit(page, "empty");

  await send(page, "touch made; echo $((6 * 7))-answer");
  await expect(card(page)).toContainText("touch made; echo $((6 * 7))-answer");
  expect(existsSync(made)).toBe(false);
  await button(page, "Allow").click();
  await expect(transcript(page)).toContainText("42-answer");
  await printed(watch, /42-answer/);
  expect(existsSync(made)).toBe(true);

  await send(page, "rm made");
  await button(page, "Deny").click();
  await expect(transcript(page)).toContainText("permission was denied");
  expect(existsSync(made)).toBe(true);

  await send(page, "echo $((1 + 1))-so-far; sleep 600");
  await button(page, "Allow").click();
  await expect(transcript(page)).toContainText("2-so-far");
  await button(page, "Interrupt").click();
  await expect(transcript(page)).toContainText("Interrupted");
  await expect(page.locator(".bubble")).toHaveCount(3);

  await stop(demo, "SIGINT");
  await expect(page.getByText("This session has ended.")).toBeVisible();
  await audit(page, "demo-ended");
});
