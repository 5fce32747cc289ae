// The screens of a browser that is not signed in.
import { useState } from "preact/hooks";
import { relay } from "../browser/site";
import type { Device } from "../protocol/device";
import { Reason, RelayService } from "../protocol/messages";
import type { Refusal } from "../protocol/relay";
import { Confirm } from "../ui/Confirm";
import { useTask } from "../ui/hooks";
import { OpenLink } from "../ui/OpenLink";
import { Problem, Screen } from "../ui/Screen";
import { usePoll } from "../ui/usePoll";
import { forget, signOn } from "./signIn";

/** Shown only where the relay has an identity provider. */
function SignOn({ lapsed }: { lapsed?: Device }) {
  const task = useTask();
  const { answer, problem } = usePoll(
    { ask: () => relay.call(RelayService.method.describeRelay, {}), restMs: () => undefined },
    [],
  );
  return (
    <>
      {answer?.singleSignOn && (
        <button type="button" class="button full" onClick={() => task.run(() => signOn(lapsed))}>
          Sign in with your organisation
        </button>
      )}
      <Problem text={problem?.message ?? task.problem} />
    </>
  );
}

/** A refusal does not erase the keys by itself: a relay that has lost its records gives the same one. */
function Forget({ device }: { device: Device }) {
  const [asking, setAsking] = useState(false);
  return (
    <>
      <button type="button" class="link quiet" onClick={() => setAsking(true)}>
        Remove my keys from this browser
      </button>
      {asking && (
        <Confirm
          title="Remove your keys?"
          action="Remove them"
          onConfirm={() => forget(device)}
          onClose={() => setAsking(false)}
        >
          If none of your other devices has them, nothing can read your earlier sessions.
        </Confirm>
      )}
    </>
  );
}

export function Welcome() {
  return (
    <Screen title="Follow your coding agents from anywhere">
      <p>
        To see all your sessions here, run <code>perch pair</code> on your computer and scan its code. Or open a link to
        one session.
      </p>
      <OpenLink />
      <SignOn />
    </Screen>
  );
}

export function SignedOut({ device, problem }: { device: Device; problem: Refusal }) {
  if (problem.reason === Reason.SIGN_IN_NEEDED) {
    return (
      <Screen icon="clock" title="It is time to sign in again">
        <p>This relay asks everyone to sign in now and then. Your sessions and keys are as you left them.</p>
        <SignOn lapsed={device} />
        <Forget device={device} />
      </Screen>
    );
  }
  return (
    <Screen icon="key" title="This browser is signed out">
      <p>
        The relay no longer knows it. Run <code>perch pair</code> on your computer and scan its code, or paste its link.
      </p>
      <OpenLink />
      <SignOn />
      <Forget device={device} />
    </Screen>
  );
}

export function NoKey() {
  return (
    <Screen icon="key" title="This browser has no key to this session">
      <p>
        A link carries its key after the #, and this address has none. Paste the whole link, or run{" "}
        <code>perch pair</code> on the computer that started the session.
      </p>
      <OpenLink />
    </Screen>
  );
}
