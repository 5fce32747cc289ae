// All that the app stores is in one IndexedDB database, which the service worker can read too.
// test/storage-v1.json has a record of each kind.
import { root } from "./site";

/** The format of every record. A browser will not open a database as an older version than it has. */
const version = 1;
/** Relays under different paths of one origin keep theirs apart, and can be upgraded apart. */
export const databaseName = `perch:${root.pathname}`;
const storeName = "records";

const result = <T>(request: IDBRequest<T>) =>
  new Promise<T>((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

let opened: Promise<IDBDatabase> | undefined;

async function open(): Promise<IDBDatabase> {
  const request = indexedDB.open(databaseName, version);
  request.onupgradeneeded = () => request.result.createObjectStore(storeName);
  const database = await result(request).catch((error: Error) => {
    opened = undefined;
    if (error.name !== "VersionError") throw error;
    throw new Error(
      "A newer Perch saved this browser's data, which is left as it is. If a reload does not help, ask the relay's operator to upgrade.",
    );
  });
  database.onclose = database.onversionchange = () => {
    database.close();
    opened = undefined;
  };
  return database;
}

/** Runs one request, and resolves when it is done: for a write, on disk. */
export async function transact<T>(mode: IDBTransactionMode, run: (store: IDBObjectStore) => IDBRequest<T>): Promise<T> {
  opened ??= open();
  const transaction = (await opened).transaction(storeName, mode);
  const request = run(transaction.objectStore(storeName));
  // After an early commit, Chromium can end a transaction while it still fetches a large value.
  if (mode === "readonly") return result(request);
  transaction.commit();
  return new Promise((resolve, reject) => {
    transaction.oncomplete = () => resolve(request.result);
    transaction.onabort = () => reject(transaction.error);
  });
}

/** The records whose key starts with these parts. */
export const under = (...parts: string[]): IDBKeyRange => IDBKeyRange.bound(parts, [...parts, []]);

export const read = <T>(key: string[]): Promise<T | undefined> => transact("readonly", (store) => store.get(key));

export async function write(key: string[], value: unknown): Promise<void> {
  await transact("readwrite", (store) => store.put(value, key));
}

export const erase = (keys: string[] | IDBKeyRange): Promise<void> =>
  transact("readwrite", (store) => store.delete(keys));
