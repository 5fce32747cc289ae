import { equalBytes } from "@noble/ciphers/utils.js";
import { RelayService } from "../protocol/messages";
import type { Tokens } from "../protocol/tokens";
import { recall, remember } from "./local";
import { address } from "./site";

declare const trustedTypes:
  | { createPolicy(name: string, rules: { createScriptURL(): string }): { createScriptURL(input: string): string } }
  | undefined;

let registered: Promise<ServiceWorkerRegistration> | undefined;

/** Installs the service worker. It is missing on a plain-HTTP origin. */
export function installWorker(): Promise<ServiceWorkerRegistration> | undefined {
  if (!("serviceWorker" in navigator) || registered) return registered;
  const createScriptURL = () => address("sw.js");
  const policy =
    typeof trustedTypes === "undefined" ? undefined : trustedTypes.createPolicy("perch-worker", { createScriptURL });
  registered = navigator.serviceWorker
    .register(policy?.createScriptURL("") ?? createScriptURL())
    .then(() => navigator.serviceWorker.ready);
  return registered;
}

/** Why this browser cannot have notifications, if it cannot. */
export function whyNoPush(): string | undefined {
  if (!isSecureContext) return "Notifications need a relay with an https address.";
  if (!("PushManager" in window))
    return "This browser has no push. On an iPhone, add Perch to the Home Screen and pair it there.";
  if (Notification.permission === "denied")
    return "Notifications are blocked for this site. Allow them in the browser's settings.";
  return undefined;
}

export const pushIsOn = (): boolean => recall("push") !== "" && !whyNoPush() && Notification.permission === "granted";

export async function setPush(tokens: Tokens, on: boolean): Promise<void> {
  if (on) {
    if ((await Notification.requestPermission()) !== "granted")
      throw new Error("The browser did not allow notifications.");
    await subscribe(tokens);
  } else {
    await tokens.call(RelayService.method.setPush, {});
    await (await (await installWorker())?.pushManager.getSubscription())?.unsubscribe();
  }
  remember("push", on ? "on" : "");
}

/** Gives the relay a working subscription. Each visit does, since either side may have lost the last. */
export async function subscribe(tokens: Tokens): Promise<void> {
  const manager = (await installWorker())?.pushManager;
  if (!manager) return;
  const { pushKey } = await tokens.relay.call(RelayService.method.describeRelay, {});
  const bytes = (buffer: ArrayBuffer | null) => new Uint8Array(buffer ?? []);
  const isLive = async (subscription: PushSubscription) => {
    const keys = { p256dh: bytes(subscription.getKey("p256dh")), auth: bytes(subscription.getKey("auth")) };
    const { dead } = await tokens.call(RelayService.method.setPush, {
      subscription: { endpoint: subscription.endpoint, ...keys },
    });
    return !dead;
  };
  const existing = await manager.getSubscription();
  if (existing && equalBytes(bytes(existing.options.applicationServerKey), pushKey) && (await isLive(existing))) return;
  await existing?.unsubscribe();
  if (!(await isLive(await manager.subscribe({ userVisibleOnly: true, applicationServerKey: pushKey.slice() })))) {
    throw new Error("The browser's push service refuses its own subscription. Try again later.");
  }
}
