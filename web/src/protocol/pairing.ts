// Pairing, as specified in account.proto: the account keys cross the relay under a secret that it never learns.
import { hkdf } from "@noble/hashes/hkdf.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { concatBytes, utf8ToBytes } from "@noble/hashes/utils.js";
import { credentialId } from "./access";
import { Account } from "./account";
import { fields, toBase64Url } from "./bytes";
import type { Sealed } from "./messages";
import { Key } from "./seal";

const keySize = 32;

export class Pairing {
  readonly invite: string;
  readonly id: string;
  private readonly key: Key;

  constructor(readonly secret: string) {
    const derive = (info: string, size: number) => hkdf(sha256, utf8ToBytes(secret), undefined, fields(info), size);
    this.invite = toBase64Url(derive("perch/v1 pairing invite", 16));
    this.id = credentialId(this.invite);
    this.key = new Key("", derive("perch/v1 pairing key", keySize));
  }

  seal(accounts: Account[]): Sealed {
    return this.key.seal({ kind: "pairing", id: this.id }, concatBytes(...accounts.map(({ bytes }) => bytes)));
  }

  open(keyring: Sealed | undefined): Account[] {
    const keys = this.key.open({ kind: "pairing", id: this.id }, keyring);
    return Array.from(
      { length: keys.length / keySize },
      (_, i) => new Account(keys.slice(i * keySize, (i + 1) * keySize)),
    );
  }
}
