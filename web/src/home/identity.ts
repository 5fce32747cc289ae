// This browser's sign-in. It is in IndexedDB so that the service worker can open notices with it.
import { transact, under } from "../browser/database";
import { credentialId } from "../protocol/access";
import { Account } from "../protocol/account";
import { Device } from "../protocol/device";

const format = 1;

interface Stored {
  format: number;
  secret: string;
  accountKeys: Uint8Array[];
}

/** Relays under different paths of one origin keep theirs apart. */
const keyOf = (root: URL) => ["device", root.pathname];

export async function loadDevice(root: URL): Promise<Device | undefined> {
  const stored = await transact<Stored | undefined>("readonly", (store) => store.get(keyOf(root)));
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

export async function saveDevice(root: URL, { secret, accounts }: Device): Promise<void> {
  const stored: Stored = { format, secret, accountKeys: accounts.map(({ bytes }) => bytes) };
  await transact("readwrite", (store) => store.put(stored, keyOf(root)));
}

export async function forgetDevice(root: URL, { secret }: Device): Promise<void> {
  await transact("readwrite", (store) => store.delete(keyOf(root)));
  await transact("readwrite", (store) => store.delete(under("outbox", credentialId(secret))));
}
