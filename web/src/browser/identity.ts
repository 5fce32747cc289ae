// This browser's sign-in, and the settings that go with it.
import { credentialId } from "../protocol/access";
import { Account } from "../protocol/account";
import { Device } from "../protocol/device";
import { erase, read, under, write } from "./database";

interface Stored {
  secret: string;
  accountKeys: Uint8Array[];
}

/** A candidate is saved before it signs in, so that neither a redirect nor a lost reply loses its secret. */
type Slot = "device" | "candidate";

export async function loadDevice(slot: Slot = "device"): Promise<Device | undefined> {
  const stored = await read<Stored>(["identity", slot]);
  return (
    stored &&
    new Device(
      stored.secret,
      stored.accountKeys.map((key) => new Account(key)),
    )
  );
}

export async function saveDevice({ secret, accounts }: Device, slot: Slot = "device"): Promise<void> {
  await write(["identity", slot], { secret, accountKeys: accounts.map(({ bytes }) => bytes) } satisfies Stored);
  if (slot === "device") await erase(["identity", "candidate"]);
}

/** Reports whether it was this browser's sign-in: another tab may have signed in since, and that one is kept. */
export async function forgetDevice({ secret }: Device): Promise<boolean> {
  await erase(under("sender", credentialId(secret)));
  const isCurrent = ((await loadDevice())?.secret ?? secret) === secret;
  if (isCurrent) await erase(under("identity"));
  return isCurrent;
}

interface Settings {
  push: boolean;
  /** When this browser left for the identity provider, in Unix milliseconds. */
  signOnBegan: number;
}

export const setting = <Name extends keyof Settings>(name: Name) => read<Settings[Name]>(["identity", name]);

export const saveSetting = <Name extends keyof Settings>(name: Name, value: Settings[Name]) =>
  write(["identity", name], value);
