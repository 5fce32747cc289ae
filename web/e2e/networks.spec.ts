import { once } from "node:events";
import { createServer, request } from "node:http";
import { listen } from "./rig/proxy";
import { button, card, expect, pair, test, transcript } from "./rig/test";

/** A proxy that refuses upgrades and, if it holds, passes a response on only once that has ended. */
async function strictProxy(target: number, holds: boolean) {
  const server = createServer((from, to) => {
    const { method, url: path, headers } = from;
    const upstream = request({ host: "127.0.0.1", port: target, method, path, headers }, (response) => {
      const chunks: Buffer[] = [];
      const begin = () => to.writeHead(response.statusCode ?? 502, response.headers);
      response.on("error", () => to.destroy());
      if (!holds) response.pipe(begin());
      else response.on("data", (chunk) => chunks.push(chunk)).on("end", () => begin().end(Buffer.concat(chunks)));
    });
    from.pipe(upstream.on("error", () => to.destroy()));
    to.on("close", () => upstream.destroy());
  });
  server.on("upgrade", (_, socket) => socket.on("error", () => {}).end("HTTP/1.1 403 Forbidden\r\n\r\n"));
  const port = await listen(server);
  const close = async () => {
    server.close().closeAllConnections();
    await once(server, "close");
  };
  return { origin: `http://perch.test:${port}`, close };
}

for (const holds of [false, true]) {
  const name = holds ? "refuses upgrades and holds responses" : "refuses upgrades";
  test(`behind a proxy that ${name}, the page shows events and approves @heavy`, async ({ page, world }) => {
    const agent = await world.host();
    const proxy = await strictProxy(world.browserWire.port, holds);
    let polls = 0;
    page.on("request", (asked) => {
      if (asked.url().includes("?poll=")) polls++;
    });
    await agent.emit({ reply: { text: "Before the page." } });
    await page.goto(world.inBrowser(await agent.link(), proxy.origin));
    await expect(transcript(page)).toContainText("Before the page.");

    await agent.askToRun("make deploy");
    await expect(card(page)).toContainText("make deploy");
    await button(page, "Allow").click();
    await expect.poll(() => agent.decisions.length).toBe(1);

    await world.killRelay();
    await agent.emit({ reply: { text: "While it was down." } });
    await world.startRelay();
    await expect(transcript(page)).toContainText("While it was down.");
    await expect(page.getByText("Before the page.")).toHaveCount(1);
    // Polls may also race a stream on a busy machine, so only their need is certain.
    if (holds) expect(polls).toBeGreaterThan(1);

    await world.perch("unshare", agent.session);
    await expect(page.getByText(/revoked/i).first()).toBeVisible();
    await page.close();
    await proxy.close();
  });
}

test("under a path, pairing, links and the installed app stay inside it @heavy", async ({ page, context, world }) => {
  const base = `${world.secureOrigin}/tools/perch/`;
  await world.begin("--public-url", base);
  const agent = await world.host();
  await agent.emit({ reply: { text: "Under a path." } });
  const addresses: string[] = [];
  context.on("request", (asked) => addresses.push(asked.url()));
  page.on("websocket", (socket) => addresses.push(socket.url().replace(/^ws/, "http")));

  await pair(page, world, world.secureOrigin);
  await page.locator(`a[href*="${agent.session}"]`).click();
  await expect(transcript(page)).toContainText("Under a path.");
  await page.reload();
  await expect(transcript(page)).toContainText("Under a path.");
  addresses.push(
    ...(await page.evaluate(async () => {
      const manifestUrl = document.querySelector<HTMLLinkElement>("link[rel=manifest]")?.href ?? "";
      const { start_url, scope, icons } = await (await fetch(manifestUrl)).json();
      const named = [start_url, scope, icons[0].src].map((path) => new URL(path, manifestUrl).href);
      return [...named, (await navigator.serviceWorker.ready).scope, location.href];
    })),
  );

  const link = await world.perch("share", agent.session);
  await page.goto("about:blank");
  await page.goto(link);
  await expect(transcript(page)).toContainText("Under a path.");
  expect(addresses).toContain(`${base}ws/watch`);
  expect([link, ...addresses].filter((address) => !address.startsWith(base))).toEqual([]);
});
