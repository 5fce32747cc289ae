import type { Item, Transcript } from "../protocol/transcript";

/** The placed items as a tree: a subagent's items go under the call that started it, if that is in sight. */
export class Outline {
  readonly rows: Item[] = [];
  private readonly calls = new Map<string, Item>();
  private readonly nested = new Map<string, Item[]>();
  private readonly parents = new Map<Item, Item>();
  private taken = 0;

  /** Pinned items from before firstSeq are left out until the events around them are loaded. */
  constructor(
    readonly transcript: Transcript,
    private readonly firstSeq: number,
  ) {}

  /** Takes in the items placed since the last call. */
  update(): this {
    for (const item of this.transcript.placed.slice(this.taken)) {
      const parent = this.calls.get(item.parent);
      if (parent) {
        this.parents.set(item, parent);
        this.nested.get(parent.id)?.push(item);
      } else if (item.at >= this.firstSeq) {
        this.rows.push(item);
      }
      if (item.kind === "tool" && item.id) {
        this.calls.set(item.id, item);
        this.nested.set(item.id, []);
      }
    }
    this.taken = this.transcript.placed.length;
    return this;
  }

  /** The drafts that follow the rows. */
  get drafts(): Item[] {
    return [...this.transcript.drafts].filter(({ parent }) => !this.calls.has(parent));
  }

  childrenOf({ kind, id }: Item): Item[] {
    const placed = kind === "tool" ? this.nested.get(id) : undefined;
    return placed ? placed.concat([...this.transcript.drafts].filter(({ parent }) => parent === id)) : [];
  }

  /** An item and the calls that it is under, the outermost first. */
  pathTo(item: Item): Item[] {
    const parent = this.parents.get(item);
    return parent ? [...this.pathTo(parent), item] : [item];
  }

  /** The index of the first row placed at or after an event. */
  indexAt(seq: number): number {
    let [low, high] = [0, this.rows.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((this.rows[middle]?.at ?? seq) < seq) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
