import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { address, sessionAddress } from "../browser/site";
import { Machines } from "../machine/Machines";
import type { Access } from "../protocol/access";
import { type Device, signsOut } from "../protocol/device";
import { State_Status } from "../protocol/messages";
import type { Tokens } from "../protocol/tokens";
import { ViewerContext } from "../session/context";
import { Failures } from "../session/Failures";
import { Place } from "../session/Place";
import { Requests } from "../session/RequestCard";
import { Status, standingOf, titleOf } from "../session/Status";
import { useViewer } from "../session/useViewer";
import { baseName, dollars, relativeTime } from "../text/format";
import { useTitle } from "../ui/hooks";
import { Icon } from "../ui/Icon";
import { Page, Section } from "../ui/Page";
import { Message, Spinner } from "../ui/Screen";
import { type Listed, useSessions } from "./sessions";
import { SignedOut } from "./Welcome";

/** Each request shown here costs a stream, so the rest are a tap away. */
const answerableAtMost = 8;

const isLive = ({ info, state }: Listed) => info.presence?.hostOnline === true && state?.status !== State_Status.ENDED;
const isMachine = ({ state }: Listed) => state?.agent?.daemon !== undefined;
const needsYou = (session: Listed) =>
  isLive(session) && !session.state?.outboundOnly && Boolean(session.state?.openRequests.length);
/** Live sessions change all the time. Ordering them by that would move them under a thumb. */
const byTitle = (a: Listed, b: Listed) =>
  titleOf(a.state).localeCompare(titleOf(b.state)) || a.info.sessionId.localeCompare(b.info.sessionId);

export function Home({ device, tokens }: { device: Device; tokens: Tokens }) {
  const [pages, setPages] = useState(1);
  const { sessions: listed, hasMore, problem } = useSessions(device, tokens, pages);
  const sessions = listed?.filter((session) => !isMachine(session));
  const waiting = sessions?.filter(needsYou).sort(byTitle) ?? [];
  const running = sessions?.filter((session) => isLive(session) && !needsYou(session)).sort(byTitle) ?? [];
  const earlier = sessions?.filter((session) => !isLive(session)) ?? [];
  useTitle(waiting.length > 0 ? `(${waiting.length}) Sessions` : "Sessions");
  if (problem && signsOut(problem)) return <SignedOut device={device} problem={problem} />;
  return (
    <Page
      title="Sessions"
      banner={problem && sessions && `${problem.message} This list may be out of date.`}
      action={
        <a
          class="icon-button"
          href={address("devices")}
          aria-label="Devices and notifications"
          title="Devices and notifications"
        >
          <Icon name="device" />
        </a>
      }
    >
      {!sessions && !problem && <Spinner label="Loading your sessions…" />}
      {!sessions && problem && (
        <Message icon="globe" title="Cannot reach the relay">
          <p>{problem.message} Check your connection; this page keeps trying.</p>
        </Message>
      )}
      {listed?.length === 0 && (
        <Message icon="command" title="No sessions yet">
          <p>
            Run <code>perch claude</code> in a project on your computer, or <code>perch demo</code> to try it out. The
            session will appear here.
          </p>
          <a class="button" href={address("devices")}>
            Pair a computer
          </a>
        </Message>
      )}
      <Group title="Needs you" sessions={waiting}>
        {({ access }, i) => access && i < answerableAtMost && <Decide access={access} />}
      </Group>
      <Machines machines={listed?.filter(isMachine).sort(byTitle) ?? []} />
      <Group title="Running" sessions={running} />
      <Group title="Earlier" sessions={earlier} />
      {hasMore && (
        <button type="button" class="button" onClick={() => setPages(pages + 1)}>
          Show older sessions
        </button>
      )}
    </Page>
  );
}

function Group({
  title,
  sessions,
  children,
}: {
  title: string;
  sessions: Listed[];
  children?(session: Listed, index: number): ComponentChildren;
}) {
  if (sessions.length === 0) return null;
  return (
    <Section title={title}>
      <ul class="sessions">
        {sessions.map((session, i) => (
          <li key={session.info.sessionId}>
            <Summary {...session} />
            {children?.(session, i)}
          </li>
        ))}
      </ul>
    </Section>
  );
}

function Summary({ info, access, state }: Listed) {
  const cost = state?.agent?.usage?.costUsd;
  return (
    <a class="summary" href={sessionAddress(info.sessionId)}>
      <span class="line spread">
        <strong class="clip" dir="auto">
          {state ? titleOf(state) : `Session ${info.sessionId.slice(0, 8)}`}
        </strong>
        <span class="aside">{relativeTime(info.updatedUnix)}</span>
      </span>
      <Place
        parts={access ? [state?.machine, baseName(state?.folder ?? "")] : ["Sealed with a key that this browser lacks"]}
        branch={state?.git?.branch}
      />
      <span class="line spread">
        {access && <Status {...standingOf(state, info.presence?.hostOnline ?? false)} />}
        <span class="aside">{[state?.agent?.name, cost && dollars(cost)].filter(Boolean).join(" · ")}</span>
      </span>
    </a>
  );
}

function Decide({ access }: { access: Access }) {
  const { viewer } = useViewer(access, 1);
  return (
    <ViewerContext.Provider value={viewer}>
      <Requests />
      <Failures />
    </ViewerContext.Provider>
  );
}
