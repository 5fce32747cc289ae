import { RelayService } from "../protocol/messages";
import type { Tokens } from "../protocol/tokens";
import { saveSetting, setting } from "./identity";
import { subscribe } from "./subscription";
import { installedWorker, installWorker } from "./worker";

/** Why this browser cannot have notifications, if it cannot. */
export function whyNoPush(): string | undefined {
  if (!isSecureContext) return "Notifications need a relay with an https address.";
  if (!("PushManager" in window))
    return "This browser has no push. On an iPhone, add Perch to the Home Screen and pair it there.";
  if (Notification.permission === "denied")
    return "Notifications are blocked for this site. Allow them in the browser's settings.";
  return undefined;
}

export const pushIsOn = async (): Promise<boolean> =>
  !whyNoPush() && Notification.permission === "granted" && (await setting("push")) === true;

export async function setPush(tokens: Tokens, on: boolean): Promise<void> {
  if (on) {
    // This comes first, because a browser asks only in answer to a tap.
    if ((await Notification.requestPermission()) !== "granted")
      throw new Error("The browser did not allow notifications.");
    const worker = await installWorker();
    if (!worker) throw new Error("This browser runs no service workers here, and notifications need one.");
    await subscribe(worker.pushManager, tokens);
  } else {
    await tokens.call(RelayService.method.setPush, {});
    await stopPushes();
  }
  await saveSetting("push", on);
}

/** On each visit: keeps the worker installed, and the subscription alive if there should be one. */
export async function keepWorking(tokens: Tokens): Promise<void> {
  const worker = await installWorker();
  if (worker && (await pushIsOn())) await subscribe(worker.pushManager, tokens);
}

export async function stopPushes(): Promise<void> {
  await (await (await installedWorker())?.pushManager?.getSubscription())?.unsubscribe();
  await closeNotifications();
}

/** Takes back one session's notifications, or all. */
export async function closeNotifications(session?: string): Promise<void> {
  for (const shown of (await (await installedWorker())?.getNotifications?.({ tag: session })) ?? []) shown.close();
}
