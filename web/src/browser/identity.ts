// This browser's sign-in. It is in IndexedDB so that the service worker can open notices with it.
import { credentialId } from "../protocol/access";
import { Account } from "../protocol/account";
import { Device } from "../protocol/device";
import { transact, under } from "./database";

const format = 1;

interface Stored {
  format: number;
  secret: string;
  accountKeys: Uint8Array[];
}

/** A candidate is saved before it signs in, so that neither a redirect nor a lost reply loses its secret. */
type Slot = "device" | "candidate";

/** Relays under different paths of one origin keep theirs apart. */
const keyOf = (root: URL, slot: Slot) => [slot, root.pathname];

export async function loadDevice(root: URL, slot: Slot = "device"): Promise<Device | undefined> {
  const stored = await transact<Stored | undefined>("readonly", (store) => store.get(keyOf(root, slot)));
  if (stored && stored.format > format) {
    throw new Error("This browser was signed in by a newer Perch. Ask the relay's operator to upgrade.");
  }
  return (
    stored &&
    new Device(
      stored.secret,
      stored.accountKeys.map((key) => new Account(key)),
    )
  );
}

export async function saveDevice(root: URL, { secret, accounts }: Device, slot: Slot = "device"): Promise<void> {
  const stored: Stored = { format, secret, accountKeys: accounts.map(({ bytes }) => bytes) };
  await transact("readwrite", (store) => store.put(stored, keyOf(root, slot)));
  if (slot === "device") await transact("readwrite", (store) => store.delete(keyOf(root, "candidate")));
}

export async function forgetDevice(root: URL, { secret }: Device): Promise<void> {
  for (const key of [keyOf(root, "device"), keyOf(root, "candidate"), under("outbox", credentialId(secret))]) {
    await transact("readwrite", (store) => store.delete(key));
  }
}
