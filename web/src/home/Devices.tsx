import { equalBytes } from "@noble/ciphers/utils.js";
import { useLayoutEffect, useState } from "preact/hooks";
import { saveDevice } from "../browser/identity";
import { credentialId } from "../protocol/access";
import { Account } from "../protocol/account";
import { type Device, signsOut } from "../protocol/device";
import { type DeviceInfo, Reason, RelayService } from "../protocol/messages";
import { Refusal } from "../protocol/relay";
import type { Tokens } from "../protocol/tokens";
import { relativeTime } from "../text/format";
import { Confirm } from "../ui/Confirm";
import { useTask, useTitle } from "../ui/hooks";
import { Page, Section } from "../ui/Page";
import { Problem } from "../ui/Screen";
import { Sheet } from "../ui/Sheet";
import { Notifications } from "./Notifications";
import { PairingOffer } from "./PairingOffer";
import { forget } from "./signIn";
import { SignedOut } from "./Welcome";

interface Props {
  device: Device;
  tokens: Tokens;
}

/** Adds the start of its id to each name that an earlier device has too, as "perch devices" does. */
const tellApart = (devices: DeviceInfo[]): DeviceInfo[] =>
  devices.map((device, i) =>
    devices.findIndex(({ name }) => name === device.name) < i
      ? { ...device, name: `${device.name}-${device.id.slice(0, 4)}` }
      : device,
  );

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
    await forget(device);
  };
  const resetKey = async () => {
    // The listing says which key is current, so nothing is paired until there is a new one.
    setListing(undefined);
    const account = Account.random();
    device.accounts.unshift(account);
    await saveDevice(device);
    await tokens.call(RelayService.method.resetKey, { keyFingerprint: account.fingerprint() });
  };
  // After a reset that did not reach the relay, our first key is not the current one.
  const isCurrent = (account: Account) =>
    Number(listing !== undefined && equalBytes(account.fingerprint(), listing.keyFingerprint));
  const keyring = [...device.accounts].sort((a, b) => isCurrent(b) - isCurrent(a));
  return (
    <Page
      back
      title="Devices and notifications"
      subtitle={
        listing && (
          <>
            Signed in as <bdi>{listing.user}</bdi>
          </>
        )
      }
    >
      <Notifications tokens={tokens} />
      <Section title="Devices">
        <Problem text={task.problem} />
        <ul class="records">
          {tellApart(listing?.devices ?? []).map((other) => (
            <li key={other.id}>
              <span>
                <bdi>{other.name}</bdi>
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
      </Section>
      <Section title="Account key">
        <p class="hint">If a device is lost or stolen, reset the key, so that it cannot read your future sessions.</p>
        <button type="button" class="button deny" onClick={() => setAsking("reset")}>
          Reset the key
        </button>
      </Section>
      {asking === "pair" && (
        <Sheet title="Pair another device" onClose={close}>
          <PairingOffer accounts={keyring} tokens={tokens} />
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
          It is signed out at once, and the links that it made stop working. It still has your key, so if it is lost,
          reset the key too.
        </Confirm>
      )}
    </Page>
  );
}
