// The service worker opens pushes, and lets the installed app start with no network.
import { fromBinary } from "@bufbuild/protobuf";
import { loadDevice } from "../browser/identity";
import { Notification_Kind, NotificationSchema, PushMessageSchema } from "../protocol/messages";

declare const self: ServiceWorkerGlobalScope;
/** The built files, from the build. */
declare const ASSETS: string[];

const root = new URL(self.registration.scope);
const address = (path: string) => new URL(path, root).href;
/** One page for each depth, since a page finds its files by relative URLs. */
const pages = { top: address("./"), session: address("s/-") };
const kept = [pages.top, pages.session, ...["icon.svg", ...ASSETS].map(address)];
const openCache = () => caches.open(`perch:${root.pathname}`);

self.addEventListener("install", (event) => {
  event.waitUntil(
    openCache()
      .then((cache) => cache.addAll(kept))
      .then(() => self.skipWaiting()),
  );
});

self.addEventListener("activate", (event) => event.waitUntil(takeOver()));

async function takeOver(): Promise<void> {
  const cache = await openCache();
  for (const request of await cache.keys()) if (!kept.includes(request.url)) await cache.delete(request);
  await self.clients.claim();
}

// Only the app's own files are kept. Nothing of a session passes through here.
self.addEventListener("fetch", (event) => {
  const { request } = event;
  const url = request.url.split("#")[0] ?? "";
  const isPage = url === address("devices") ? pages.top : url.startsWith(address("s/")) ? pages.session : undefined;
  const copy = isPage ?? (kept.includes(url) ? url : undefined);
  if (!copy || request.method !== "GET") return;
  event.respondWith(
    fetch(request).catch(async () => (await (await openCache()).match(copy, { ignoreVary: true })) ?? Response.error()),
  );
});

self.addEventListener("push", (event) => event.waitUntil(notify(event.data)));

/** Browsers end a subscription whose pushes show nothing, so one that cannot be opened still shows. */
async function notify(data: PushMessageData | null): Promise<void> {
  const { title, ...options } = await open(data).catch(() => ({ title: "Perch", body: "A session has news." }));
  await self.registration.showNotification(title, { ...options, icon: address("icon-192.png") });
}

async function open(data: PushMessageData | null) {
  const { sessionId, sealed } = fromBinary(PushMessageSchema, new Uint8Array(data?.arrayBuffer() ?? []));
  const access = (await loadDevice(root))?.access(sessionId);
  if (!access) throw new Error("no key to this session");
  const { kind, title } = fromBinary(NotificationSchema, access.readKey.open({ kind: "push" }, sealed));
  const body = kind === Notification_Kind.NEEDS_YOU ? "Needs your decision" : "Finished";
  return { title: title || "Perch", body, tag: sessionId, renotify: true };
}

self.addEventListener("notificationclick", (event) => {
  const { tag } = event.notification;
  event.notification.close();
  event.waitUntil(show(tag ? address(`s/${tag}`) : pages.top));
});

/** Uses a window that is already open, if there is one. */
async function show(url: string): Promise<unknown> {
  const windows = (await self.clients.matchAll({ type: "window" })).filter(({ frameType }) => frameType !== "nested");
  const there = windows.find((client) => client.url.split("#")[0] === url);
  const chosen = there ?? windows[0];
  if (!chosen) return self.clients.openWindow(url);
  return Promise.all([chosen.focus(), there ?? chosen.navigate(url)]);
}
