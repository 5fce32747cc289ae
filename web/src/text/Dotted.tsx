import { Fragment } from "preact";

/** Short texts in a row. Each keeps its own direction, so that a right-to-left name does not reorder the others. */
export function Dotted({ parts }: { parts: (string | false | undefined)[] }) {
  return (
    <>
      {parts.filter(Boolean).map((part, i) => (
        <Fragment key={i}>
          {i > 0 && " · "}
          <bdi>{part}</bdi>
        </Fragment>
      ))}
    </>
  );
}
