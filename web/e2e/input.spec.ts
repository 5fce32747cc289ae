import { audit, button, composer, expect, pair, send, test, transcript } from "./rig/test";

test("a link opens from the address bar or the paste box, whatever mail and chat did to it", async ({
  page,
  world,
}) => {
  const agent = await world.host();
  await agent.emit({ reply: { text: "Private words." } });
  const link = await agent.link("view");
  const wrapped = (gap: string) => [link.slice(0, 40), link.slice(40, 90), link.slice(90)].join(gap);
  for (const address of [`${wrapped(" ")}”.`, link.replace("#", "%23")]) {
    await page.goto("about:blank");
    await page.goto(address, { waitUntil: "commit" });
    await expect(page.getByText("Private words.")).toBeVisible();
  }
  await page.goto(world.origin);
  const paste = async (text: string) => {
    await page.getByLabel("Paste a link").fill(text);
    await button(page, "Open").click();
  };
  await paste(link.slice(0, -3));
  await expect(page.getByRole("alert")).toContainText("cut off or mistyped");
  await paste(`Watch “${wrapped("\n> ")}” when you can.`);
  await expect(page.getByText("Private words.")).toBeVisible();
  await expect(page).toHaveURL(link);
});

test("titles, names, prompts and replies in any script arrive exactly, and read in their own direction", async ({
  page,
  world,
}) => {
  const title = "תיקון העיגול בעגלת הקניות, ובדיקה של כל החשבוניות מהשנה שעברה!";
  const agent = await world.host("-title", title);
  await agent.do({ describe: { capabilities: ["CAPABILITY_STEER"] } });
  await page.goto(await agent.link("approve", "ليلى (2)"));
  const prompts = ["لماذا ينقص المجموع سنتًا؟", "می\u200cخواهم नमस्ते 👩🏽\u200d💻 日本語 cafe\u0301"];
  for (const text of prompts) await send(page, text);
  await expect.poll(() => agent.prompts).toEqual(prompts);
  await agent.emit({
    reply: { text: "الدالة `total()` تقطع الكسر.\n\n- أولاً: التقريب\n- ثانياً: الاختبار\n\nThen run the tests." },
  });
  await agent.askToRun("go test ./...");
  await button(page, "Allow").click();
  await expect(transcript(page)).toContainText("Allowed by ليلى (2)");
  await composer(page).fill("شكراً!");
  const directions = (selector: string) =>
    page.locator(selector).evaluateAll((all) => all.map((one) => getComputedStyle(one).direction));
  await expect.poll(() => directions("h1, .bubble, .verdict bdi, textarea")).toEqual(Array(5).fill("rtl"));
  await expect.poll(() => directions(".markdown > *, .markdown code")).toEqual(["rtl", "ltr", "rtl", "ltr"]);
  await audit(page, "right-to-left");
  await pair(page, world);
  await expect(page.locator(".summary strong")).toHaveText(title);
  await audit(page, "right-to-left-home");
});
