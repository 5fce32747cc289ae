import { useLayoutEffect, useState } from "preact/hooks";
import { limits } from "../protocol/limits";
import { cutOff, parseSecret } from "../protocol/link";
import { Reason } from "../protocol/messages";
import { Refusal } from "../protocol/relay";
import { Confirm } from "../ui/Confirm";
import { useTask } from "../ui/hooks";
import { OpenLink } from "../ui/OpenLink";
import { Problem, Screen } from "../ui/Screen";
import { browserName, isBackFromSignOn, login, pair } from "./signIn";

/**
 * Spends a pairing link or an invite. It waits for a tap: the link works once,
 * and a preview, or a link that somebody else sent, must not sign a browser in.
 */
export function Join({ kind, signedIn }: { kind: "pair" | "login"; signedIn: boolean }) {
  const secret = parseSecret(location.hash);
  const task = useTask();
  const [name, setName] = useState(browserName);
  const [step, setStep] = useState<"ask" | "pairFirst" | "reset">("ask");
  const deviceName = name.trim() || browserName();
  const join = () =>
    task.run(async () => {
      if (!secret) return;
      try {
        await (kind === "pair" ? pair(secret, deviceName) : login(secret, deviceName));
      } catch (error) {
        if (Refusal.of(error).reason !== Reason.PAIRING_NEEDED) throw error;
        setStep("pairFirst");
      }
    });
  useLayoutEffect(() => {
    if (kind === "login") isBackFromSignOn().then((back) => (back ? join() : undefined), console.warn);
  }, []);

  if (!secret) {
    return (
      <Screen icon="alert" title="This link cannot be opened">
        <p>{cutOff}</p>
        <OpenLink />
      </Screen>
    );
  }
  if (step !== "ask") {
    return (
      <Screen icon="key" title="Pair this browser to get your keys">
        <p>
          Your sessions are sealed with a key that only your devices have. Run <code>perch pair</code> on one of them
          and scan its code, or paste its link.
        </p>
        <OpenLink />
        <button type="button" class="link quiet" onClick={() => setStep("reset")}>
          I have lost all my devices
        </button>
        {step === "reset" && (
          <Confirm
            title="Start with a new key?"
            action="Reset my key"
            onConfirm={() => login(secret, deviceName, { resetKey: true })}
            onClose={() => setStep("pairFirst")}
          >
            Every other device is signed out and its links stop working. This browser will not be able to read your
            earlier sessions.
          </Confirm>
        )}
      </Screen>
    );
  }
  return (
    <Screen title={kind === "pair" ? "Pair this browser" : "Sign this browser in"}>
      <p>
        It will be able to read and steer all your sessions. The link works once: to use it on a computer instead, give
        it to <code>perch login</code>.
      </p>
      {signedIn && (
        <p class="problem">
          This browser is already signed in. Going on ends that sign-in and the links that it made, and keeps its keys.
          Stop here unless you made this link, or asked for it.
        </p>
      )}
      <form
        class="open-link"
        onSubmit={(event) => {
          event.preventDefault();
          void join();
        }}
      >
        <label class="labelled">
          Name for this device
          <input
            class="field"
            dir="auto"
            maxLength={limits.name / 4}
            value={name}
            onInput={(event) => setName(event.currentTarget.value)}
          />
        </label>
        <button type="submit" class="button primary" disabled={task.busy}>
          {kind === "pair" ? "Pair" : "Sign in"}
        </button>
        <Problem text={task.problem} />
      </form>
      {/iPhone/.test(navigator.userAgent) && kind === "pair" && (
        <p class="hint">
          For notifications on an iPhone, first add Perch to the Home Screen, then paste this link there.
        </p>
      )}
    </Screen>
  );
}
