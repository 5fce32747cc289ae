import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "@playwright/test";
import { audit, button, card, expect, openDetails, pair, send, test, transcript } from "./rig/test";
import { printed, stop, type World } from "./rig/world";

function git({ project, folder }: World, ...args: string[]): string {
  const options = { cwd: project, env: { PATH: process.env.PATH, HOME: folder }, encoding: "utf8" } as const;
  return execFileSync("git", ["-c", "user.name=test", "-c", "user.email=test@example.com", ...args], options).trim();
}

async function beginWithRepository(world: World): Promise<void> {
  writeFileSync(join(world.project, "greeting.txt"), "Hello, world.\n");
  git(world, "init", "-qb", "main");
  git(world, "add", ".");
  git(world, "commit", "-qm", "Greet");
  await world.begin();
}

const region = (page: Page, name: string) => page.getByRole("region", { name, exact: true });
const daemonFlags = ["daemon", "--dir", ".", "--spawn", "worktree", "--name", "studio"];

async function stopSession(page: Page): Promise<void> {
  await button(page, "Stop").click();
  await button(page, "Stop session").click();
}

test("a machine starts a session, holds the next at capacity, and resumes after a restart", async ({ page, world }) => {
  await beginWithRepository(world);
  const boot = () => world.start("perch", ...daemonFlags, "--agent", "shell", "--max-sessions", "1");
  const daemon = boot();
  await pair(page, world);
  await expect(region(page, "Machines").getByRole("link")).toBeVisible();
  await world.perch("start", "--title", "Tidy the checkout page");
  await expect(region(page, "Machines")).toContainText("At capacity");
  await expect(region(page, "Running").getByRole("link")).toHaveCount(1);
  await audit(page, "home-machines");

  await region(page, "Machines").getByRole("link").click();
  await page.getByLabel("First prompt").fill("echo $((6 * 7))-answer");
  await page.getByLabel("Name for its branch").fill("--force");
  await button(page, "Start when there is room").click();
  await expect(page.getByRole("alert")).toContainText("cannot be a name");
  await page.getByLabel("Name for its branch").fill("answer");
  await button(page, "Start when there is room").click();
  await expect(region(page, "Current")).toContainText("Waiting for room");
  await audit(page, "machine");

  await stopSession(page);
  await expect(region(page, "Earlier")).toContainText("Tidy the checkout page");
  await expect(region(page, "Current")).toContainText("Running");
  // A first prompt that the kill forestalled would run after the resume, and ask.
  await expect.poll(() => world.sessions()).toContainEqual(expect.objectContaining({ status: "waiting" }));
  await stop(daemon, "SIGKILL");
  await expect(page.getByText("This machine is offline")).toBeVisible();
  boot();
  const crashed = region(page, "Earlier").getByRole("listitem").filter({ hasText: "perch-answer" });
  await expect(crashed).toContainText("went down without warning");
  await crashed.getByRole("button", { name: "Resume" }).click();
  await send(page, "echo $((7 * 7))-again");
  await expect(card(page)).toContainText("-again");
  await button(page, "Allow").click();
  await expect(transcript(page)).toContainText("49-again");
  await expect(page.locator(".bubble")).toHaveCount(2);
});

test("Claude Code, started from the browser, edits a worktree and not the checkout @heavy", async ({ page, world }) => {
  await beginWithRepository(world);
  const steps = [
    { calls: [{ name: "Read", input: { file_path: "greeting.txt" } }] },
    { calls: [{ name: "Edit", input: { file_path: "greeting.txt", old_string: "world", new_string: "heron" } }] },
    { text: "It greets the heron now." },
  ];
  const sandbox = world.start("sandbox", "Greet the heron", JSON.stringify(steps));
  const variables: string[] = JSON.parse(await printed(sandbox, /^\[.*\]$/m));
  const env = Object.fromEntries(variables.map((entry) => entry.split(/=(.*)/, 2)));
  const daemon = world.startWith(env, "perch", ...daemonFlags, "--agent", "claude");
  await pair(page, world);
  await region(page, "Machines").getByRole("link").click();
  await page.getByLabel("First prompt").fill("Greet the heron");
  await page.getByLabel("Name for its branch").fill("heron");
  await button(page, "Start session").click();

  await expect(card(page)).toContainText("heron");
  // The pickers move the card when they come, and a card that has just moved ignores a tap.
  await expect(page.getByLabel("Permission mode")).toBeAttached();
  await button(page, "Allow").click();
  await expect(transcript(page)).toContainText("It greets the heron now.");
  await openDetails(page);
  await button(page, "View changes").click();
  await expect(page.getByRole("dialog", { name: "Changes" })).toContainText("Hello, heron.");
  await page.keyboard.press("Escape");

  await stopSession(page);
  await expect(page.getByText("This session has ended.")).toBeVisible();
  const kept = await printed(daemon, /(?<=is kept at ).*(?=, on branch perch-heron)/);
  await expect(transcript(page)).toContainText(`kept at ${kept}`);
  await audit(page, "machine-stopped");
  expect(readFileSync(join(kept, "greeting.txt"), "utf8")).toBe("Hello, heron.\n");
  expect(git(world, "status", "--short", "--branch", "--ignored")).toBe("## main");
  expect(readFileSync(join(world.project, "greeting.txt"), "utf8")).toBe("Hello, world.\n");

  await button(page, "Resume").click();
  await send(page, "Are you there?");
  await expect(transcript(page)).toContainText("Nothing is scripted for that.");
  await expect(page.locator(".bubble")).toHaveCount(2);
  await expect(transcript(page)).not.toContainText("could not resume");
  await stop(daemon, "SIGTERM");
  await stop(sandbox);
});
