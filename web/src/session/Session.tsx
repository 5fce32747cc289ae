// An open session: its heading, the transcript or a replay, and the panels over them.
import { useState } from "preact/hooks";
import type { Device } from "../protocol/device";
import { State_Status } from "../protocol/messages";
import type { Viewer } from "../protocol/viewer";
import { Dotted } from "../text/Dotted";
import { baseName } from "../text/format";
import { useMedia, useTitle } from "../ui/hooks";
import { IconButton } from "../ui/Icon";
import { Lazy } from "../ui/Lazy";
import { Heading } from "../ui/Page";
import { Sheet } from "../ui/Sheet";
import { useSession } from "./context";
import { Details, type Panel } from "./Details";
import type { Hit } from "./find";
import { Live } from "./Live";
import { Replay } from "./Replay";
import { Search } from "./Search";
import { liveStanding, Status, titleOf } from "./Status";
import { WorkingDiff } from "./WorkingDiff";

interface Props {
  device: Device | undefined;
  embedded: boolean | undefined;
  storageProblem: string | undefined;
}

export function Session({ device, embedded, storageProblem }: Props) {
  const viewer = useSession();
  const [mode, setMode] = useState<"live" | "search" | "replay">("live");
  const [panel, setPanel] = useState<Panel>();
  const [hit, setHit] = useState<Hit>();
  const wide = useMedia("(min-width: 1100px)") && !embedded;
  const { state } = viewer.log;
  const daemonId = state?.agent?.daemonSessionId;
  const standing = liveStanding(viewer);
  useTitle(`${standing.tone === "attention" ? "● " : ""}${titleOf(state)}`);

  const replay = () => {
    setPanel(undefined);
    setMode("replay");
  };
  const details = <Details onOpen={setPanel} onReplay={replay} />;
  const closer = (own: Panel) => () => setPanel((current) => (current === own ? undefined : current));
  const place = [state?.machine, state?.git?.branch || baseName(state?.folder ?? "")];
  const subtitle = (
    <>
      <span role="status">{mode === "replay" ? <Status tone="idle" label="Replay" /> : <Status {...standing} />}</span>
      {place.some(Boolean) && " · "}
      <Dotted parts={place} />
    </>
  );
  return (
    <div class="session">
      <header class="top">
        {mode === "search" ? (
          <Search onHit={setHit} onClose={() => setMode("live")} />
        ) : (
          <div class="bar">
            <Heading back={device !== undefined} title={titleOf(state)} subtitle={subtitle} />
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
        {mode !== "replay" && <Banner viewer={viewer} />}
        {mode === "replay" ? (
          <Replay onClose={() => setMode("live")} />
        ) : (
          <Live searching={mode === "search"} hit={hit} onReplay={replay} storageProblem={storageProblem} />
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
function Banner({ viewer }: { viewer: Viewer }) {
  const { connection, hostOnline, log, outbox } = viewer;
  const sends = outbox !== undefined && !log.state?.outboundOnly;
  let text = "";
  if (connection.phase === "retrying")
    text = `${connection.problem.message}${sends ? " What you send will wait." : ""}`;
  else if (!hostOnline && sends && log.state && log.state.status !== State_Status.ENDED)
    text = "The host is offline. Messages wait for it for a day.";
  else if (log.state?.paused) text = "The host has paused sharing for now.";
  return text ? <p class="banner">{text}</p> : null;
}
