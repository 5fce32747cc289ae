// Finds the way that a stream gets through this network.
import { fromBinary, toBinary } from "@bufbuild/protobuf";
import { Reason, type SocketHello, SocketHelloSchema, WatchResponseSchema } from "./messages";
import { type Receiver, Refusal } from "./relay";
import { byPolling, bySse } from "./sse";

/** How long a way has to itself. A proxy may hold a request without refusing it. */
const headStartMs = 2_000;
/** How long a fallback comes first. It is short, because a phone changes networks. */
const memoryMs = 3_600_000;

function bySocket(relay: URL, hello: SocketHello, receiver: Receiver): () => void {
  const socket = new WebSocket(new URL("ws/watch", relay).href.replace(/^http/, "ws"));
  socket.binaryType = "arraybuffer";
  socket.onopen = () => socket.send(toBinary(SocketHelloSchema, hello));
  socket.onclose = () => receiver.end();
  socket.onmessage = ({ data }: MessageEvent<ArrayBuffer>) => {
    try {
      receiver.frame(fromBinary(WatchResponseSchema, new Uint8Array(data)));
    } catch (error) {
      receiver.end(error);
    }
  };
  return () => {
    socket.onopen = socket.onclose = socket.onmessage = null;
    socket.close();
  };
}

const bestFirst = [bySocket, bySse, byPolling];

export class Ways {
  private worked = { way: bySocket, until: 0 };

  /**
   * Opens one stream, and returns the function that drops it. Each way starts when the one
   * before has failed or had its head start, and the first to bring a frame is kept.
   */
  watch(relay: URL, hello: SocketHello, receiver: Receiver): () => void {
    const first = Date.now() < this.worked.until ? this.worked.way : bySocket;
    const waiting = [first, ...bestFirst.filter((way) => way !== first)];
    const running = new Map<typeof first, () => void>();
    let timer: ReturnType<typeof setTimeout> | undefined;
    const dropAllBut = (kept?: typeof first) => {
      clearTimeout(timer);
      waiting.length = 0;
      for (const [way, drop] of running) if (way !== kept && running.delete(way)) drop();
    };
    const startNext = () => {
      clearTimeout(timer);
      const way = waiting.shift();
      if (!way) return;
      timer = setTimeout(startNext, headStartMs);
      const drop = way(relay, hello, {
        frame: (frame) => {
          dropAllBut(way);
          if (way !== first && frame.notice.case === "opened") this.worked = { way, until: Date.now() + memoryMs };
          receiver.frame(frame);
        },
        end: (error) => {
          running.delete(way);
          drop();
          const fromRelay = Refusal.of(error).reason !== Reason.UNSPECIFIED;
          if (fromRelay || running.size + waiting.length === 0) receiver.end(error);
          else startNext();
        },
      });
      running.set(way, drop);
    };
    startNext();
    return () => dropAllBut();
  }
}
