import { type Access, credentialId } from "../protocol/access";
import type { Saved, Shelf } from "../protocol/outbox";
import type { Part, UnsentShelf } from "../protocol/unsent";
import { erase, read, transact, under, write } from "./database";

interface Expiry {
  sender: string;
  unix: number;
}

/** This browser's clock may run ahead of the relay's. */
const graceSeconds = 24 * 60 * 60;

/** Removes what expired links have left. It is sealed under their keys, so nothing can send or show it again. */
async function sweep(): Promise<void> {
  for (const { sender, unix } of await transact<Expiry[]>("readonly", (store) => store.getAll(under("expiry")))) {
    if (Date.now() / 1000 < unix + graceSeconds) continue;
    await erase(under("sender", sender));
    await erase(["expiry", sender]);
  }
}

/** Keeps what one sender has for one session. Each command is its own record, so tabs do not overwrite each other. */
export class BrowserShelf implements Shelf, UnsentShelf {
  /** Why the browser refused to store something, which then lasts only as long as the page. */
  problem: string | undefined;
  private readonly sender: string;
  private readonly owner: string[];

  constructor({ secret, session }: Pick<Access, "secret" | "session">) {
    this.sender = credentialId(secret);
    this.owner = ["sender", this.sender, session];
  }

  /** Says when the sender, a link, stops working. */
  expiresAt(unix: number): void {
    void this.attempt(write(["expiry", this.sender], { sender: this.sender, unix } satisfies Expiry));
  }

  async load(): Promise<Saved[]> {
    await this.attempt(sweep());
    const outbox = under(...this.owner, "outbox");
    return (await this.attempt(transact<Saved[]>("readonly", (store) => store.getAll(outbox)))) ?? [];
  }

  put(saved: Saved): void {
    void this.attempt(write([...this.owner, "outbox", saved.id], saved));
  }

  remove(id: string): void {
    void this.attempt(erase([...this.owner, "outbox", id]));
  }

  loadUnsent(part: Part): Promise<Uint8Array | undefined> {
    return this.attempt(read([...this.owner, "unsent", part]));
  }

  putUnsent(part: Part, sealed: Uint8Array | undefined): void {
    const key = [...this.owner, "unsent", part];
    void this.attempt(sealed ? write(key, sealed) : erase(key));
  }

  private attempt<T>(work: Promise<T>): Promise<T | undefined> {
    return work.catch((error: Error | null) => {
      this.problem = error?.message ?? "";
      return undefined;
    });
  }
}
