import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, randomBytes, utf8ToBytes } from "@noble/hashes/utils.js";
import { toBase64Url } from "./bytes";
import type { Sender } from "./messages";
import type { Key } from "./seal";

/** All that it takes to open one session, from a link or from a device's account key. */
export interface Access {
  session: string;
  /** The credential that the relay trades for tokens. */
  secret: string;
  /** A device's proof that the session is its user's. */
  claim?: Uint8Array;
  readKey: Key;
  /** The key of this sender's commands. A viewer-only link has none. */
  controlKey?: (sender: Sender) => Key;
}

export const secretSize = 16;

export const newSecret = (): string => toBase64Url(randomBytes(secretSize));

/** The id under which a relay knows a secret. */
export const credentialId = (secret: string): string => bytesToHex(sha256(utf8ToBytes(secret)).subarray(0, 16));

export const isSessionId = (text: string): boolean => /^[a-z2-7]{32}$/.test(text);
