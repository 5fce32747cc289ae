// Links, as specified at CreateLinkRequest.
import { equalBytes } from "@noble/ciphers/utils.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { concatBytes, utf8ToBytes } from "@noble/hashes/utils.js";
import { type Access, secretSize } from "./access";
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

/** The bytes of a fragment, without the line breaks and closing punctuation that mail and chat add. */
function fragmentBytes(fragment: string): Uint8Array {
  const text = /^[\w-]*/.exec(fragment.replace(/^#|\s|%(20|0A|0D|09)/gi, ""))?.[0] ?? "";
  return fromBase64(text.length % 4 === 1 ? text.slice(0, -1) : text);
}

/** Reads the fragment of a login or pairing link, which is one secret. */
export function parseSecret(fragment: string): string | undefined {
  const bytes = fragmentBytes(fragment);
  return bytes.length === secretSize ? toBase64Url(bytes) : undefined;
}

/** Reads a link's fragment, or throws an error for people. */
export function parseFragment(session: string, fragment: string): Access {
  const bytes = fragmentBytes(fragment);
  const body = bytes.subarray(0, -checkSize);
  const intact = equalBytes(check(session, body), bytes.subarray(-checkSize));
  if (intact && body[0] !== version) {
    throw new Error("This link was made by a newer Perch. Ask the relay's operator to upgrade.");
  }
  if (!intact || (body.length !== controlAt && body.length !== controlAt + keySize)) {
    throw new Error(
      "This link is cut off or mistyped. Copy the whole of it, with everything after the #, and try again.",
    );
  }
  const controlKey = body.length > controlAt ? new Key(session, body.slice(controlAt)) : undefined;
  return {
    session,
    secret: toBase64Url(body.subarray(1, readAt)),
    readKey: new Key(session, body.slice(readAt, controlAt)),
    controlKey: controlKey && (() => controlKey),
  };
}
