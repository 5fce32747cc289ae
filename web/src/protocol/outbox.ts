// Commands on their way to the host: sealed once, sent in order, and sent again
// until the host's receipt comes. Only a receipt says that a command arrived.
import { create, fromBinary, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import { Backoff } from "./backoff";
import { newUuid } from "./bytes";
import { limits } from "./limits";
import {
  Action,
  type Command,
  CommandSchema,
  type Event,
  type Receipt,
  Receipt_Status,
  type Sealed,
  SealedSchema,
} from "./messages";
import { Refusal } from "./relay";
import type { Key } from "./seal";
import { BoundedUUIDSet } from "./uuidset";

export type CommandBody = NonNullable<MessageInitShape<typeof CommandSchema>["body"]>;

/** A command as it is kept between visits. It stays sealed. */
export interface Saved {
  id: string;
  order: number;
  madeUnixMs: number;
  sealed: Uint8Array;
  problem?: string;
}

export interface Shelf {
  load(): Promise<Saved[]>;
  put(saved: Saved): void;
  remove(id: string): void;
}

export interface Entry {
  command: Command;
  /** Sending until the relay has it, relayed until the host has, then accepted until the agent has. */
  stage: "sending" | "relayed" | "accepted" | "failed";
  /** Why it failed. A failed prompt stays until it is dismissed, so that its text is not lost. */
  problem?: string;
}

interface Held extends Entry {
  sealed: Sealed;
  order: number;
  madeUnixMs: number;
  /** The same moment on the clock of performance.now. */
  madeAt: number;
  due: boolean;
}

export interface OutboxPorts {
  key: Key;
  shelf: Shelf;
  send(id: string, sealed: Sealed, ageMs: number): Promise<unknown>;
  changed(): void;
}

/** How long after a control command lapses its receipt may still be on the way. */
const lateReceiptMs = 5_000;

const isControl = ({ runId }: Command) => runId !== "";
const unanswered = ({ stage }: Entry) => stage === "sending" || stage === "relayed";
/** Either clock can run short: one is set by people, and the other stops in sleep. */
const ageOf = (held: Held) => Math.round(Math.max(Date.now() - held.madeUnixMs, performance.now() - held.madeAt));

export class Outbox {
  private held: Held[] = [];
  private readonly posted = new BoundedUUIDSet(limits.rememberedIds);
  private readonly backoff = new Backoff();
  private sending = false;
  private closed = false;

  constructor(private readonly ports: OutboxPorts) {}

  get entries(): readonly Entry[] {
    return this.held;
  }

  /** Takes up a command that an earlier visit left unsettled. */
  restore({ id, order, madeUnixMs, sealed: bytes, problem }: Saved): void {
    const sealed = fromBinary(SealedSchema, bytes);
    const command = fromBinary(CommandSchema, this.ports.key.open({ kind: "command", id }, sealed));
    const madeAt = performance.now() - Math.max(0, Date.now() - madeUnixMs);
    const stage = problem === undefined ? "sending" : "failed";
    this.held.push({ command, stage, problem, sealed, order, madeUnixMs, madeAt, due: true });
    this.held.sort((a, b) => a.order - b.order);
    this.posted.add(id);
  }

  /** Queues a command, or throws an error for people. A control command names its run. */
  post(body: CommandBody, seenSeq: bigint, runId = ""): void {
    const previousId = this.held.findLast(unanswered)?.command.id ?? "";
    const command = create(CommandSchema, { id: newUuid(), previousId, seenSeq, runId, body });
    const plain = toBinary(CommandSchema, command);
    if (plain.length > limits.commandBody) {
      const over = Math.ceil((plain.length - limits.commandBody) / 1024).toLocaleString("en");
      throw new Error(
        `This is ${over} KiB over the 8 MiB that a message can hold, attachments included. Send it in parts.`,
      );
    }
    const waiting = this.held.reduce((size, { sealed }) => size + sealed.payload.length, plain.length);
    if (waiting > limits.inbox || this.held.length >= limits.inboxCommands) {
      throw new Error("Too much is already waiting for the host. Send this once the rest has arrived.");
    }
    const held: Held = {
      command,
      stage: "sending",
      sealed: this.ports.key.seal({ kind: "command", id: command.id }, plain),
      order: Math.max(Date.now(), (this.held.at(-1)?.order ?? 0) + 1),
      madeUnixMs: Date.now(),
      madeAt: performance.now(),
      due: true,
    };
    this.held.push(held);
    this.posted.add(command.id);
    this.save(held);
    void this.pump();
  }

  /** Looks at each event of the log. Our own prompt, coming back, takes the place of its entry. */
  observe({ body }: Event): void {
    if (body.case !== "prompt" && body.case !== "receipt") return;
    const held = this.posted.has(body.value.commandId) && this.find(body.value.commandId);
    if (!held) return;
    if (body.case === "receipt" && body.value.status === Receipt_Status.QUEUED) held.stage = "accepted";
    else if (body.case === "receipt") this.settle(held, problemIn(body.value));
    else this.settle(held);
  }

  /** Takes a receipt that came as a reply. */
  replied(receipt: Receipt): void {
    const held = this.find(receipt.commandId);
    if (held) this.settleOutsideLog(held, problemIn(receipt));
  }

  /** Sends again all that has no receipt: the inbox may have lost it. */
  resend(): void {
    for (const held of this.held) held.due = true;
    this.backoff.reset();
    void this.pump();
  }

  /** The log is being read afresh, and what we waited for may now be behind its first page. */
  reset(): void {
    for (const held of this.held) if (held.stage === "accepted") held.stage = "relayed";
  }

  /** Gives up on control commands that the host would no longer take. */
  lapse(): void {
    for (const held of this.held.filter(unanswered)) {
      if (isControl(held.command) && ageOf(held) > limits.controlLapseMs + lateReceiptMs) {
        this.settleOutsideLog(held, "The host did not confirm that in time. Try again once it is online.");
      }
    }
  }

  dismiss(id: string): void {
    this.held = this.held.filter(({ command }) => command.id !== id);
    this.ports.shelf.remove(id);
    this.ports.changed();
  }

  close(): void {
    this.closed = true;
    this.backoff.reset();
  }

  private async pump(): Promise<void> {
    if (this.sending) return;
    this.sending = true;
    while (!this.closed) {
      const held = this.held.find((candidate) => candidate.due && unanswered(candidate));
      if (!held) break;
      const { sealed } = held;
      try {
        await this.ports.send(held.command.id, sealed, ageOf(held));
        held.due = held.sealed !== sealed;
        if (held.stage === "sending") held.stage = "relayed";
        this.backoff.reset();
        this.ports.changed();
      } catch (error) {
        const refusal = Refusal.of(error);
        if (refusal.action !== Action.STOP) await this.backoff.wait(refusal.retryAfterMs);
        else if (this.find(held.command.id)) this.settleOutsideLog(held, refusal.message);
      }
    }
    this.sending = false;
  }

  private find(id: string): Held | undefined {
    return this.held.find(({ command, stage }) => command.id === id && stage !== "failed");
  }

  private settle(held: Held, problem?: string): void {
    if (problem === undefined) {
      this.dismiss(held.command.id);
      return;
    }
    held.stage = "failed";
    held.problem = problem;
    if (held.command.body.case === "prompt") this.save(held);
    else this.ports.shelf.remove(held.command.id);
    this.ports.changed();
  }

  /** The host may never have seen this command, so the next must not wait for it. */
  private settleOutsideLog(held: Held, problem?: string): void {
    const next = this.held.find((other) => other.command.previousId === held.command.id && unanswered(other));
    if (next) {
      const earlier = this.find(held.command.previousId);
      next.command.previousId = earlier && unanswered(earlier) ? earlier.command.id : "";
      next.sealed = this.ports.key.seal(
        { kind: "command", id: next.command.id },
        toBinary(CommandSchema, next.command),
      );
      next.due = true;
      this.save(next);
    }
    this.settle(held, problem);
    void this.pump();
  }

  private save({ command, order, madeUnixMs, sealed, problem }: Held): void {
    this.ports.shelf.put({ id: command.id, order, madeUnixMs, sealed: toBinary(SealedSchema, sealed), problem });
    this.ports.changed();
  }
}

function problemIn({ status, message }: Receipt): string | undefined {
  if (status === Receipt_Status.QUEUED || status === Receipt_Status.APPLIED) return undefined;
  return message || (status === Receipt_Status.REFUSED ? "The host refused it." : "It may not have reached the agent.");
}
