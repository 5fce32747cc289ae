import { OpenLink } from "../ui/OpenLink";
import { Screen } from "../ui/Screen";

export function Welcome() {
  return (
    <Screen title="Follow your coding agents from anywhere">
      <p>
        To see all your sessions here, run <code>perch pair</code> on your computer and scan its code. Or open a link to
        one session.
      </p>
      <OpenLink />
    </Screen>
  );
}

export function SignedOut() {
  return (
    <Screen icon="key" title="This browser is signed out">
      <p>
        Its sign-in has expired or been revoked. Run <code>perch pair</code> on your computer and scan its code, or
        paste its link.
      </p>
      <OpenLink />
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
