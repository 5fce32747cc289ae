// Sealing, as specified at perch.relay.v1.Suite. It is plain JavaScript because
// crypto.subtle is missing on a plain-HTTP origin, such as a relay on the LAN.
import { create, fromBinary } from "@bufbuild/protobuf";
import { gcm } from "@noble/ciphers/aes.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { concatBytes, randomBytes } from "@noble/hashes/utils.js";
import { fields, uuidText } from "./bytes";
import {
  type Event,
  type EventEnvelope,
  EventSchema,
  type Request,
  type Sealed,
  SealedSchema,
  Suite,
} from "./messages";

const nonceSize = 12;

/** Where a payload belongs. It opens nowhere else. */
export interface Place {
  kind: "event" | "draft" | "command" | "reply" | "push" | "pairing" | "unsent";
  number?: bigint;
  id?: string;
}

export class SealError extends Error {
  constructor(readonly fault: "suite" | "key" | "damaged") {
    super(
      {
        suite: "It is sealed in a way that this page does not know. Ask the relay's operator to upgrade Perch.",
        key: "It is sealed with another key.",
        damaged: "It is damaged or forged.",
      }[fault],
    );
  }
}

/** Seals and opens one session's payloads. */
export class Key {
  readonly id: number;

  constructor(
    private readonly session: string,
    readonly bytes: Uint8Array,
  ) {
    this.id = new DataView(sha256(bytes).buffer).getUint32(0);
  }

  seal(place: Place, plain: Uint8Array): Sealed {
    const nonce = randomBytes(nonceSize);
    const payload = concatBytes(nonce, this.cipher(place, nonce).encrypt(plain));
    return create(SealedSchema, { suite: Suite.AES_256_GCM, keyId: this.id, payload });
  }

  open(place: Place, sealed: Sealed | undefined): Uint8Array {
    if (sealed?.suite !== Suite.AES_256_GCM) throw new SealError("suite");
    if (sealed.keyId !== this.id) throw new SealError("key");
    try {
      return this.cipher(place, sealed.payload.subarray(0, nonceSize)).decrypt(sealed.payload.subarray(nonceSize));
    } catch {
      throw new SealError("damaged");
    }
  }

  openEvent({ seq, id, sealed }: EventEnvelope): Event {
    const uuid = uuidText(id);
    const event = fromBinary(EventSchema, this.open({ kind: "event", number: seq, id: uuid }, sealed));
    event.seq = seq;
    event.id = uuid;
    return event;
  }

  private cipher({ kind, number = 0n, id = "" }: Place, nonce: Uint8Array) {
    return gcm(this.bytes, nonce, fields("perch/v1", this.session, kind, String(number), id));
  }
}

/** What an answer says was shown: see Answer.digest. */
export function digest({ id, call, text, questions }: Request): Uint8Array {
  return sha256(
    fields(
      id,
      call?.name ?? "",
      call?.subject ?? "",
      call?.inputJson ?? "",
      text,
      ...(call?.diffs ?? []).flatMap((diff) => [diff.path, diff.patch]),
      ...questions.map((question) => question.text),
    ),
  );
}
