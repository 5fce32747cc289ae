import { create } from "@bufbuild/protobuf";
import { Backoff } from "./backoff";
import { Action, type EventEnvelope, SocketHelloSchema, type WatchResponse } from "./messages";
import { Refusal } from "./relay";
import type { Token, Tokens } from "./tokens";

const protocolVersion = 1;
/** How long the relay has to send its first frame. */
const openingMs = 10_000;
/** A connection that lasted this long was sound, so the back-off starts afresh. */
const soundMs = 5_000;
const mostSlack = 8;

export interface StreamHandler {
  /** A frame, with events that follow the last with no gap or repeat. Throwing a Refusal ends the connection. */
  frame(frame: WatchResponse, token: Token): void;
  /** The connection is lost. After reset, forget all that was shown; after stop, nothing follows. */
  lost(refusal: Refusal): void;
}

/** A viewer's stream: one cursor, carried across any number of connections. */
export class Stream {
  /** Whether a person can see the session, which holds pushes back. The relay learns of a change at the next wake. */
  looking = true;
  private cursor: EventEnvelope | undefined;
  private readonly backoff = new Backoff();
  private hangUp: (() => void) | undefined;
  private closed = false;
  /**
   * Stretches the wait for a frame. A browser cannot tell a dead link from a large frame on a
   * slow one, and the same wait would cut that frame short on every connection.
   */
  private slack = 1;

  constructor(
    private readonly tokens: Tokens,
    private readonly request: { sessionId: string; viewerId: string; tail: number },
    private readonly handler: StreamHandler,
  ) {}

  async run(): Promise<void> {
    while (!this.closed) {
      const began = performance.now();
      let token: Token | undefined;
      try {
        token = await this.tokens.get();
        if (!this.closed) await this.connect(token);
      } catch (error) {
        if (this.closed) return;
        const refusal = Refusal.of(error);
        if (refusal.action === Action.RENEW && token) this.tokens.discard(token);
        if (refusal.action === Action.RESET) this.cursor = undefined;
        this.handler.lost(refusal);
        if (refusal.action === Action.STOP) return;
        if (performance.now() - began > soundMs) this.backoff.reset();
        await this.backoff.wait(refusal.retryAfterMs);
      }
    }
  }

  /** Reconnects now. A page that slept cannot tell a quiet connection from a dead one. */
  wake(): void {
    this.backoff.reset();
    this.hangUp?.();
  }

  close(): void {
    this.closed = true;
    this.wake();
  }

  /** Runs one connection. It resolves if we hung up, and rejects if the connection was lost. */
  private connect(token: Token): Promise<void> {
    const { sessionId, viewerId, tail } = this.request;
    const hello = create(SocketHelloSchema, {
      token: token.text,
      watch: {
        protocol: { version: protocolVersion },
        sessionId,
        viewerId,
        looking: this.looking,
        start: this.cursor
          ? { case: "after", value: { seq: this.cursor.seq, id: this.cursor.id } }
          : { case: "tail", value: tail },
      },
    });
    return new Promise((resolve, reject) => {
      const ending = (settle: (error?: unknown) => void) => (error?: unknown) => {
        clearTimeout(watchdog);
        clearTimeout(renewal);
        this.hangUp = undefined;
        drop();
        settle(error);
      };
      const end = ending(reject);
      const hangUp = ending(() => resolve());
      let silenceMs = openingMs;
      const awaitFrame = () =>
        setTimeout(() => {
          this.slack = Math.min(2 * this.slack, mostSlack);
          end();
        }, silenceMs * this.slack);
      const drop = this.tokens.relay.watch(hello, {
        end,
        frame: (frame) => {
          const { notice } = frame;
          if (notice.case === "refusal") throw new Refusal(notice.value);
          if (notice.case === "opened") silenceMs = notice.value.heartbeatMs * 2.5 || openingMs;
          // Notices may come ahead of the large frame, so they prove nothing.
          if (frame.events.length > 0 || !notice.case) this.slack = Math.max(1, this.slack / 2);
          clearTimeout(watchdog);
          watchdog = awaitFrame();
          this.advance(frame.events);
          this.handler.frame(frame, token);
        },
      });
      let watchdog = awaitFrame();
      const renewal = setTimeout(
        () => {
          this.tokens.discard(token);
          hangUp();
        },
        // Timers overflow at 2³¹ ms, and would then fire at once.
        Math.min(token.renewAt - performance.now(), 2 ** 30),
      );
      this.hangUp = hangUp;
    });
  }

  private advance(events: EventEnvelope[]): void {
    let last = this.cursor;
    for (const event of events) {
      if (last && event.seq !== last.seq + 1n) throw new Refusal({ message: "The relay sent events out of order." });
      last = event;
    }
    this.cursor = last;
  }
}
