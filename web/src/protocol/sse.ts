// Watch as server-sent events, for networks that let no WebSocket through.
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { fromBase64 } from "./bytes";
import { type SocketHello, WatchRequestSchema, type WatchResponse, WatchResponseSchema } from "./messages";
import { type Receiver, refusalIn } from "./relay";

/** Reads one response to its end. EventSource cannot send a token in a header. */
async function read(
  url: URL,
  hello: SocketHello,
  signal: AbortSignal,
  take: (frame: WatchResponse, id?: string) => void,
  lastId?: string,
): Promise<void> {
  const response = await fetch(url, {
    method: "POST",
    headers: {
      "content-type": "application/proto",
      authorization: `Bearer ${hello.token}`,
      ...(lastId && { "last-event-id": lastId }),
    },
    body: toBinary(WatchRequestSchema, hello.watch ?? create(WatchRequestSchema)),
    signal,
  });
  if (!response.ok) throw await refusalIn(response);
  if (!response.body || !response.headers.get("content-type")?.startsWith("text/event-stream")) {
    throw new Error("not the relay");
  }
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  let id: string | undefined;
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const lines = part.value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    for (const line of lines) {
      signal.throwIfAborted();
      // The relay writes each event's data on one line. A proxy may write the lines anew, with CRLF or no space.
      const [, field, value = ""] = /^(id|data): ?([^\r]*)/.exec(line) ?? [];
      if (field === "id") id = value;
      if (field === "data") take(fromBinary(WatchResponseSchema, fromBase64(value)), id);
    }
  }
}

function running(receiver: Receiver, run: (signal: AbortSignal) => Promise<void>): () => void {
  const stop = new AbortController();
  const end = (error?: unknown) => stop.signal.aborted || receiver.end(error);
  run(stop.signal).then(end, end);
  return () => stop.abort();
}

/** One response that never ends. */
export function bySse(relay: URL, hello: SocketHello, receiver: Receiver): () => void {
  return running(receiver, (signal) => read(new URL("sse/watch", relay), hello, signal, receiver.frame));
}

/** One short response after another, which the receiver sees as one stream. */
export function byPolling(relay: URL, hello: SocketHello, receiver: Receiver): () => void {
  return running(receiver, async (signal) => {
    let waitMs = 0;
    let lastId: string | undefined;
    const take = (frame: WatchResponse, id?: string) => {
      lastId = id ?? lastId;
      if (frame.notice.case !== "opened") return receiver.frame(frame);
      const { presence, heartbeatMs, headSeq } = frame.notice.value;
      if (waitMs === 0) receiver.frame(frame);
      else if (presence) receiver.frame(create(WatchResponseSchema, { notice: { case: "presence", value: presence } }));
      waitMs = heartbeatMs || 1_000;
      // An empty session has no event to go on from.
      if (headSeq === 0n && hello.watch?.start.case !== "after") lastId ??= "0";
    };
    for (;;) await read(new URL(`sse/watch?poll=${waitMs}`, relay), hello, signal, take, lastId);
  });
}
