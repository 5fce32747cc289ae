// The ways in (a pairing link, an invite, and single sign-on, which ends in an invite) and the way out.
import { equalBytes } from "@noble/ciphers/utils.js";
import { forgetDevice, loadDevice, saveDevice, saveSetting, setting } from "../browser/identity";
import { stopPushes } from "../browser/push";
import { address, relay } from "../browser/site";
import { credentialId, newSecret } from "../protocol/access";
import { Account } from "../protocol/account";
import { Device } from "../protocol/device";
import { RelayService } from "../protocol/messages";
import { Pairing } from "../protocol/pairing";
import { Tokens } from "../protocol/tokens";

/** After this long, a login link is no longer taken for the end of a sign-on that this browser began. */
const signOnMs = 10 * 60_000;

/** Such as "Safari on iPhone". */
export function browserName(): string {
  const first = (names: Record<string, RegExp>) =>
    Object.keys(names).find((name) => names[name]?.test(navigator.userAgent));
  const browser = first({ Edge: /Edg/, Firefox: /Firefox|FxiOS/, Chrome: /Chrome|CriOS/, Safari: /Safari/ });
  const system = first({
    iPhone: /iPhone/,
    iPad: /iPad/,
    Android: /Android/,
    Mac: /Mac/,
    Windows: /Windows/,
    Linux: /Linux/,
  });
  return [browser ?? "Browser", system].filter(Boolean).join(" on ");
}

/** Who is about to sign in: a new secret, with this browser's keys or a key that becomes the user's if they have none. */
async function candidate(): Promise<Device> {
  const saved = await loadDevice("candidate");
  if (saved) return saved;
  const fresh = new Device(newSecret(), (await loadDevice())?.accounts ?? [Account.random()]);
  await saveDevice(fresh, "candidate");
  return fresh;
}

/** A sign-in that stayed listed would pass for a device that has the account key. */
async function retire(device: Device): Promise<void> {
  await forgetDevice(device);
  const { secret } = device;
  await new Tokens(relay, { secret }).call(RelayService.method.revokeDevice, { deviceId: credentialId(secret) });
}

async function enter(device: Device): Promise<void> {
  const replaced = await loadDevice();
  await saveDevice(device);
  if (replaced && replaced.secret !== device.secret) await retire(replaced).catch(console.warn);
  // A browser short of room may otherwise throw the keys away.
  void navigator.storage?.persist();
  location.replace(address("./"));
}

export async function pair(secret: string, deviceName: string): Promise<void> {
  const pairing = new Pairing(secret);
  const { secret: own } = await candidate();
  const request = { invite: pairing.invite, deviceId: credentialId(own), deviceName };
  const { keyring } = await relay.call(RelayService.method.login, request);
  const brought = pairing.open(keyring);
  // This browser may be the last to hold the keys to some earlier sessions.
  const earlier = (await loadDevice())?.accounts.filter(
    ({ bytes }) => !brought.some((key) => equalBytes(key.bytes, bytes)),
  );
  await enter(new Device(own, [...brought, ...(earlier ?? [])]));
}

export async function login(invite: string, deviceName: string, options?: { resetKey: true }): Promise<void> {
  let device = await candidate();
  if (options?.resetKey) {
    device = new Device(device.secret, [Account.random(), ...device.accounts]);
    await saveDevice(device, "candidate");
  }
  const keyFingerprint = device.accounts[0]?.fingerprint();
  await relay.call(RelayService.method.login, {
    invite,
    deviceId: credentialId(device.secret),
    deviceName,
    keyFingerprint,
    ...options,
  });
  await enter(device);
}

/** Goes to the identity provider. A device whose sign-on has only lapsed goes as itself. */
export async function signOn(lapsed?: Device): Promise<void> {
  if (lapsed) await saveDevice(lapsed, "candidate");
  const { secret } = await candidate();
  await saveSetting("signOnBegan", Date.now());
  location.assign(address(`auth/start?device=${credentialId(secret)}&to=app`));
}

/** Reports, once, that this browser has just come back from the identity provider. */
export async function isBackFromSignOn(): Promise<boolean> {
  const began = (await setting("signOnBegan")) ?? 0;
  await saveSetting("signOnBegan", 0);
  return Math.abs(Date.now() - began) < signOnMs;
}

/** Leaves nothing of a sign-in in this browser. */
export async function forget(device: Device): Promise<void> {
  if (await forgetDevice(device)) await stopPushes().catch(console.warn);
  location.replace(address("./"));
}
