import { rmSync } from "node:fs";
import { audit, button, composer, expect, openAsOwner, pair, send, test } from "./rig/test";

test("data from a newer Perch is refused and kept, and a link still works without it", async ({ page, world }) => {
  const agent = await world.host();
  await openAsOwner(page, world, agent);
  await composer(page).fill("private words");
  const records = () =>
    page.evaluate(async () => {
      const request = indexedDB.open("perch:/", 2);
      await new Promise((onsuccess) => Object.assign(request, { onsuccess }));
      const all = request.result.transaction("records").objectStore("records").getAll();
      await new Promise((onsuccess) => Object.assign(all, { onsuccess }));
      request.result.close();
      return JSON.stringify([all.result, localStorage], (_, value) =>
        value instanceof Uint8Array ? String.fromCharCode(...value) : value,
      );
    });
  const before = await records();
  expect(before).toContain("accountKeys");
  expect(before).not.toContain("private words");
  await page.reload();
  await expect(page.getByText("A newer Perch saved this browser's data, which is left as it is.")).toBeVisible();
  await audit(page, "newer-data");

  await page.goto(await agent.link());
  await expect(page.getByText("What you write is not saved")).toContainText("A newer Perch");
  await send(page, "all the same");
  await expect.poll(() => agent.prompts).toEqual(["all the same"]);
  await audit(page, "not-saved");
  expect(await records()).toBe(before);
});

test("pairing again keeps the keys that only this browser has, and a revoked browser can remove them @heavy", async ({
  page,
  world,
}) => {
  const agent = await world.host("-title", "Under the first key");
  await agent.exit();
  await pair(page, world);
  // The computer loses its keys, and starts again with a new one.
  rmSync(world.home, { recursive: true });
  await world.perch("login", "--reset-key", await world.invite());
  await expect(page.getByText("This browser is signed out")).toBeVisible();
  await pair(page, world);
  await expect(page.getByRole("link", { name: "Under the first key" })).toBeVisible();

  rmSync(world.home, { recursive: true });
  await world.perch("login", "--reset-key", await world.invite());
  await button(page, "Remove my keys from this browser").click();
  await button(page, "Remove them").click();
  await expect(page.getByText("Follow your coding agents")).toBeVisible();
});
