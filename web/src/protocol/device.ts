import { create } from "@bufbuild/protobuf";
import { type Access, credentialId, newSecret } from "./access";
import type { Account } from "./account";
import { formatFragment } from "./link";
import { Reason, RelayService, Role, SenderSchema } from "./messages";
import type { Refusal } from "./relay";
import type { Tokens } from "./tokens";

/** A signed-in device: a credential for the relay, and the account keys that open the user's sessions. */
export class Device {
  constructor(
    readonly secret: string,
    /** The current key first, then those that it replaced. */
    readonly accounts: Account[],
  ) {}

  /** Undefined if the session was made with a key that this device lacks. */
  access(session: string): Access | undefined {
    const account = this.accounts.find((candidate) => candidate.claim(session));
    return (
      account && {
        session,
        secret: this.secret,
        claim: account.claim(session),
        readKey: account.readKey(session),
        controlKey: (sender) => account.controlKey(session, sender),
      }
    );
  }
}

/** Whether a refusal means that a device must sign in again. */
export const signsOut = ({ reason }: Refusal): boolean =>
  reason === Reason.BAD_CREDENTIAL || reason === Reason.SIGN_IN_NEEDED;

/** Registers a link to a session that a device has open, and returns it. The relay never sees its keys. */
export async function createLink(
  access: Access,
  tokens: Tokens,
  terms: { role: Role; name: string; expiresUnix: bigint },
): Promise<{ id: string; fragment: string }> {
  const secret = newSecret();
  const link = create(SenderSchema, { id: credentialId(secret), ...terms });
  await tokens.call(RelayService.method.createLink, { sessionId: access.session, link });
  const controlKey = link.role > Role.VIEW ? access.controlKey?.(link) : undefined;
  return { id: link.id, fragment: formatFragment(access.session, secret, access.readKey, controlKey) };
}
