// The ways in: a pairing link, an invite, and single sign-on, which ends in an invite.
import { loadDevice, saveDevice } from "../browser/identity";
import { remember } from "../browser/local";
import { address, relay, root } from "../browser/site";
import { credentialId, newSecret } from "../protocol/access";
import { Account } from "../protocol/account";
import { Device } from "../protocol/device";
import { RelayService } from "../protocol/messages";
import { Pairing } from "../protocol/pairing";

/** Set while this browser is away at the identity provider. */
export const signingOn = "signing-on";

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
  const saved = await loadDevice(root, "candidate");
  if (saved) return saved;
  const fresh = new Device(newSecret(), (await loadDevice(root))?.accounts ?? [Account.random()]);
  await saveDevice(root, fresh, "candidate");
  return fresh;
}

async function enter(device: Device): Promise<void> {
  await saveDevice(root, device);
  // A browser short of room may otherwise throw the keys away.
  void navigator.storage?.persist();
  location.replace(address("./"));
}

export async function pair(secret: string, deviceName: string): Promise<void> {
  const pairing = new Pairing(secret);
  const { secret: own } = await candidate();
  const request = { invite: pairing.invite, deviceId: credentialId(own), deviceName };
  const { keyring } = await relay.call(RelayService.method.login, request);
  await enter(new Device(own, pairing.open(keyring)));
}

export async function login(invite: string, deviceName: string, options?: { resetKey: true }): Promise<void> {
  let device = await candidate();
  if (options?.resetKey) {
    device = new Device(device.secret, [Account.random(), ...device.accounts]);
    await saveDevice(root, device, "candidate");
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
  if (lapsed) await saveDevice(root, lapsed, "candidate");
  const { secret } = await candidate();
  remember(signingOn, "yes");
  location.assign(address(`auth/start?device=${credentialId(secret)}&to=app`));
}
