import { equalBytes } from "@noble/ciphers/utils.js";
import { hkdf } from "@noble/hashes/hkdf.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { concatBytes, randomBytes, utf8ToBytes } from "@noble/hashes/utils.js";
import { fields, fromBase32 } from "./bytes";
import type { Sender } from "./messages";
import { Key } from "./seal";

/** A user's account key, from which every other key derives. */
export class Account {
  constructor(readonly bytes: Uint8Array) {}

  static random(): Account {
    return new Account(randomBytes(32));
  }

  fingerprint(): Uint8Array {
    return this.derive(undefined, "perch/v1 fingerprint").subarray(0, 16);
  }

  /** The proof that a session is this account's, if it is. */
  claim(session: string): Uint8Array | undefined {
    const id = fromBase32(session);
    const nonce = id.subarray(0, 8);
    const claim = this.derive(nonce, "perch/v1 claim");
    return equalBytes(sha256(concatBytes(nonce, claim)).subarray(0, 12), id.subarray(8)) ? claim : undefined;
  }

  readKey(session: string): Key {
    return new Key(session, this.derive(utf8ToBytes(session), "perch/v1 read"));
  }

  controlKey(session: string, { id, role, expiresUnix, name }: Sender): Key {
    return new Key(
      session,
      this.derive(utf8ToBytes(session), "perch/v1 control", id, `${role}`, `${expiresUnix}`, name),
    );
  }

  private derive(salt: Uint8Array | undefined, ...info: string[]): Uint8Array {
    return hkdf(sha256, this.bytes, salt, fields(...info), 32);
  }
}
