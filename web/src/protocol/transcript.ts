// Folds events and drafts into the items that a viewer shows. The Go package
// client/transcript has the same fold, and both pass testdata/vectors/transcript.json.
//
// Drafts never decide where a finished item goes, so viewers that saw the same
// events have the same transcript.
import { utf8ToBytes } from "@noble/hashes/utils.js";
import { limits } from "./limits";
import {
  Divider_Kind,
  type Draft,
  Draft_Kind,
  type Event,
  Receipt_Status,
  Resolution_Outcome,
  TurnEnd_Reason,
} from "./messages";

export type Kind =
  "prompt" | "reply" | "thinking" | "tool" | "request" | "notice" | "retry" | "divider" | "turnEnd" | "end";

type Unsettled = "streaming" | "queued" | "running" | "open";
export type Status =
  Unsettled | "done" | "refused" | "unknown" | "failed" | "stopped" | "allowed" | "denied" | "cancelled";

export interface Item {
  /** The same from draft to finish, and however much history is loaded. */
  readonly key: string;
  readonly kind: Kind;
  /** The id of its tool call, request, command or draft. */
  readonly id: string;
  /** The tool call that started the item's subagent, if any. */
  parent: string;
  status: Status;
  /** What began it. A draft has none, nor has a tool whose call came before the first event seen. */
  event?: Event;
  /** What closed it: a tool's result, a request's resolution or a prompt's last receipt. */
  outcome?: Event;
  /** The number of the event that gave it its place. */
  at: number;
  draft: string;
  /** Where the next piece starts, in bytes, if it extends the draft. */
  draftEnd: bigint;
}

const draftKinds: Partial<Record<Draft_Kind, Kind>> = {
  [Draft_Kind.REPLY]: "reply",
  [Draft_Kind.THINKING]: "thinking",
  [Draft_Kind.TOOL_OUTPUT]: "tool",
};
const outcomes: Partial<Record<Resolution_Outcome, Status>> = {
  [Resolution_Outcome.ALLOWED]: "allowed",
  [Resolution_Outcome.DENIED]: "denied",
};

/** An item's main text so far: for a tool its output, and for a request its explanation or plan. */
export function textOf({ kind, event, outcome, draft }: Item): string {
  const body = (kind === "tool" ? outcome : event)?.body;
  if (!body?.value) return draft;
  if (body.case === "toolResult") return body.value.output;
  if (body.case === "retry") return body.value.error;
  if ("text" in body.value) return body.value.text;
  return "message" in body.value ? body.value.message : "";
}

export class Transcript {
  /** In their final order. Items change in place. */
  readonly placed: Item[] = [];
  readonly drafts = new Set<Item>();
  /** Prompts that wait for the agent, and requests that wait for a person, oldest first. */
  readonly queued = new Set<Item>();
  readonly open = new Set<Item>();
  /** The drafts and tools that a turn's end may have to stop. */
  private readonly active = new Set<Item>();
  private readonly known = new Map<string, Item>();
  private readonly requestsByCall = new Map<string, Item>();
  private last = 0;

  /** Pinned events from before the first event applied go ahead of it; the rest will come in turn. */
  constructor(private pinned: Event[] = []) {}

  items(): Item[] {
    return [...this.placed, ...this.drafts, ...this.queued];
  }

  find(kind: Kind, id: string): Item | undefined {
    return this.known.get(`${kind}:${id}`);
  }

  /** The latest request that asked about a tool call. */
  requestAbout({ kind, id }: Item): Item | undefined {
    return kind === "tool" && id ? this.requestsByCall.get(id) : undefined;
  }

  /** Folds in the next event. It steps over repeats and unknown bodies. */
  apply(event: Event): void {
    const earlier = this.pinned.filter(({ seq }) => seq < event.seq);
    this.pinned = [];
    for (const pinned of earlier) this.apply(pinned);
    if (event.seq <= this.last) return;
    this.last = Number(event.seq);

    const { body } = event;
    switch (body.case) {
      case "prompt":
        if (body.value.commandId) this.queued.add(this.begin("prompt", body.value.commandId, "queued", event));
        else this.place("prompt", "", "done", event);
        break;
      case "receipt": {
        const item = this.find("prompt", body.value.commandId);
        const { status } = body.value;
        if (!item || item.outcome || status === Receipt_Status.QUEUED) break;
        this.dequeue(item);
        item.outcome = event;
        if (status !== Receipt_Status.APPLIED) item.status = status === Receipt_Status.REFUSED ? "refused" : "unknown";
        break;
      }
      case "turnStart": {
        // The agent may speak before the host has written the prompt's receipt.
        const [oldest] = this.queued;
        if (oldest) this.dequeue(oldest);
        break;
      }
      case "reply":
      case "thinking":
        this.place(body.case, body.value.itemId, "done", event);
        break;
      case "toolCall":
        this.tool(body.value.id, event).event = event;
        break;
      case "toolResult": {
        const item = this.tool(body.value.callId, event);
        item.outcome = event;
        this.finish(item, body.value.isError ? "failed" : "done");
        break;
      }
      case "request": {
        const item = this.place("request", body.value.id, "open", event);
        this.open.add(item);
        if (body.value.call) this.requestsByCall.set(body.value.call.id, item);
        break;
      }
      case "resolution": {
        const item = this.find("request", body.value.requestId);
        if (!item || !this.open.delete(item)) break;
        item.outcome = event;
        item.status = outcomes[body.value.outcome] ?? "cancelled";
        break;
      }
      case "notice":
        this.place("notice", "", "done", event);
        break;
      case "retry": {
        const last = this.placed.at(-1);
        if (last?.kind === "retry" && last.parent === event.parentId) last.event = event;
        else this.place("retry", "", "done", event);
        break;
      }
      case "turnEnd":
        this.stop((item) => !item.parent);
        if (body.value.reason !== TurnEnd_Reason.DONE || body.value.message) this.place("turnEnd", "", "done", event);
        break;
      case "divider":
      case "end":
        if (body.case === "end" || body.value.kind === Divider_Kind.CONTINUED) this.stop(() => true);
        this.place(body.case, "", "done", event);
        break;
    }
  }

  /** Folds in a piece of a streaming item. */
  draft(piece: Pick<Draft, "kind" | "itemId" | "parentId" | "offset" | "text">): void {
    const kind = draftKinds[piece.kind];
    const item = kind && piece.itemId && this.drafting(kind, piece.itemId, piece.parentId);
    if (!item) return;
    item.draft = piece.offset === item.draftEnd ? item.draft + piece.text : piece.text;
    item.draftEnd = piece.offset + BigInt(utf8ToBytes(piece.text).length);
    if (item.draft.length > 2 * limits.event)
      item.draft = item.draft.slice(-limits.event).replace(/^[\udc00-\udfff]/, "");
  }

  /** Takes over the drafts of a fold that this one replaces. */
  inherit(other: Transcript): void {
    for (const { kind, id, parent, draft, draftEnd } of other.active) {
      const item = draft && this.drafting(kind, id, parent);
      if (item) Object.assign(item, { draft, draftEnd });
    }
  }

  /** The item that takes a draft's pieces, unless it is finished. */
  private drafting(kind: Kind, id: string, parent: string): Item | undefined {
    let item = this.find(kind, id);
    if (!item) {
      item = this.begin(kind, id, kind === "tool" ? "running" : "streaming");
      item.parent = parent;
      this.drafts.add(item);
    }
    return this.active.has(item) ? item : undefined;
  }

  private begin(kind: Kind, id: string, status: Status, event?: Event): Item {
    const name = `${kind}:${id}`;
    const earlier = this.known.get(name);
    const key = id && !earlier?.event ? name : `${this.last}`;
    const item: Item = {
      key,
      kind,
      id,
      parent: event?.parentId ?? "",
      status,
      event,
      at: this.last,
      draft: "",
      draftEnd: 0n,
    };
    if (id) this.known.set(name, item);
    if (status === "streaming" || status === "running") this.active.add(item);
    return item;
  }

  /** Adds an item at the end, instead of its draft. */
  private place(kind: Kind, id: string, status: Status, event?: Event): Item {
    const draft = this.find(kind, id);
    if (draft && this.drafts.has(draft)) this.finish(draft, "done");
    const item = this.begin(kind, id, status, event);
    this.placed.push(item);
    return item;
  }

  /** A call's item, placed if this is the call's first event. */
  private tool(id: string, event: Event): Item {
    let item = this.find("tool", id);
    if (!item?.event && !item?.outcome) {
      item = this.place("tool", id, "running");
      item.parent = event.parentId;
    }
    return item;
  }

  private dequeue(item: Item): void {
    if (!this.queued.delete(item)) return;
    item.status = "done";
    item.at = this.last;
    this.placed.push(item);
  }

  /** A stopped draft leaves the transcript, and a stopped tool its draft: a viewer that came later has neither. */
  private stop(matches: (item: Item) => boolean): void {
    for (const item of this.active) if (matches(item)) this.finish(item, "stopped");
  }

  private finish(item: Item, status: Status): void {
    item.status = status;
    item.draft = "";
    this.active.delete(item);
    this.drafts.delete(item);
  }
}
