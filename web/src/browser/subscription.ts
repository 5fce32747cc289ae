import { equalBytes } from "@noble/ciphers/utils.js";
import { RelayService } from "../protocol/messages";
import type { Tokens } from "../protocol/tokens";

/** Gives the relay a working subscription. Either side may have lost the last one. */
export async function subscribe(manager: PushManager, tokens: Tokens): Promise<void> {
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
