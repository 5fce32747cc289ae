import { equalBytes } from "@noble/ciphers/utils.js";
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { forgetDevice, saveDevice } from "../browser/identity";
import { forgetAll } from "../browser/local";
import { pushIsOn, setPush, whyNoPush } from "../browser/push";
import { address, root } from "../browser/site";
import { credentialId, newSecret } from "../protocol/access";
import { Account } from "../protocol/account";
import { type Device, signsOut } from "../protocol/device";
import { type DeviceInfo, Reason, RelayService } from "../protocol/messages";
import { Pairing } from "../protocol/pairing";
import { Refusal } from "../protocol/relay";
import type { Tokens } from "../protocol/tokens";
import { relativeTime } from "../text/format";
import { Confirm } from "../ui/Confirm";
import { CopyButton } from "../ui/CopyButton";
import { useTask, useTitle } from "../ui/hooks";
import { Icon } from "../ui/Icon";
import { QrCode } from "../ui/QrCode";
import { Message, Problem, Spinner } from "../ui/Screen";
import { Sheet } from "../ui/Sheet";
import { SignedOut } from "./Welcome";

const pairingPollMs = 1_000;

interface Props {
  device: Device;
  tokens: Tokens;
}

export function Devices({ device, tokens }: Props) {
  const task = useTask();
  const [listing, setListing] = useState<{ user: string; devices: DeviceInfo[]; keyFingerprint: Uint8Array }>();
  const [refusal, setRefusal] = useState<Refusal>();
  const [asking, setAsking] = useState<"pair" | "signOut" | "reset" | DeviceInfo>();
  const ownId = credentialId(device.secret);
  useTitle("Devices");
  const list = () =>
    task.run(async () => {
      try {
        setListing(await tokens.call(RelayService.method.listDevices, {}));
      } catch (error) {
        setRefusal(Refusal.of(error));
        throw error;
      }
    });
  useLayoutEffect(() => void list(), []);
  if (refusal && signsOut(refusal)) return <SignedOut device={device} problem={refusal} />;

  const close = () => {
    setAsking(undefined);
    void list();
  };
  const revoke = async (deviceId: string) => void (await tokens.call(RelayService.method.revokeDevice, { deviceId }));
  const signOut = async () => {
    await revoke(ownId).catch((error: unknown) => {
      if (Refusal.of(error).reason !== Reason.BAD_CREDENTIAL) throw error;
    });
    await forgetDevice(root, device);
    forgetAll();
    location.replace(address("./"));
  };
  const resetKey = async () => {
    const account = Account.random();
    device.accounts.unshift(account);
    await saveDevice(root, device);
    await tokens.call(RelayService.method.resetKey, { keyFingerprint: account.fingerprint() });
  };
  // After a reset that did not reach the relay, our first key is not the current one.
  const isCurrent = (account: Account) =>
    Number(listing !== undefined && equalBytes(account.fingerprint(), listing.keyFingerprint));
  const keyring = [...device.accounts].sort((a, b) => isCurrent(b) - isCurrent(a));
  return (
    <div class="page">
      <header class="top">
        <div class="bar column">
          <a class="icon-button" href={address("./")} aria-label="All sessions">
            <Icon name="back" />
          </a>
          <div class="heading">
            <h1>Devices and notifications</h1>
            <p class="clip">{listing && `Signed in as ${listing.user}`}</p>
          </div>
        </div>
      </header>
      <main>
        <div class="column home">
          <Notifications tokens={tokens} />
          <section aria-label="Devices">
            <h2>Devices</h2>
            <Problem text={task.problem} />
            <ul class="records">
              {listing?.devices.map((other) => (
                <li key={other.id}>
                  <span>
                    {other.name}
                    <small>{other.id === ownId ? "This browser" : `Added ${relativeTime(other.createdUnix)}`}</small>
                  </span>
                  <button
                    type="button"
                    class="link danger"
                    onClick={() => setAsking(other.id === ownId ? "signOut" : other)}
                  >
                    {other.id === ownId ? "Sign out" : "Revoke"}
                    <span class="unseen"> {other.name}</span>
                  </button>
                </li>
              ))}
            </ul>
            <button type="button" class="button primary" disabled={!listing} onClick={() => setAsking("pair")}>
              Pair another device
            </button>
          </section>
          <section aria-label="Account key">
            <h2>Account key</h2>
            <p class="hint">
              If a device is lost or stolen, reset the key, so that it cannot read your future sessions.
            </p>
            <button type="button" class="button deny" onClick={() => setAsking("reset")}>
              Reset the key
            </button>
          </section>
        </div>
      </main>
      {asking === "pair" && (
        <Sheet title="Pair another device" onClose={close}>
          <Offer accounts={keyring} tokens={tokens} />
        </Sheet>
      )}
      {asking === "signOut" && (
        <Confirm title="Sign out?" action="Sign out" onConfirm={signOut} onClose={close}>
          This browser forgets its keys, and the links that it made stop working.
          {listing?.devices.length === 1 && " It is your only device, so nothing else can read your sessions."}
        </Confirm>
      )}
      {asking === "reset" && (
        <Confirm title="Reset the key?" action="Reset, and sign the others out" onConfirm={resetKey} onClose={close}>
          Every other device is signed out, with its links, and must be paired again. This browser can still read your
          earlier sessions.
        </Confirm>
      )}
      {typeof asking === "object" && (
        <Confirm title={`Revoke ${asking.name}?`} action="Revoke" onConfirm={() => revoke(asking.id)} onClose={close}>
          It is signed out at once, and the links that it made stop working.
        </Confirm>
      )}
    </div>
  );
}

function Notifications({ tokens }: Pick<Props, "tokens">) {
  const task = useTask();
  const on = pushIsOn();
  const obstacle = whyNoPush();
  return (
    <section aria-label="Notifications">
      <h2>Notifications</h2>
      <p class="hint">
        {obstacle ??
          `${on ? "You are" : "Be"} told here when a session needs you or finishes, unless you are looking at it.`}
      </p>
      <Problem text={task.problem} />
      {!obstacle && (
        <button type="button" class="button" disabled={task.busy} onClick={() => task.run(() => setPush(tokens, !on))}>
          <Icon name="bell" />
          Turn notifications {on ? "off" : "on"}
        </button>
      )}
    </section>
  );
}

/** Shows a pairing link until a device has used it, or it has expired. */
function Offer({ accounts, tokens }: { accounts: Account[]; tokens: Tokens }) {
  const task = useTask();
  const [pairing, setPairing] = useState<Pairing>();
  const [outcome, setOutcome] = useState<{ title: string; text: string }>();
  useLayoutEffect(() => {
    const made = new Pairing(newSecret());
    void task.run(async () => {
      await tokens.call(RelayService.method.createPairing, { pairingId: made.id, keyring: made.seal(accounts) });
      setPairing(made);
    });
  }, []);
  useEffect(() => {
    if (!pairing || outcome) return;
    const timer = setInterval(async () => {
      try {
        const { device } = await tokens.call(RelayService.method.getPairing, { pairingId: pairing.id });
        if (device)
          setOutcome({
            title: `${device.name} is paired`,
            text: "If that is not your device, revoke it and reset the key.",
          });
      } catch (error) {
        if (Refusal.of(error).reason === Reason.NOT_FOUND)
          setOutcome({ title: "The link has expired", text: "Close this, and pair again." });
      }
    }, pairingPollMs);
    return () => clearInterval(timer);
  }, [pairing, outcome]);

  if (outcome) {
    return (
      <Message icon="device" title={outcome.title}>
        <p role="status">{outcome.text}</p>
      </Message>
    );
  }
  if (!pairing) return task.problem ? <Problem text={task.problem} /> : <Spinner label="Making a link…" />;
  const url = address(`pair#${pairing.secret}`);
  return (
    <div class="stack">
      <QrCode text={url} label="The pairing link as a QR code" />
      <p class="hint">
        Scan this with a phone, or give the link to <code>perch login</code> on a computer. It works once, for ten
        minutes. Whoever uses it can read and steer all your sessions.
      </p>
      <input
        class="field"
        readOnly
        aria-label="Pairing link"
        value={url}
        onFocus={(event) => event.currentTarget.select()}
      />
      <CopyButton text={url} label="Copy link" />
    </div>
  );
}
