// Queries are answered to the asker alone, outside the log. A reply may be lost,
// so a query is repeated until one comes.
import { create, toBinary } from "@bufbuild/protobuf";
import { concatBytes } from "@noble/hashes/utils.js";
import { newUuid } from "./bytes";
import { Action, CommandSchema, type Reply } from "./messages";
import type { CommandBody, OutboxPorts } from "./outbox";
import { Refusal } from "./relay";

const repeatMs = 3_000;
const attempts = 6;

export class Queries {
  private readonly waiting = new Map<string, (reply: Reply) => void>();
  private closed = false;

  constructor(private readonly ports: Pick<OutboxPorts, "key" | "send">) {}

  /** Returns the host's reply, or throws an error for people. */
  async ask(body: CommandBody, seenSeq: bigint): Promise<Reply["body"]> {
    const id = newUuid();
    const command = create(CommandSchema, { id, seenSeq, body });
    const sealed = this.ports.key.seal({ kind: "command", id }, toBinary(CommandSchema, command));
    const answered = new Promise<Reply>((resolve) => this.waiting.set(id, resolve));
    try {
      for (let attempt = 0; attempt < attempts && !this.closed; attempt++) {
        await this.ports.send(id, sealed, 0).catch((error: unknown) => {
          if (Refusal.of(error).action === Action.STOP) throw error;
        });
        const reply = await Promise.race([answered, new Promise<void>((resolve) => setTimeout(resolve, repeatMs))]);
        if (reply?.body.case === "receipt") throw new Error(reply.body.value.message || "The host refused.");
        if (reply) return reply.body;
      }
      throw new Error("The host did not answer. Try again once it is online.");
    } finally {
      this.waiting.delete(id);
    }
  }

  /** Gathers a long answer, asking at each offset in turn. */
  async gather(at: (offset: bigint) => CommandBody, seenSeq: bigint): Promise<Uint8Array> {
    const chunks: Uint8Array[] = [];
    let offset = 0n;
    let total: bigint | undefined;
    do {
      const reply = await this.ask(at(offset), seenSeq);
      if (reply.case !== "chunk") throw new Error("The host's answer is of a kind that this page does not know.");
      total ??= reply.value.total;
      if (reply.value.total !== total || (offset < total && reply.value.data.length === 0)) {
        throw new Error("It changed while it was being fetched. Try again.");
      }
      chunks.push(reply.value.data);
      offset += BigInt(reply.value.data.length);
    } while (offset < total);
    return concatBytes(...chunks);
  }

  /** Ends the repeats. */
  close(): void {
    this.closed = true;
  }

  /** Reports whether a query was waiting for this reply. */
  replied(id: string, reply: Reply): boolean {
    this.waiting.get(id)?.(reply);
    return this.waiting.has(id);
  }
}
