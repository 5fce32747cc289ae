// The relay's transports for a browser: Connect for calls, and for Watch a WebSocket or a fallback.
import {
  create,
  type DescMessage,
  type DescMethodUnary,
  fromBinary,
  type MessageInitShape,
  type MessageShape,
  toBinary,
} from "@bufbuild/protobuf";
import { fromBase64 } from "./bytes";
import { Action, Reason, RefusalSchema, type SocketHello, type WatchResponse } from "./messages";
import { Ways } from "./ways";

/** Why something failed, and what to do next. */
export class Refusal extends Error {
  readonly action: Action;
  readonly reason: Reason;
  readonly retryAfterMs: number;

  constructor(from: { message: string; action?: Action; reason?: Reason; retryAfterMs?: number }) {
    super(from.message);
    this.action = from.action ?? Action.RETRY;
    this.reason = from.reason ?? Reason.UNSPECIFIED;
    this.retryAfterMs = from.retryAfterMs ?? 0;
  }

  /** An error that is no refusal came from the network or a proxy, and means retry. */
  static of(error: unknown): Refusal {
    return error instanceof Refusal ? error : new Refusal({ message: "The relay is not answering." });
  }
}

/** The receiving end of a stream. */
export interface Receiver {
  frame(frame: WatchResponse): void;
  end(error?: unknown): void;
}

export class Relay {
  private skewMs = 0;
  private readonly ways = new Ways();

  /** The URL ends in a slash, and may have a path. */
  constructor(readonly url: URL) {}

  /** The time on the relay's clock, to a second or so. It judges expiries, and ours may be wrong. */
  now(): number {
    return Date.now() + this.skewMs;
  }

  /** Makes one attempt at a call. It fails only with a Refusal. */
  async call<I extends DescMessage, O extends DescMessage>(
    method: DescMethodUnary<I, O>,
    request: MessageInitShape<I>,
    token?: string,
  ): Promise<MessageShape<O>> {
    const body = toBinary(method.input, create(method.input, request));
    // A dead connection must not hold a call for ever, nor a slow one fail a photo or a page of history.
    const stop = new AbortController();
    let deadline = setTimeout(() => stop.abort(), 15_000 + Math.ceil(body.length / 20));
    try {
      const response = await fetch(new URL(`${method.parent.typeName}/${method.name}`, this.url), {
        method: "POST",
        headers: {
          "content-type": "application/proto",
          "connect-protocol-version": "1",
          ...(token && { authorization: `Bearer ${token}` }),
        },
        body,
        signal: stop.signal,
      });
      clearTimeout(deadline);
      deadline = setTimeout(() => stop.abort(), 90_000);
      if (!response.ok) throw await refusalIn(response);
      // A captive portal answers anything with a page, which must not pass for an empty reply.
      if (response.headers.get("content-type") !== "application/proto") throw new Error("not the relay");
      this.skewMs = Date.parse(response.headers.get("date") ?? "") - Date.now() || 0;
      return fromBinary(method.output, new Uint8Array(await response.arrayBuffer()));
    } catch (error) {
      throw Refusal.of(error);
    } finally {
      clearTimeout(deadline);
    }
  }

  /** Opens one stream, and returns the function that drops it. */
  watch(hello: SocketHello, receiver: Receiver): () => void {
    return this.ways.watch(this.url, hello, receiver);
  }
}

export async function refusalIn(response: Response): Promise<Refusal> {
  const error: { details?: { type: string; value: string }[] } = await response.json().catch(() => ({}));
  const detail = error.details?.find(({ type }) => type === RefusalSchema.typeName);
  if (detail) return new Refusal(fromBinary(RefusalSchema, fromBase64(detail.value)));
  if (response.status === 413) {
    const message = "A proxy in front of the relay refused this as too large. Send less, or raise the proxy's limit.";
    return new Refusal({ message, action: Action.STOP, reason: Reason.TOO_LARGE });
  }
  return new Refusal({ message: `The relay's address answered with HTTP ${response.status}.` });
}
