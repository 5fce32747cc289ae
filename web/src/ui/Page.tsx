import type { ComponentChildren } from "preact";
import { address } from "../browser/site";
import { Icon } from "./Icon";
import { Logo } from "./Screen";

interface HeadingProps {
  title: string;
  subtitle?: ComponentChildren;
  /** Whether there is a list of sessions to go back to. */
  back?: boolean;
}

export function Heading({ title, subtitle, back }: HeadingProps) {
  return (
    <>
      {back ? (
        <a class="icon-button" href={address("./")} aria-label="All sessions">
          <Icon name="back" />
        </a>
      ) : (
        <Logo />
      )}
      <div class="heading">
        <h1 class="clip" dir="auto">
          {title}
        </h1>
        {subtitle && <p class="clip">{subtitle}</p>}
      </div>
    </>
  );
}

interface Props extends HeadingProps {
  action?: ComponentChildren;
  banner?: string;
  children: ComponentChildren;
}

/** A heading over one column of sections. */
export function Page({ action, banner, children, ...heading }: Props) {
  return (
    <div class="page">
      <header class="top">
        <div class="bar column">
          <Heading {...heading} />
          {action}
        </div>
      </header>
      <main>
        {banner && <p class="banner">{banner}</p>}
        <div class="column home">{children}</div>
      </main>
    </div>
  );
}

export function Section({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <section aria-label={title}>
      <h2>{title}</h2>
      {children}
    </section>
  );
}
