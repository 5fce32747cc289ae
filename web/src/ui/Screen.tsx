import type { ComponentChildren } from "preact";
import { address } from "../browser/site";
import { useTitle } from "./hooks";
import { Icon, type IconName } from "./Icon";

export const Logo = () => <img class="logo" src={address("icon.svg")} alt="" />;

interface Props {
  icon?: IconName;
  title: string;
  children?: ComponentChildren;
}

/** Says what is going on and what to do next, where there is nothing else to show. */
export function Message({ icon, title, children }: Props) {
  return (
    <div class="message">
      {icon ? (
        <span class="message-icon">
          <Icon name={icon} />
        </span>
      ) : (
        <Logo />
      )}
      <h2>{title}</h2>
      {children}
    </div>
  );
}

/** A page that is one message. */
export function Screen(props: Props) {
  useTitle(props.title);
  return (
    <main class="screen">
      <h1 class="unseen">Perch</h1>
      <Message {...props} />
    </main>
  );
}

export function Problem({ text }: { text: string | undefined }) {
  if (!text) return null;
  return (
    <p class="problem" role="alert">
      {text}
    </p>
  );
}

export function Spinner({ label }: { label: string }) {
  return (
    <p class="waiting" role="status">
      <span class="spinner" />
      {label}
    </p>
  );
}
