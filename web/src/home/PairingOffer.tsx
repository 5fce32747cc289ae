import { useLayoutEffect, useState } from "preact/hooks";
import { address } from "../browser/site";
import { newSecret } from "../protocol/access";
import type { Account } from "../protocol/account";
import { Reason, RelayService } from "../protocol/messages";
import { Pairing } from "../protocol/pairing";
import type { Tokens } from "../protocol/tokens";
import { CopyButton } from "../ui/CopyButton";
import { useTask } from "../ui/hooks";
import { LinkToCopy } from "../ui/LinkToCopy";
import { Message, Problem, Spinner } from "../ui/Screen";
import { usePoll } from "../ui/usePoll";

const pollMs = 1_000;

/** Shows a pairing link until a device has used it, or it has expired. */
export function PairingOffer({ accounts, tokens }: { accounts: Account[]; tokens: Tokens }) {
  const task = useTask();
  const [pairing, setPairing] = useState<Pairing>();
  useLayoutEffect(() => {
    const made = new Pairing(newSecret());
    void task.run(async () => {
      await tokens.call(RelayService.method.createPairing, { pairingId: made.id, keyring: made.seal(accounts) });
      setPairing(made);
    });
  }, []);
  if (pairing) return <Offered pairing={pairing} tokens={tokens} />;
  return task.problem ? <Problem text={task.problem} /> : <Spinner label="Making a link…" />;
}

function Offered({ pairing, tokens }: { pairing: Pairing; tokens: Tokens }) {
  const { answer, problem } = usePoll(
    {
      ask: () => tokens.call(RelayService.method.getPairing, { pairingId: pairing.id }),
      restMs: ({ device }) => (device ? undefined : pollMs),
    },
    [pairing],
  );
  if (answer?.device) {
    return (
      <Message icon="device" title="A device is paired">
        <p role="status">
          It is called <bdi>{answer.device.name}</bdi>. If it is not yours, revoke it and reset the key.
        </p>
      </Message>
    );
  }
  if (problem?.reason === Reason.NOT_FOUND) {
    return (
      <Message icon="clock" title="The link has expired">
        <p role="status">Close this, and pair again.</p>
      </Message>
    );
  }
  const url = address(`pair#${pairing.secret}`);
  return (
    <div class="stack">
      <LinkToCopy url={url} label="Pairing link" />
      <p class="hint">
        Scan this with a phone, or give the link to <code>perch login</code> on a computer. It works once, for ten
        minutes. Whoever uses it can read and steer all your sessions.
      </p>
      <CopyButton text={url} label="Copy link" />
    </div>
  );
}
