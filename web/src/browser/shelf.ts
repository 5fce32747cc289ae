import { type Access, credentialId } from "../protocol/access";
import type { Saved, Shelf } from "../protocol/outbox";
import { transact, under } from "./database";

/** Keeps one sender's outbox for one session. Each command is its own record, so tabs do not overwrite each other. */
export class BrowserShelf implements Shelf {
  /** The browser refused to store something, so the outbox lasts only as long as the page. */
  broken = false;
  private readonly owner: string[];

  constructor({ secret, session }: Access) {
    this.owner = ["outbox", credentialId(secret), session];
  }

  async load(): Promise<Saved[]> {
    return (await this.attempt(transact<Saved[]>("readonly", (store) => store.getAll(under(...this.owner))))) ?? [];
  }

  put(saved: Saved): void {
    void this.attempt(transact("readwrite", (store) => store.put(saved, [...this.owner, saved.id])));
  }

  remove(id: string): void {
    void this.attempt(transact("readwrite", (store) => store.delete([...this.owner, id])));
  }

  private attempt<T>(work: Promise<T>): Promise<T | undefined> {
    return work.catch(() => {
      this.broken = true;
      return undefined;
    });
  }
}
