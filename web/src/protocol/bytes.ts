import { base64Decode, base64Encode } from "@bufbuild/protobuf/wire";
import { bytesToHex, concatBytes, randomBytes, utf8ToBytes } from "@noble/hashes/utils.js";

export const toBase64Url = (bytes: Uint8Array): string => base64Encode(bytes, "url");
/** Reads either alphabet, padded or not. */
export const fromBase64 = (text: string): Uint8Array => base64Decode(text);

/** Joins strings so that no two lists give the same bytes. */
export function fields(...texts: string[]): Uint8Array {
  const parts = texts.map((text) => utf8ToBytes(text));
  const joined = new Uint8Array(parts.reduce((size, part) => size + 4 + part.length, 0));
  let at = 0;
  for (const part of parts) {
    joined.set([part.length >>> 24, part.length >>> 16, part.length >>> 8, part.length], at);
    joined.set(part, at + 4);
    at += 4 + part.length;
  }
  return joined;
}

export function uuidText(bytes: Uint8Array): string {
  return bytesToHex(bytes).replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

/** A random UUID. crypto.randomUUID is missing on a plain-HTTP origin. */
export function newUuid(): string {
  const [version = 0, variant = 0] = randomBytes(2);
  const marks = Uint8Array.of(0x40 | (version & 0x0f), ...randomBytes(1), 0x80 | (variant & 0x3f));
  return uuidText(concatBytes(randomBytes(6), marks, randomBytes(7)));
}

/** Reads lower-case base32 with no padding. */
export function fromBase32(text: string): Uint8Array {
  const bits = [...text].map((c) => "abcdefghijklmnopqrstuvwxyz234567".indexOf(c).toString(2).padStart(5, "0"));
  return Uint8Array.from(bits.join("").match(/.{8}/g) ?? [], (byte) => Number.parseInt(byte, 2));
}
