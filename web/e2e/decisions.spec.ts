import { options, patch } from "./rig/story";
import { audit, button, card, composer, expect, openAsOwner, saved, test, transcript } from "./rig/test";

test("a request from 5,000 events ago is on a newcomer's first screen", async ({ page, world }) => {
  const agent = await world.host();
  await agent.askToRun("make deploy");
  await agent.do({ fill: 5000 });
  await agent.relayed(5000);
  await page.goto(await agent.link());
  await expect(card(page)).toContainText("make deploy");
  await expect(button(page, "Allow")).toBeInViewport({ ratio: 1 });
  await expect(page.getByText("Line 5000 of")).toBeInViewport();
  await button(page, "Allow").click();
  await expect.poll(() => agent.decisions).toMatchObject([{ outcome: "OUTCOME_ALLOWED" }]);
  await expect(card(page)).toBeHidden();
});

test("an Allow tapped while the host is cut off says sending until the host confirms, and counts once", async ({
  page,
  world,
}) => {
  const agent = await world.host();
  await agent.askToRun("make deploy");
  await page.goto(await agent.link());
  await expect(card(page)).toBeVisible();
  world.hostWire.cut();
  await button(page, "Allow").click();
  await expect(card(page)).toContainText("Sending “Allow” when the host is back");
  await audit(page, "sending");
  await saved(page);
  await page.reload();
  await expect(card(page)).toContainText("Sending “Allow”");
  await expect(button(page, "Allow")).toBeHidden();
  expect(agent.decisions).toEqual([]);

  world.hostWire.mend();
  await expect(transcript(page)).toContainText("Allowed by Sam");
  await expect.poll(() => agent.decisions).not.toEqual([]);
  await agent.emit({ reply: { text: "Afterwards." } });
  await expect(transcript(page)).toContainText("Afterwards.");
  expect(agent.decisions).toMatchObject([{ outcome: "OUTCOME_ALLOWED" }]);
  await expect(page.getByRole("alert")).toBeHidden();
});

test("an owner allows for the session and denies with a reason, in any order", async ({ page, world }) => {
  const agent = await world.host();
  await agent.do({ describe: { capabilities: ["CAPABILITY_DENIAL_REASON"] } });
  await agent.askToRun("git push --force", { options });
  const call = { name: "Edit", kind: "KIND_EDIT", subject: "cart/total.go", diffs: [{ path: "cart/total.go", patch }] };
  await agent.do({ parent: "helper", request: { kind: "KIND_PERMISSION", call, options } });
  await openAsOwner(page, world, agent);
  await button(page, "Next request").click();
  await expect(card(page).locator(".added")).toHaveText(/math\.Round/);
  await audit(page, "edit-request");
  await button(page, "Allow for the session").click();
  await expect(card(page)).toContainText("git push --force");
  await button(page, "Give a reason").click();
  await page.keyboard.type("Not to main");
  await audit(page, "deny-reason");
  await page.keyboard.press("Enter");
  await expect
    .poll(() => agent.decisions)
    .toMatchObject([{ optionId: "always" }, { optionId: "no", message: "Not to main" }]);
  await expect(transcript(page)).toContainText("Allowed for the session by Phone");
});

test("five requests, two from a subagent, answered in reverse, each get their own decision", async ({
  page,
  world,
}) => {
  const agent = await world.host();
  const answers = ["Allow", "Deny", "Deny", "Allow", "Deny"];
  await agent.do({ startTurn: true });
  for (const i of answers.keys()) {
    const offered = options.map((option) => ({ ...option, id: `${option.label} ${i}` }));
    const call = { name: "Bash", kind: "KIND_COMMAND", subject: `step ${i}` };
    await agent.do({ parent: i % 2 ? "subagent" : "", request: { kind: "KIND_PERMISSION", call, options: offered } });
  }
  await page.goto(await agent.link());
  const reversed = [...answers.entries()].reverse();
  for (const [i, answer] of reversed) {
    if (i > 0) await expect(card(page)).toContainText(`1 of ${i + 1}`);
    if (i > 0) await button(page, "Previous request").click();
    await expect(card(page)).toContainText(i % 2 ? `Asked by a subagentstep ${i}` : `step ${i}`);
    await button(page, answer).click();
  }
  await expect
    .poll(() => agent.decisions.map(({ optionId }) => optionId))
    .toEqual(reversed.map(([i, answer]) => `${answer} ${i}`));
  await expect(page.locator(".decided")).toHaveText(
    answers.map((answer, i) => `${answer === "Allow" ? "Allowed" : "Denied"} by Samstep ${i}`),
  );
});

test("a plan, a question and a request of an unknown kind each give a card", async ({ page, world }) => {
  const agent = await world.host();
  await page.goto(await agent.link());
  await agent.do(
    { startTurn: true },
    {
      request: {
        kind: "KIND_PLAN",
        options,
        text: "## Fix the rounding\n\n1. Round in `total`\n2. Add a test for 19.99",
      },
    },
  );
  await expect(card(page).getByRole("listitem")).toHaveCount(2);
  await expect(button(page, "Allow for the session")).toBeHidden();
  await audit(page, "plan");
  await button(page, "Allow").click();

  const questions = [
    {
      header: "Rounding",
      text: "Which way?",
      choices: [{ label: "Half up", description: "As tills do" }, { label: "Half even" }],
    },
    { text: "Where?", multiple: true, choices: [{ label: "Cart" }, { label: "Invoices" }] },
  ];
  await agent.do({ request: { kind: "KIND_QUESTION", questions } });
  await page.getByLabel("Half even").check();
  await expect(button(page, "Answer")).toBeDisabled();
  await page.getByLabel("Cart").check();
  await page.getByLabel("Your own answer to: Where?").fill("Refunds");
  await audit(page, "question");
  await button(page, "Answer").click();

  await agent.do({ request: { kind: 99, text: "May I borrow the moon?" } });
  await expect(card(page)).toContainText("May I borrow the moon?");
  await expect(button(page, "Allow")).toBeHidden();
  await button(page, "Deny").click();
  await expect
    .poll(() => agent.decisions)
    .toMatchObject([
      { outcome: "OUTCOME_ALLOWED" },
      { selections: [{ values: ["Half even"] }, { values: ["Cart", "Refunds"] }] },
      { outcome: "OUTCOME_DENIED" },
    ]);
});

test("a card that has just appeared or moved cannot be hit, and Allow is far from Deny", async ({ page, world }) => {
  const agent = await world.host();
  await page.goto(await agent.link());
  await expect(transcript(page)).toBeVisible();
  await page.evaluate(() => {
    const observer = new MutationObserver(() => {
      const allow = document.querySelector<HTMLElement>(".choices .primary");
      if (!allow) return;
      observer.disconnect();
      allow.click();
    });
    observer.observe(document.body, { childList: true, subtree: true });
  });
  await agent.askToRun("rm -rf build");
  await expect(button(page, "Allow")).toBeEnabled();
  await button(page, "Allow").evaluate((allow: HTMLElement) => {
    document.querySelector<HTMLElement>(".composer")?.style.setProperty("padding-top", "40px");
    allow.click();
  });
  const [deny, allow] = await Promise.all([button(page, "Deny").boundingBox(), button(page, "Allow").boundingBox()]);
  expect((allow?.x ?? 0) - (deny?.x ?? 0) - (deny?.width ?? 0)).toBeGreaterThanOrEqual(48);
  await button(page, "Deny").click();
  await expect.poll(() => agent.decisions).toMatchObject([{ outcome: "OUTCOME_DENIED" }]);
});

test("invisible characters in a command are spelt out before approval", async ({ page, world }) => {
  const agent = await world.host();
  await agent.askToRun("echo \u202etxt.exe\u200b \x1b[2J\rrm\u00a0-rf \u{e0041}");
  await page.goto(await agent.link());
  await expect(card(page).locator("pre").first()).toHaveText(
    "echo U+202Etxt.exeU+200B U+001B[2JU+000DrmU+00A0-rf U+E0041",
  );
  await audit(page, "invisible");
  await button(page, "Allow").click();
  await expect.poll(() => agent.decisions).toMatchObject([{ outcome: "OUTCOME_ALLOWED" }]);
});

test("a command that goes on below blank lines says that there is more", async ({ page, world }) => {
  const agent = await world.host();
  await agent.askToRun(`echo ok${"\n".repeat(80)}touch hidden`);
  await page.goto(await agent.link());
  await expect(card(page).getByText("Scroll to read all of it")).toBeInViewport();
  await button(page, "Deny").click();
  await expect(card(page)).toBeHidden();
  await agent.askToRun("echo short");
  await expect(card(page)).toContainText("echo short");
  await expect(card(page)).not.toContainText("Scroll");
});

test("a shortened request says so, and must be shown whole before it is allowed", async ({ page, world }) => {
  const agent = await world.host();
  const padding = "# padding\n".repeat(20_000);
  await agent.askToRun(`${padding}echo the middle\n${padding}`);
  await page.goto(await agent.link());
  await expect(card(page)).toContainText("This is shortened.");
  await expect(card(page)).not.toContainText("echo the middle");
  await expect(page.locator(".arming")).toHaveCount(0);
  await expect(button(page, "Allow")).toBeDisabled();
  await button(page, "Show it whole").click();
  await expect(card(page)).toContainText("echo the middle");
  await expect(button(page, "Allow")).toBeInViewport({ ratio: 1 });
  await button(page, "Allow").click();
  await expect.poll(() => agent.decisions).toMatchObject([{ outcome: "OUTCOME_ALLOWED" }]);
});

test("a keyboard alone can prompt, search and decide", async ({ page, world }) => {
  const agent = await world.host();
  await page.goto(await agent.link());
  await expect(composer(page)).toBeVisible();
  const tabTo = async (name: string) => {
    const focused = () => page.evaluate(() => document.activeElement?.ariaLabel ?? document.activeElement?.textContent);
    for (let presses = 0; presses < 40 && (await focused()) !== name; presses++) await page.keyboard.press("Tab");
    expect(await focused()).toBe(name);
  };
  await tabTo("Message");
  await page.keyboard.type("deploy it");
  await page.keyboard.press("Control+Enter");
  await expect.poll(() => agent.prompts).toEqual(["deploy it"]);
  await agent.askToRun("make deploy");
  await expect(button(page, "Allow")).toBeEnabled();
  await tabTo("Allow");
  await page.keyboard.press("Enter");
  await expect.poll(() => agent.decisions).toMatchObject([{ outcome: "OUTCOME_ALLOWED" }]);
  await tabTo("Search");
  await page.keyboard.press("Enter");
  await page.keyboard.type("deploy it");
  await expect(page.getByText("1 of 1")).toBeVisible();
  await page.keyboard.press("Escape");
  await expect(button(page, "Search")).toBeVisible();
});
