import assert from "node:assert/strict";
import { test } from "node:test";
import { create, toBinary } from "@bufbuild/protobuf";
import { base64Encode } from "@bufbuild/protobuf/wire";
import { SocketHelloSchema, type WatchResponse, WatchResponseSchema } from "../src/protocol/messages";
import { Relay } from "../src/protocol/relay";
import { bySse } from "../src/protocol/sse";
import { Stream } from "../src/protocol/stream";
import { Tokens } from "../src/protocol/tokens";
import { fc } from "./seeded";

const url = new URL("http://127.0.0.1/");

/** What a receiver gets from a response that arrives in pieces of these sizes. */
function receive(body: Uint8Array<ArrayBuffer>, sizes: number[]): Promise<{ frames: WatchResponse[]; error: unknown }> {
  const pieces = new ReadableStream({
    start(controller) {
      for (let at = 0, i = 0; at < body.length; i++) {
        const piece = body.slice(at, at + (sizes[i % sizes.length] ?? 1));
        controller.enqueue(piece);
        at += piece.length;
      }
      controller.close();
    },
  });
  globalThis.fetch = async () => new Response(pieces, { headers: { "content-type": "text/event-stream" } });
  const frames: WatchResponse[] = [];
  return new Promise((resolve) =>
    bySse(url, create(SocketHelloSchema), {
      frame: (frame) => frames.push(frame),
      end: (error) => resolve({ frames, error }),
    }),
  );
}

const sizes = fc.array(fc.integer({ min: 1, max: 200 }), { minLength: 1 });
const frame = fc
  .tuple(fc.bigInt({ min: 1n, max: 2n ** 64n - 1n }), fc.uint8Array({ minLength: 1 }))
  .map(([seq, payload]) => create(WatchResponseSchema, { events: [{ seq, sealed: { payload } }] }));

test("server-sent events give the same frames however they are split, and a cut one gives none", async () => {
  const style = fc.record({
    eol: fc.constantFrom("\n", "\r\n"),
    gap: fc.constantFrom(" ", ""),
    mark: fc.constantFrom("", "\ufeff"),
  });
  await fc.assert(
    fc.asyncProperty(
      fc.array(frame, { maxLength: 5 }),
      style,
      sizes,
      fc.nat(),
      async (sent, { eol, gap, mark }, split, cut) => {
        const lines = sent.map((one) => `data:${gap}${base64Encode(toBinary(WatchResponseSchema, one))}`);
        const whole = lines.map((line) => `${line}${eol}id:${gap}1:00${eol}${eol}: still here …${eol}`).join("");
        const unfinished = lines[0]?.slice(0, cut % (lines[0].length + 1)) ?? "";
        const got = await receive(new TextEncoder().encode(mark + whole + unfinished), split);
        assert.deepEqual(got, { frames: sent, error: undefined });
      },
    ),
    { numRuns: 100 },
  );
});

test("data that is no frame ends the stream with an error, after the frames before it", async () => {
  await fc.assert(
    fc.asyncProperty(frame, fc.nat(), sizes, async (sent, cut, split) => {
      const bytes = toBinary(WatchResponseSchema, sent);
      const short = bytes.subarray(0, 1 + (cut % (bytes.length - 1)));
      const body = [bytes, short, bytes].map((data) => `data: ${base64Encode(data)}\n\n`).join("");
      const { frames, error } = await receive(new TextEncoder().encode(body), split);
      assert.deepEqual(frames, [sent]);
      assert.ok(error instanceof Error);
    }),
    { numRuns: 100 },
  );
});

test("whatever frames a relay drops, repeats or cuts short, a viewer gets each event once and in order", async () => {
  const last = 40;
  const step = fc.record({
    count: fc.integer({ min: 1, max: 5 }),
    fault: fc.constantFrom("", "", "drop", "repeat", "end"),
  });
  await fc.assert(
    fc.asyncProperty(fc.array(step), async (steps) => {
      const relay = new Relay(url);
      relay.watch = ({ watch }, receiver) => {
        let seq = watch?.start.case === "after" ? watch.start.value.seq : 0n;
        queueMicrotask(() => {
          try {
            while (seq < last) {
              // A viewer with no cursor takes any event as its first, so faults begin after that.
              const { count, fault } = (seq > 0n && steps.shift()) || { count: 1, fault: "" };
              const events = Array.from({ length: count }, () => ({ seq: ++seq })).filter((event) => event.seq <= last);
              if (fault === "end") break;
              const times = fault === "drop" ? 0 : fault === "repeat" ? 2 : 1;
              for (let i = 0; i < times; i++) receiver.frame(create(WatchResponseSchema, { events }));
            }
            receiver.end();
          } catch (error) {
            receiver.end(error);
          }
        });
        return () => {};
      };
      const tokens = new Tokens(relay, {});
      tokens.get = async () => ({ text: "", sender: undefined, renewAt: Number.POSITIVE_INFINITY });
      const seen: number[] = [];
      const stream = new Stream(
        tokens,
        { sessionId: "", viewerId: "", tail: 1 },
        {
          frame: ({ events }) => seen.push(...events.map(({ seq }) => Number(seq))),
          lost: () => queueMicrotask(() => (seen.includes(last) ? stream.close() : stream.wake())),
        },
      );
      await stream.run();
      assert.deepEqual(
        seen,
        Array.from({ length: last }, (_, i) => i + 1),
      );
    }),
    { numRuns: 100 },
  );
});
