import { create } from "@bufbuild/protobuf";
import {
  Divider_Kind,
  type Draft,
  type Event,
  type EventEnvelope,
  EventSchema,
  Notice_Level,
  type Opened,
  type State,
} from "./messages";
import { type Key, SealError } from "./seal";
import { Transcript } from "./transcript";

/** Past either bound, trim drops the older half. It can be fetched again. */
const keptEvents = 40_000;
const keptBytes = 64 << 20;

/** The part of a session's log that a viewer holds: one unbroken run of events, ending at the latest. */
export class Log {
  events: Event[] = [];
  transcript = new Transcript();
  state: State | undefined;
  /** The highest number unsealed. A number that only the relay vouches for would let it age a command. */
  seenSeq = 0n;
  /** The oldest number that the relay keeps. */
  firstKept = 1n;
  /** The relay's last number when the stream opened. */
  private openedHead: bigint | undefined;
  private stateSeq = 0n;
  /** The latest events that ended the agent's own drafts, and everybody's. */
  private ended = { turn: 0n, run: 0n };
  private pinned: Event[] = [];
  private sizes: number[] = [];
  private bytes = 0;

  constructor(private readonly key: Key) {}

  get hasOlder(): boolean {
    return (this.events[0]?.seq ?? 0n) > this.firstKept;
  }

  /** Whether the first page is all here. */
  get loaded(): boolean {
    return this.openedHead !== undefined && (this.events.at(-1)?.seq ?? 0n) >= this.openedHead;
  }

  opened({ firstSeq, headSeq, snapshot }: Opened): void {
    this.firstKept = firstSeq || 1n;
    if (this.events.length > 0) return;
    this.openedHead = headSeq;
    if (snapshot?.state) this.unseal(snapshot.state);
    this.pinned = (snapshot?.pinned ?? []).map((envelope) => this.unseal(envelope));
    this.transcript = new Transcript(this.pinned);
  }

  append(envelope: EventEnvelope): Event {
    const event = this.unseal(envelope);
    this.events.push(event);
    this.sizes.push(sizeOf(envelope));
    this.bytes += sizeOf(envelope);
    this.transcript.apply(event);
    const { seq, body } = event;
    if (body.case === "turnEnd") this.ended.turn = seq;
    if (body.case === "end" || (body.case === "divider" && body.value.kind === Divider_Kind.CONTINUED))
      this.ended.run = seq;
    return event;
  }

  /** Events can overtake a draft. One whose turn or run is already over would otherwise stay on the screen. */
  draft(piece: Draft, afterSeq: bigint): void {
    const over = afterSeq < this.ended.run || (afterSeq < this.ended.turn && !piece.parentId);
    if (!over) this.transcript.draft(piece);
  }

  /** Adds the page before the first event. The transcript shows it after refold. */
  prepend(page: EventEnvelope[]): void {
    this.events = page.map((envelope) => this.unseal(envelope)).concat(this.events);
    this.sizes = page.map(sizeOf).concat(this.sizes);
    this.bytes += page.reduce((sum, envelope) => sum + sizeOf(envelope), 0);
  }

  /** Keeps memory level through a long stream. Somebody who is reading older events gets more room. */
  trim(reader: "following" | "reading"): void {
    if (
      reader === "reading" ? this.bytes <= 4 * keptBytes : this.events.length <= keptEvents && this.bytes <= keptBytes
    )
      return;
    const { open, queued } = this.transcript;
    this.pinned = [...open, ...queued].flatMap((item) => item.event ?? []).sort((a, b) => Number(a.seq - b.seq));
    const half = this.events.length >> 1;
    this.events = this.events.slice(half);
    this.sizes = this.sizes.slice(half);
    this.bytes = this.sizes.reduce((sum, size) => sum + size, 0);
    this.refold();
  }

  refold(): void {
    const transcript = new Transcript(this.pinned);
    for (const event of this.events) transcript.apply(event);
    transcript.inherit(this.transcript);
    this.transcript = transcript;
  }

  /** Throws if the key is not the session's. One bad event in a readable session becomes a notice. */
  private unseal(envelope: EventEnvelope): Event {
    let event: Event;
    try {
      event = this.key.openEvent(envelope);
    } catch (error) {
      if (error instanceof SealError && error.fault !== "damaged" && this.seenSeq === 0n) throw error;
      const text = `Event ${envelope.seq} cannot be read. ${error instanceof SealError ? error.message : "It is malformed."}`;
      return create(EventSchema, {
        seq: envelope.seq,
        body: { case: "notice", value: { level: Notice_Level.ERROR, text } },
      });
    }
    if (event.seq > this.seenSeq) this.seenSeq = event.seq;
    if (event.body.case === "state" && event.seq > this.stateSeq) {
      this.state = event.body.value;
      this.stateSeq = event.seq;
    }
    return event;
  }
}

const sizeOf = ({ sealed }: EventEnvelope) => sealed?.payload.length ?? 0;
