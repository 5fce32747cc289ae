import type { Page } from "@playwright/test";
import { capable, findTheBug, makeRepository, options, picture, tool } from "./rig/story";
import { audit, button, expect, openAsOwner, openDetails, send, socketsOnly, test, transcript } from "./rig/test";

test("a session shows its work, its context and its changes", async ({ page, world }) => {
  makeRepository(world);
  const agent = await world.host("-title", "Fix the missing cent");
  await agent.do(...capable);
  await openAsOwner(page, world, agent);
  await send(page, "Checkout is a cent short on some orders. Can you fix it?");
  await expect.poll(() => agent.prompts).toHaveLength(1);
  await findTheBug(agent);
  await agent.askToRun("go test ./cart/...", { options });
  await expect(transcript(page).locator(".removed")).toHaveText(/return int\(sum \* 100\)/);
  await expect(transcript(page)).not.toContainText("smells of truncation");
  await expect(button(page, "Allow")).toBeEnabled();
  await audit(page, "session");
  await button(page, "Thought").click();
  await expect(transcript(page)).toContainText("smells of truncation");

  await openDetails(page);
  for (const fact of ["46K of 200K (23%)", "$0.42", "Add discount codes to the cart"])
    await expect(page.locator(".details")).toContainText(fact);
  await audit(page, "details");
  await button(page, "View changes").click();
  const changes = page.getByRole("dialog", { name: "Changes" });
  await expect(changes).toContainText("1 file changed");
  await expect(changes.locator(".added")).toHaveText(/math\.Round/);
  await audit(page, "changes");
});

test("every kind of item is drawn", async ({ page, world }) => {
  const agent = await world.host();
  await page.goto(await agent.link());
  const feed = transcript(page);
  await expect(feed).toBeVisible();
  const text =
    '## Summary\n\nSee [the docs](https://example.com/docs) &amp; a < b.\n\n- [x] one\n- two\n\n```go\n// Round it.\nreturn int(math.Round(sum * 100)) + len("cents")\n```\n\n| Price | Cents |\n|---|--:|\n| 19.99 | 1999 |\n\n> A quote.';
  await agent.do({ startTurn: true }, { draft: { itemId: "a", kind: "KIND_REPLY", text: text.slice(0, 20) } });
  await expect(feed.locator(".streaming")).toContainText("See");
  const todos = ["DONE", "ACTIVE", "PENDING"].map((status) => ({
    text: `The ${status.toLowerCase()} task`,
    status: `STATUS_${status}`,
  }));
  await agent.emit({ reply: { itemId: "a", text } }, ...tool("TodoWrite", "TODO", "", { output: "ok" }, { todos }));
  await expect(feed.locator(".syntax-keyword").first()).toHaveText("return");
  await expect(feed.getByRole("heading", { name: "Summary" })).toHaveCount(1);
  await expect(feed).toContainText("See the docs & a < b.");
  await expect(feed.getByRole("cell", { name: "1999" })).toBeVisible();
  await expect(feed.locator(".todos .active")).toContainText("The active task");
  await audit(page, "markdown");

  const output = Array.from({ length: 30 }, (_, i) => `\x1b[32mok\x1b[0m  shop/part${i + 1}`).join("\n");
  await agent.emit(
    ...tool("Bash", "COMMAND", "go test ./...", { output, isError: true }),
    { toolCall: { id: "task", name: "Task", kind: "KIND_SUBAGENT", subject: "Find other callers" } },
    { parentId: "task", prompt: { text: "Look for callers" } },
    ...tool(
      "Read",
      "READ",
      "/srv/shop/internal/billing/invoices/monthly/statement.go",
      { output: "package monthly" },
      {},
      "task",
    ),
  );
  await expect(feed.locator(".steps")).toContainText("Look for callers");
  await expect(feed.locator(".bubble")).toHaveCount(0);
  await expect(feed.getByText("ok shop/part30")).toBeVisible();
  await audit(page, "tools");
  await agent.emit(
    ...tool("Screenshot", "UNSPECIFIED", "", {
      attachments: [{ name: "shot.png", mediaType: "image/png", data: picture.toString("base64") }],
    }),
    { parentId: "unknown", reply: { text: "From a subagent with no call." } },
    { retry: { attempt: 2, maxAttempts: 5, error: "The model is overloaded." } },
    { divider: { kind: "KIND_COMPACTED" } },
    { notice: { level: "LEVEL_INFO", text: "A hook ran." } },
    { divider: { kind: "KIND_CLEARED" } },
  );
  await agent.do({ endTurn: { reason: "REASON_ERROR", message: "Out of credit." } });
  for (const words of ["Retry 2 of 5", "Conversation compacted", "Conversation cleared", "Out of credit."])
    await expect(feed).toContainText(words);
  await expect(feed.getByAltText("shot.png")).toHaveJSProperty("naturalWidth", 192);
  await expect(feed.getByText("Out of credit.")).toBeInViewport();
  await audit(page, "notices");
  await expect(feed).not.toContainText("shop/part7");
  await button(page, "Show all 30 lines").click();
  await expect(feed).toContainText("shop/part7");
});

test("an agent's markup stays text", async ({ page, world }) => {
  const agent = await world.host("-title", "<b>title</b>");
  const markup = '<img src="/leak" onerror="document.title=1"><script>document.title=1</script>';
  const svg = Buffer.from('<svg xmlns="http://www.w3.org/2000/svg"/>').toString("base64");
  await agent.emit(
    {
      reply: {
        text: `${markup}\n\ninline ${markup} [a](javascript:alert(1)) [b](java&#115;cript:x) ![secret](${world.origin}/leak?k=1) <javascript:x>`,
      },
    },
    { prompt: { text: markup, attachments: [{ name: "x.svg", mediaType: "image/svg+xml", data: svg }] } },
    { notice: { text: markup } },
    ...tool(markup, "COMMAND", markup, { output: markup }),
  );
  const asked: string[] = [];
  page.on("request", (request) => asked.push(request.url()));
  const response = await page.goto(await agent.link());
  await expect(transcript(page).locator(".output")).toHaveText(markup);
  await expect(transcript(page).locator(".markdown p").first()).toHaveText(markup);
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("<b>title</b>");
  await expect(transcript(page).locator("img, script, b")).toHaveCount(0);
  await expect(transcript(page).getByRole("link")).toHaveText(["Image: secret", "x.svg"]);
  expect(asked.filter((url) => url.includes("/leak"))).toEqual([]);
  expect(response?.headers()["content-security-policy"]).toContain("default-src 'none'; script-src 'self'");
});

test("a shortened item opens whole", async ({ page, world }) => {
  const agent = await world.host();
  const padding = "界 padding\n".repeat(30_000);
  await agent.emit(...tool("Bash", "COMMAND", "cat big", { output: `${padding}the middle\n${padding}` }));
  await page.goto(await agent.link("prompt"));
  await button(page, "Show it whole").click();
  await expect(transcript(page)).toContainText("the middle");
  expect((await page.locator(".output").textContent()) === `${padding}the middle\n${padding}`.trimEnd()).toBe(true);
});

/** The first row in sight, and how far it is from the top. */
const place = (page: Page) =>
  transcript(page).evaluate((feed) => {
    const rows = [...feed.querySelectorAll<HTMLElement>(".row")];
    const row = rows.find(({ offsetTop }) => offsetTop >= feed.scrollTop);
    return { text: row?.textContent ?? "", offset: Math.round((row?.offsetTop ?? 0) - feed.scrollTop) };
  });

test("older pages load on scroll, the reader's place holds, and the page stays small", async ({ page, world }) => {
  const agent = await world.host();
  await agent.do({ fill: 900 });
  await agent.relayed(900);
  await socketsOnly(page);
  await page.goto(await agent.link("view"));
  await expect(page.getByText("Line 900 of")).toBeInViewport();
  expect(world.browserWire.received).toBeLessThan(150_000);

  // At each step, the row at the top must still be there once the window has slid or a page has come.
  const climb = await transcript(page).evaluate(async (feed) => {
    const frame = () => new Promise(requestAnimationFrame);
    let [mostRows, worstJump] = [0, 0];
    while (feed.querySelector(".row")?.textContent !== "Line 1 of the filler." || feed.scrollTop > 0) {
      feed.scrollTop -= 1500;
      const row = [...feed.querySelectorAll<HTMLElement>(".row")].find(({ offsetTop }) => offsetTop >= feed.scrollTop);
      const top = row?.getBoundingClientRect().top ?? 0;
      for (let i = 0; i < 3; i++) await frame();
      worstJump = Math.max(worstJump, Math.abs((row?.getBoundingClientRect().top ?? 0) - top));
      mostRows = Math.max(mostRows, feed.querySelectorAll(".row").length);
    }
    return { mostRows, worstJump };
  });
  expect(climb.mostRows).toBeLessThanOrEqual(150);
  expect(climb.worstJump).toBeLessThanOrEqual(1);

  await transcript(page).evaluate((feed) => feed.scrollBy(0, 1200));
  const before = await place(page);
  await agent.do({ fill: 300 }, { startTurn: true });
  await expect(page.getByRole("banner")).toContainText("Working");
  expect(await place(page)).toEqual(before);
  world.browserWire.cut();
  await expect(page.locator(".banner")).toBeVisible();
  expect(await place(page), "under a banner").toEqual(before);
  world.browserWire.mend();
  await expect(page.locator(".banner")).toHaveCount(0);
  expect(await place(page)).toEqual(before);
  await button(page, "Latest").click();
  await expect(page.getByText("Line 1200 of")).toBeInViewport();
  await agent.do({ fill: 1 });
  await expect(page.getByText("Line 1201 of")).toBeInViewport();
});

test("search finds text in history that was not loaded, in folded output and in a subagent", async ({
  page,
  world,
}) => {
  const agent = await world.host();
  await agent.emit(
    { toolCall: { id: "task", name: "Task", kind: "KIND_SUBAGENT" } },
    ...tool("Read", "READ", "notes.txt", { output: `${"hay\n".repeat(80)}the first Needle (x)` }, {}, "task"),
    { toolResult: { callId: "task" } },
  );
  await agent.do({ fill: 700 }, { emit: { reply: { text: "A second needle (x)." } } }, { fill: 700 });
  await agent.relayed(1400);
  await page.goto(await agent.link("view"));
  await button(page, "Search").click();
  await page.getByRole("searchbox").fill(" NEEDLE (x) ");
  await expect(page.getByText("1 of 2", { exact: true })).toBeVisible();
  await expect(page.getByText("A second needle")).toBeInViewport();
  await audit(page, "search");
  await button(page, "Earlier match").click();
  await expect(page.locator(".found")).toContainText("the first Needle");
  const matchInSight = () => {
    const [range] = CSS.highlights.get("match") ?? [];
    const { top } = (range as Range).getBoundingClientRect();
    return top > 56 && top < innerHeight - 100;
  };
  await expect.poll(() => page.evaluate(matchInSight)).toBe(true);
  await page.getByRole("searchbox").fill("nowhere");
  await expect(page.getByText("No matches")).toBeVisible();
});
