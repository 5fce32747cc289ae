// One session, as a viewer sees it. Start reading here: this joins the stream to
// the log, and gives commands to the outbox.
import { fromBinary, type MessageInitShape } from "@bufbuild/protobuf";
import type { Access } from "./access";
import { newUuid, uuidText } from "./bytes";
import { Log } from "./log";
import {
  Action,
  type AnswerSchema,
  type DraftEnvelope,
  DraftSchema,
  type Event,
  EventSchema,
  type Menu,
  RelayService,
  type ReplyEnvelope,
  ReplySchema,
  type Request,
  Role,
  type Sealed,
  type Sender,
  type WatchResponse,
} from "./messages";
import { type CommandBody, Outbox, type Saved, type Shelf } from "./outbox";
import { Queries } from "./queries";
import type { Refusal, Relay } from "./relay";
import { digest, type Key, SealError } from "./seal";
import { Stream } from "./stream";
import { Tokens } from "./tokens";
import { loadUnsent, type SavedUnsent, Unsent, type UnsentShelf } from "./unsent";

/** How often unanswered commands go again while the host is online. */
const resendMs = 5_000;

export type Connection =
  | { phase: "opening" | "live" }
  | { phase: "retrying" | "stopped"; problem: Refusal }
  | { phase: "unreadable"; problem: SealError };

export type Decision = Pick<MessageInitShape<typeof AnswerSchema>, "optionId" | "message" | "selections">;

export class Viewer {
  log: Log;
  connection: Connection = { phase: "opening" };
  hostOnline = false;
  /** How often the relay has had us forget the log and read it afresh. */
  resets = 0;
  /** Who the relay says we are, once it has. */
  sender: Sender | undefined;
  /** Only a viewer with a control key has these. */
  private control: { key: Key; outbox: Outbox; queries: Queries; unsent: Unsent } | undefined;
  readonly tokens: Tokens;
  private readonly id: string;
  private readonly stream: Stream;
  private readonly listeners = new Set<() => void>();
  /** What an earlier visit left, until there is a key to open it with. */
  private saved: [Saved[], SavedUnsent] | undefined;
  private paging: Promise<void> | undefined;
  private timer: ReturnType<typeof setInterval> | undefined;

  constructor(
    relay: Relay,
    readonly access: Access,
    private readonly shelf: Shelf & UnsentShelf & { expiresAt(unix: number): void },
    tail = 100,
  ) {
    const { session: sessionId, secret, claim } = access;
    this.id = access.controlKey ? newUuid() : "";
    this.log = new Log(access.readKey);
    this.tokens = new Tokens(relay, { secret, sessionId, claim });
    this.stream = new Stream(
      this.tokens,
      { sessionId, viewerId: this.id, tail },
      { frame: (frame, token) => this.frame(frame, token.sender), lost: (refusal) => this.lost(refusal) },
    );
  }

  /** Runs until the viewer is closed or told to stop. */
  async run(): Promise<void> {
    this.timer = setInterval(() => {
      this.outbox?.lapse();
      if (this.connection.phase === "live" && this.hostOnline) this.outbox?.resend();
    }, resendMs);
    if (this.access.controlKey) this.saved = await Promise.all([this.shelf.load(), loadUnsent(this.shelf)]);
    await this.stream.run();
    this.close();
  }

  close(): void {
    clearInterval(this.timer);
    this.stream.close();
    this.outbox?.close();
    this.control?.queries.close();
  }

  /** Call it when the page is shown or hidden, and when the network returns. */
  wake(looking: boolean): void {
    this.stream.looking = looking;
    this.stream.wake();
  }

  /** Calls back after every change, and returns the function that stops that. */
  subscribe(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  get role(): Role {
    return (this.control && this.sender?.role) ?? Role.VIEW;
  }

  get outbox(): Outbox | undefined {
    return this.control?.outbox;
  }

  get unsent(): Unsent {
    return this.controls().unsent;
  }

  /** Sends a prompt or a withdrawal. */
  post(body: CommandBody): void {
    this.controls().outbox.post(body, this.log.seenSeq);
  }

  /** Sends a control command, which holds only for the run that we see. */
  steer(body: CommandBody): void {
    this.controls().outbox.post(body, this.log.seenSeq, this.log.state?.runId);
  }

  /** Pass the very request that was on the screen: the host checks its digest. */
  answer(shown: Request, decision: Decision): void {
    this.post({ case: "answer", value: { ...decision, requestId: shown.id, digest: digest(shown) } });
  }

  async menu(): Promise<Menu | undefined> {
    const reply = await this.queries().ask({ case: "initialize", value: {} }, this.log.seenSeq);
    return reply.case === "menu" ? reply.value : undefined;
  }

  async wholeEvent({ seq, id }: Event): Promise<Event> {
    const bytes = await this.queries().gather(
      (offset) => ({ case: "wholeEvent", value: { seq, offset } }),
      this.log.seenSeq,
    );
    return Object.assign(fromBinary(EventSchema, bytes), { seq, id });
  }

  async workingDiff(): Promise<string> {
    const bytes = await this.queries().gather(
      (offset) => ({ case: "workingDiff", value: { offset } }),
      this.log.seenSeq,
    );
    return new TextDecoder().decode(bytes);
  }

  /** Loads a page of older events or, for a search or a replay, all that the relay keeps. */
  async loadOlder(extent: "page" | "all"): Promise<void> {
    while (this.paging) await this.paging.catch(() => {});
    this.paging = this.page(extent).finally(() => {
      this.paging = undefined;
    });
    return this.paging;
  }

  private async page(extent: "page" | "all"): Promise<void> {
    const { log } = this;
    if (!log.hasOlder) return;
    try {
      do {
        const first = log.events[0];
        const request = { sessionId: this.access.session, beforeSeq: first?.seq, limit: extent === "all" ? 1000 : 200 };
        const { events, firstSeq, nextId } = await this.tokens.call(RelayService.method.history, request);
        if (!first || first !== log.events[0]) return;
        const joins = events.every(({ seq }, i) => seq === first.seq - BigInt(events.length - i));
        const foreign = events.length > 0 && first.id !== "" && uuidText(nextId) !== first.id;
        if (!joins || foreign || firstSeq === 0n)
          throw new Error("The relay's copy is being rebuilt. Try again shortly.");
        log.firstKept = events.length > 0 ? firstSeq : first.seq;
        log.prepend(events);
        this.changed();
      } while (extent === "all" && log.hasOlder && log === this.log);
    } finally {
      log.refold();
      this.changed();
    }
  }

  private frame({ events, notice }: WatchResponse, sender: Sender | undefined): void {
    try {
      if (notice.case === "opened") {
        this.identify(sender);
        this.log.opened(notice.value);
        // A renewed token rebuilds the stream with no loss, and calls for no resend.
        if (this.connection.phase !== "live") this.outbox?.resend();
        this.connection = { phase: "live" };
        this.presence(notice.value.presence?.hostOnline ?? false);
      }
      for (const envelope of events) {
        const event = this.log.append(envelope);
        this.outbox?.observe(event);
      }
      this.log.trim("reading");
    } catch (error) {
      if (!(error instanceof SealError)) throw error;
      this.connection = { phase: "unreadable", problem: error };
      this.close();
    }
    if (notice.case === "presence") this.presence(notice.value.hostOnline);
    if (notice.case === "draft") skipUnreadable(() => this.draft(notice.value));
    if (notice.case === "reply") skipUnreadable(() => this.reply(notice.value));
    this.changed();
  }

  private lost(problem: Refusal): void {
    if (problem.action === Action.RESET) {
      this.log = new Log(this.access.readKey);
      this.outbox?.reset();
      this.resets++;
      this.connection = { phase: "opening" };
    } else {
      this.connection = { phase: problem.action === Action.STOP ? "stopped" : "retrying", problem };
    }
    this.changed();
  }

  private identify(sender: Sender | undefined): void {
    this.sender = sender;
    const key = sender && !this.control && this.access.controlKey?.(sender);
    if (!key) return;
    if (sender.expiresUnix) this.shelf.expiresAt(Number(sender.expiresUnix));
    const send = (id: string, sealed: Sealed, ageMs: number) =>
      this.tokens.call(RelayService.method.send, {
        sessionId: this.access.session,
        command: { id, sender, sealed, viewerId: this.id, ageMs: BigInt(ageMs) },
      });
    const outbox = new Outbox({ key, shelf: this.shelf, send, changed: () => this.changed() });
    const unsent = new Unsent(key, this.shelf);
    this.control = { key, outbox, queries: new Queries({ key, send }), unsent };
    const [commands = [], parts] = this.saved ?? [];
    this.saved = undefined;
    // One at a time, so that a damaged record does not take the rest with it.
    for (const command of commands) skipUnreadable(() => outbox.restore(command));
    if (parts) skipUnreadable(() => unsent.restore(parts));
  }

  private presence(online: boolean): void {
    if (online && !this.hostOnline) this.outbox?.resend();
    this.hostOnline = online;
  }

  private draft({ afterSeq, sealed }: DraftEnvelope): void {
    const plain = this.access.readKey.open({ kind: "draft", number: afterSeq }, sealed);
    this.log.draft(fromBinary(DraftSchema, plain), afterSeq);
  }

  private reply({ commandId, sealed }: ReplyEnvelope): void {
    const { key, outbox, queries } = this.controls();
    const reply = fromBinary(ReplySchema, key.open({ kind: "reply", id: commandId }, sealed));
    if (!queries.replied(commandId, reply) && reply.body.case === "receipt") outbox.replied(reply.body.value);
  }

  private controls() {
    if (!this.control) throw new Error("This link can only watch.");
    return this.control;
  }

  private queries(): Queries {
    if (!this.hostOnline) throw new Error("Only the host has this, and it is offline.");
    return this.controls().queries;
  }

  private changed(): void {
    for (const listener of this.listeners) listener();
  }
}

/** A draft, a reply or a stored record that does not open is as good as lost, and no reason to lose the stream. */
function skipUnreadable(read: () => void): void {
  try {
    read();
  } catch (error) {
    console.warn("Perch skipped a message that it could not read.", error);
  }
}
