import { createECDH, randomBytes } from "node:crypto";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { decrypt } from "http_ece";
import { listen } from "./rig/proxy";
import { button, card, expect, pair, test, transcript } from "./rig/test";

/** What these tests use of a service worker's globals. */
interface WorkerScope extends EventTarget {
  registration: ServiceWorkerRegistration;
  PushEvent: new (type: string, init: { data: Uint8Array }) => Event;
  NotificationEvent: new (type: string, init: { notification?: Notification }) => Event;
}

/** Runs in the page. Stands in for the browser's own subscribing, which would need its maker's servers. */
function injectSubscriptions({ service, keys }: { service: string; keys: Record<string, number[]> }): void {
  const current = () => {
    const saved = JSON.parse(localStorage.getItem("subscription") ?? "null");
    return (
      saved && {
        endpoint: saved.endpoint,
        options: { applicationServerKey: Uint8Array.from(saved.key).buffer },
        getKey: (name: string) => Uint8Array.from(keys[name] ?? []).buffer,
        unsubscribe: async () => localStorage.removeItem("subscription"),
      }
    );
  };
  PushManager.prototype.getSubscription = async () => current();
  PushManager.prototype.subscribe = async (options) => {
    const count = Number(localStorage.getItem("subscriptions")) + 1;
    const key = [...((options?.applicationServerKey ?? []) as Uint8Array)];
    localStorage.setItem("subscriptions", `${count}`);
    localStorage.setItem("subscription", JSON.stringify({ endpoint: `${service}/${count}`, key }));
    return current();
  };
}

test("a push is sealed, opens in the worker, leads to its session, and heals when its subscription dies", async ({
  page,
  context,
  world,
}) => {
  const keys = { version: "aes128gcm", privateKey: createECDH("prime256v1"), authSecret: randomBytes(16) } as const;
  const p256dh = keys.privateKey.generateKeys();
  const pushes: { path?: string; plain: Buffer }[] = [];
  // The first subscription is dead.
  const service = createServer(async (request, response) => {
    pushes.push({ path: request.url, plain: decrypt(await buffer(request), keys) });
    response.writeHead(request.url === "/1" ? 410 : 201).end();
  });
  const origin = `http://127.0.0.1:${await listen(service)}`;
  service.unref();
  await world.begin("--push-service", origin);
  await context.grantPermissions(["notifications"]);
  await context.addInitScript(injectSubscriptions, {
    service: origin,
    keys: { p256dh: [...p256dh], auth: [...keys.authSecret] },
  });
  await pair(page, world, world.secureOrigin);
  await page.getByRole("link", { name: "Devices and notifications" }).click();
  await button(page, "Turn notifications on").click();
  await expect(button(page, "Turn notifications off")).toBeVisible();

  await (await world.host()).askToRun("first");
  await expect.poll(() => pushes).toMatchObject([{ path: "/1" }]);
  const visit = () => Promise.all([page.waitForResponse("**/SetPush"), page.reload()]);
  await expect(async () => {
    await visit();
    await expect.poll(() => page.evaluate(() => localStorage.getItem("subscriptions")), { timeout: 2_000 }).toBe("2");
  }).toPass();
  // The browser has a new subscription, and after this the relay has it too.
  await visit();

  const watched = await world.host("-title", "Watched");
  await page.goto(`${world.secureOrigin}/s/${watched.session}`);
  await expect.poll(() => watched.ownerLooking).toBe(true);
  await watched.askToRun("seen at once");
  await expect(card(page)).toContainText("seen at once");
  const agent = await world.host("-title", "Secret title");
  await agent.askToRun("make deploy");
  await expect.poll(() => pushes.at(-1)?.plain.includes(agent.session)).toBe(true);
  expect(
    pushes.map(({ path }) => path),
    "nothing is pushed about a session that is being looked at",
  ).toEqual(["/1", "/2"]);
  const plain = pushes[1]?.plain ?? Buffer.alloc(0);
  expect(plain.includes("Secret title")).toBe(false);

  const [worker] = context.serviceWorkers();
  const shown = await worker?.evaluate(
    async (bytes) => {
      const scope = self as unknown as WorkerScope;
      const event = new scope.PushEvent("push", { data: Uint8Array.from(bytes) });
      await new Promise((waitUntil) => scope.dispatchEvent(Object.assign(event, { waitUntil })));
      return (await scope.registration.getNotifications()).map(({ title, body }) => [title, body]);
    },
    [...plain],
  );
  expect(shown).toEqual([["Secret title", "Needs your decision"]]);

  // A window that a link has opened is not taken over, even one on the same session.
  const projector = await context.newPage();
  const link = world.inBrowser(await agent.link("view"), world.secureOrigin);
  await projector.goto(link);
  await world.perch("approve", agent.session);
  await worker?.evaluate(async () => {
    const scope = self as unknown as WorkerScope;
    const [notification] = await scope.registration.getNotifications();
    const event = new scope.NotificationEvent("notificationclick", { notification });
    // Only a real tap may focus a window, so that part fails here.
    scope.dispatchEvent(Object.assign(event, { waitUntil: (work: Promise<unknown>) => work.catch(() => {}) }));
  });
  await expect(page).toHaveURL(`${world.secureOrigin}/s/${agent.session}`);
  await expect(transcript(page)).toContainText("Allowed by");
  await expect(card(page)).toBeHidden();
  expect(context.pages().map((open) => open.url())).toEqual([page.url(), link]);

  // The browser replaces the subscription while no page is open.
  await Promise.all([page.close(), projector.close()]);
  await worker?.evaluate(
    async ({ endpoint, keys }) => {
      const getKey = (name: "p256dh" | "auth") => Uint8Array.from(keys[name]).buffer;
      PushManager.prototype.subscribe = async () => ({ endpoint, getKey }) as PushSubscription;
      PushManager.prototype.getSubscription = async () => null;
      const work = await new Promise<unknown[]>((resolve) =>
        self.dispatchEvent(
          Object.assign(new Event("pushsubscriptionchange"), { waitUntil: (work: unknown) => resolve([work]) }),
        ),
      );
      await Promise.all(work);
    },
    { endpoint: `${origin}/3`, keys: { p256dh: [...p256dh], auth: [...keys.authSecret] } },
  );
  await (await world.host()).askToRun("later");
  await expect.poll(() => pushes.at(-1)?.path).toBe("/3");
});

test("the app can be installed, and starts with no network", async ({ page, context, world }) => {
  await world.begin();
  await pair(page, world, world.secureOrigin);
  await page.waitForFunction(() => navigator.serviceWorker.controller);
  const devtools = await context.newCDPSession(page);
  const { installabilityErrors } = await devtools.send("Page.getInstallabilityErrors");
  expect(installabilityErrors.filter(({ errorId }) => errorId !== "in-incognito")).toEqual([]);
  world.browserWire.cut();
  await page.reload();
  await expect(page.getByText("Cannot reach the relay")).toBeVisible();
  world.browserWire.mend();
  await expect(page.getByText("No sessions yet")).toBeVisible();

  await context.route("**/*", (route) => route.fulfill({ status: 502, body: "Bad gateway" }));
  await page.reload();
  await expect(page.getByText("The relay's address answered with HTTP 502.")).toBeVisible();
});

test("a worker that fails to install says so, and can be tried again", async ({ page, context, world }) => {
  await world.begin();
  await context.grantPermissions(["notifications"]);
  await context.route("**/s/-", (route) => route.abort());
  await pair(page, world, world.secureOrigin);
  await page.getByRole("link", { name: "Devices and notifications" }).click();
  await button(page, "Turn notifications on").click();
  await expect(page.getByRole("alert")).toContainText("The app's files did not all load.");
  await expect(button(page, "Turn notifications on")).toBeEnabled();
});
