import { useState } from "preact/hooks";
import { address } from "../browser/site";
import type { Access } from "../protocol/access";
import { type Device, signsOut } from "../protocol/device";
import { Reason, State_Status } from "../protocol/messages";
import type { Viewer } from "../protocol/viewer";
import { baseName } from "../text/format";
import { useMedia, useTitle, useViewer } from "../ui/hooks";
import { Icon, IconButton } from "../ui/Icon";
import { Lazy } from "../ui/Lazy";
import { OpenLink } from "../ui/OpenLink";
import { Logo, Screen, Spinner } from "../ui/Screen";
import { Sheet } from "../ui/Sheet";
import { ViewerContext } from "./context";
import { Details, type Panel } from "./Details";
import type { Hit } from "./find";
import { Live } from "./Live";
import { Replay } from "./Replay";
import { Search } from "./Search";
import { type Standing, Status, standingOf, titleOf } from "./Status";
import { WorkingDiff } from "./WorkingDiff";

interface Props {
  access: Access;
  /** Set if the session was opened with this browser's account key rather than a link. */
  device?: Device;
  embedded?: boolean;
}

export function SessionPage({ access, device, embedded }: Props) {
  const { viewer, shelf } = useViewer(access);
  const { connection, log, sender } = viewer;
  if (connection.phase === "unreadable") {
    return (
      <Screen icon="key" title="This session cannot be read">
        <p>
          {connection.problem.message} {connection.problem.fault === "key" && "Ask its owner for a new link."}
        </p>
      </Screen>
    );
  }
  if (connection.phase === "stopped") {
    const lapsed = connection.problem.reason === Reason.BAD_CREDENTIAL;
    if (device && signsOut(connection.problem)) {
      return (
        <Lazy load={() => import("../home/Welcome")}>
          {({ SignedOut }) => <SignedOut device={device} problem={connection.problem} />}
        </Lazy>
      );
    }
    return (
      <Screen
        icon={lapsed ? "clock" : "alert"}
        title={lapsed ? "This link no longer works" : "This session cannot be opened"}
      >
        <p>
          {lapsed
            ? "It has expired or been revoked. Ask the session's owner for a new one."
            : connection.problem.message}
        </p>
        {!embedded && <OpenLink />}
      </Screen>
    );
  }
  if (!sender || !log.loaded) {
    if (connection.phase !== "retrying")
      return (
        <main class="screen opening">
          <Spinner label="Opening the session…" />
        </main>
      );
    return (
      <Screen icon="globe" title="Cannot reach the relay">
        <p>{connection.problem.message} Check your connection; this page keeps trying.</p>
      </Screen>
    );
  }
  const daemon = device && log.state?.agent?.daemon;
  return (
    <ViewerContext.Provider value={viewer}>
      {daemon ? (
        <Lazy load={() => import("../machine/MachinePage")}>
          {({ MachinePage }) => <MachinePage daemon={daemon} />}
        </Lazy>
      ) : (
        <Session viewer={viewer} device={device} embedded={embedded} forgetful={shelf.broken} />
      )}
    </ViewerContext.Provider>
  );
}

function Session({
  viewer,
  device,
  embedded,
  forgetful,
}: Omit<Props, "access"> & { viewer: Viewer; forgetful: boolean }) {
  const [mode, setMode] = useState<"live" | "search" | "replay">("live");
  const [panel, setPanel] = useState<Panel>();
  const [hit, setHit] = useState<Hit>();
  const wide = useMedia("(min-width: 1100px)") && !embedded;
  const { state } = viewer.log;
  const daemonId = state?.agent?.daemonSessionId;
  const connected = viewer.connection.phase === "live";
  const standing: Standing = connected ? standingOf(state, viewer.hostOnline) : { tone: "off", label: "Reconnecting…" };
  useTitle(`${standing.tone === "attention" ? "● " : ""}${titleOf(state)}`);

  const replay = () => {
    setPanel(undefined);
    setMode("replay");
  };
  const details = <Details onOpen={setPanel} onReplay={replay} />;
  const closer = (own: Panel) => () => setPanel((current) => (current === own ? undefined : current));
  const place = [state?.machine, state?.git?.branch || baseName(state?.folder ?? "")].filter(Boolean).join(" · ");
  return (
    <div class="session">
      <header class="top">
        {mode === "search" ? (
          <Search onHit={setHit} onClose={() => setMode("live")} />
        ) : (
          <div class="bar">
            {device ? (
              <a class="icon-button" href={address("./")} aria-label="All sessions">
                <Icon name="back" />
              </a>
            ) : (
              <Logo />
            )}
            <div class="heading">
              <h1 class="clip">{titleOf(state)}</h1>
              <p class="clip">
                <span role="status">
                  {mode === "replay" ? <Status tone="idle" label="Replay" /> : <Status {...standing} />}
                </span>
                {place && ` · ${place}`}
              </p>
            </div>
            {device && daemonId && (
              <Lazy load={() => import("../machine/StopOrResume")}>
                {({ ThroughDaemon }) => <ThroughDaemon device={device} daemonId={daemonId} />}
              </Lazy>
            )}
            {mode === "live" && <IconButton icon="search" label="Search" onClick={() => setMode("search")} />}
            {!wide && state && <IconButton icon="info" label="Details" onClick={() => setPanel("details")} />}
          </div>
        )}
      </header>
      <main>
        {mode !== "replay" && <Banner viewer={viewer} forgetful={forgetful} />}
        {mode === "replay" ? (
          <Replay onClose={() => setMode("live")} />
        ) : (
          <Live searching={mode === "search"} hit={hit} onReplay={replay} />
        )}
      </main>
      {wide && (
        <aside aria-label="Details" tabIndex={0}>
          {details}
        </aside>
      )}
      {panel === "details" && (
        <Sheet title="Details" onClose={closer("details")}>
          {details}
        </Sheet>
      )}
      {panel === "diff" && (
        <Sheet title="Changes" wide onClose={closer("diff")}>
          <WorkingDiff />
        </Sheet>
      )}
      {panel === "share" && (
        <Sheet title="Share" onClose={closer("share")}>
          <Lazy load={() => import("./Share")}>{({ Share }) => <Share device={device} />}</Lazy>
        </Sheet>
      )}
    </div>
  );
}

/** Floats over the transcript, so that coming and going moves nothing. */
function Banner({ viewer, forgetful }: { viewer: Viewer; forgetful: boolean }) {
  const { connection, hostOnline, log, outbox } = viewer;
  const sends = outbox !== undefined && !log.state?.outboundOnly;
  let text = "";
  if (connection.phase === "retrying")
    text = `${connection.problem.message}${sends ? " What you send will wait." : ""}`;
  else if (!hostOnline && sends && log.state && log.state.status !== State_Status.ENDED)
    text = "The host is offline. Messages wait for it for a day.";
  else if (log.state?.paused) text = "The host has paused sharing. What happens meanwhile is not shown.";
  if (forgetful && outbox?.entries.length) text += " This browser cannot store them, so keep the page open.";
  return text ? <p class="banner">{text}</p> : null;
}
