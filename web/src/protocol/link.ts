// Links, as specified at CreateLinkRequest.
import { equalBytes } from "@noble/ciphers/utils.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { concatBytes, utf8ToBytes } from "@noble/hashes/utils.js";
import { type Access, isSessionId, secretSize } from "./access";
import { fromBase64, toBase64Url } from "./bytes";
import { Key } from "./seal";

const version = 1;
const keySize = 32;
const checkSize = 4;
const readAt = 1 + secretSize;
const controlAt = readAt + keySize;

const check = (session: string, body: Uint8Array) =>
  sha256(concatBytes(utf8ToBytes(session), body)).subarray(0, checkSize);

export function formatFragment(session: string, secret: string, readKey: Key, controlKey?: Key): string {
  const keys = controlKey ? [readKey.bytes, controlKey.bytes] : [readKey.bytes];
  const body = concatBytes(Uint8Array.of(version), fromBase64(secret), ...keys);
  return toBase64Url(concatBytes(body, check(session, body)));
}

export const cutOff =
  "This link is cut off or mistyped. Copy the whole of it, with everything after the #, and try again.";

/** An id or a fragment without what mail, chat and an address bar put in and around it. */
function letters(text: string): string {
  return text
    .replace(/%([0-9a-f]{2})/gi, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)))
    .replace(/[^\w-]/g, "");
}

/** The first bytes of a fragment. What follows them may be the rest of a sentence. */
function firstBytes(text: string, size: number): Uint8Array | undefined {
  const start = text.slice(0, Math.ceil((size * 4) / 3));
  const bytes = start.length % 4 === 1 ? undefined : fromBase64(start);
  return bytes?.length === size && toBase64Url(bytes) === start ? bytes : undefined;
}

/** Reads a session's id from a link's path, or throws an error for people. */
export function parseSessionId(text: string): string {
  const id = letters(text).toLowerCase();
  if (!isSessionId(id)) throw new Error(cutOff);
  return id;
}

/** Reads the fragment of a login or pairing link, which is one secret. */
export function parseSecret(fragment: string): string | undefined {
  const bytes = firstBytes(letters(fragment), secretSize);
  return bytes && toBase64Url(bytes);
}

/** A session link's fragment as it was made, or an error for people. */
export function intactFragment(session: string, fragment: string): Uint8Array {
  const text = letters(fragment);
  const sizes = [controlAt + keySize + checkSize, controlAt + checkSize];
  const isIntact = (bytes?: Uint8Array) =>
    bytes && equalBytes(check(session, bytes.subarray(0, -checkSize)), bytes.subarray(-checkSize));
  // A newer link may be of any length.
  const bytes = [...sizes, (text.length * 3) >> 2].map((size) => firstBytes(text, size)).find(isIntact);
  if (bytes && bytes[0] !== version) {
    throw new Error("This link was made by a newer Perch. Ask the relay's operator to upgrade.");
  }
  if (!bytes || !sizes.includes(bytes.length)) throw new Error(cutOff);
  return bytes;
}

/** Reads a session link's fragment, or throws an error for people. */
export function parseFragment(session: string, fragment: string): Access {
  const body = intactFragment(session, fragment).subarray(0, -checkSize);
  const controlKey = body.length > controlAt ? new Key(session, body.slice(controlAt)) : undefined;
  return {
    session,
    secret: toBase64Url(body.subarray(1, readAt)),
    readKey: new Key(session, body.slice(readAt, controlAt)),
    controlKey: controlKey && (() => controlKey),
  };
}
