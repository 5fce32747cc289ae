import { fromBinary } from "@bufbuild/protobuf";
import { loadDevice, setting } from "../browser/identity";
import { address, relay, root, sessionAddress } from "../browser/site";
import { subscribe } from "../browser/subscription";
import { Notification_Kind, NotificationSchema, PushMessageSchema } from "../protocol/messages";
import { Tokens } from "../protocol/tokens";

declare const self: ServiceWorkerGlobalScope;

const someNews = "A session has news.";
const bodies: Partial<Record<Notification_Kind, string>> = {
  [Notification_Kind.NEEDS_YOU]: "Needs your decision",
  [Notification_Kind.FINISHED]: "Finished",
};

/** Browsers end a subscription whose pushes show nothing, so one that cannot be opened still shows. */
export async function notify(data: PushMessageData | null): Promise<void> {
  const { title, ...options } = await open(data).catch(() => ({ title: "Perch", body: someNews }));
  await self.registration.showNotification(title, { ...options, icon: address("icon-192.png") });
}

async function open(data: PushMessageData | null) {
  const { sessionId, sealed } = fromBinary(PushMessageSchema, new Uint8Array(data?.arrayBuffer() ?? []));
  const access = (await loadDevice())?.access(sessionId);
  if (!access) throw new Error("no key to this session");
  const { kind, title } = fromBinary(NotificationSchema, access.readKey.open({ kind: "push" }, sealed));
  return { title: title || "Perch", body: bodies[kind] ?? someNews, tag: sessionId, renotify: true };
}

/** A browser may replace a subscription with no page open. If this fails, the next visit mends it. */
export async function resubscribe(): Promise<void> {
  const device = (await setting("push")) && (await loadDevice());
  if (device) await subscribe(self.registration.pushManager, new Tokens(relay, { secret: device.secret }));
}

/** Shows a session, or with none the list, in a window that is already open if there is one. */
export async function show(session: string): Promise<unknown> {
  const url = session ? sessionAddress(session) : root.href;
  const all = await self.clients.matchAll({ type: "window", includeUncontrolled: true });
  // A link's window is left alone: it may be on a projector, and it may not be able to answer.
  const own = all.filter(
    (client) => client.url.startsWith(root.href) && !client.url.includes("#") && client.frameType !== "nested",
  );
  // A window that was reloaded past the worker cannot be navigated. Focus comes last, since a tap allows only one.
  const chosen = own.find((client) => client.url === url) ?? (await own[0]?.navigate(url).catch(() => null));
  return chosen ? chosen.focus() : self.clients.openWindow(url);
}
