// Opens a session, or says why it cannot.
import type { Access } from "../protocol/access";
import { type Device, signsOut } from "../protocol/device";
import { Reason } from "../protocol/messages";
import { Lazy } from "../ui/Lazy";
import { OpenLink } from "../ui/OpenLink";
import { Screen, Spinner } from "../ui/Screen";
import { ViewerContext } from "./context";
import { Session } from "./Session";
import { useViewer } from "./useViewer";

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
        <Session device={device} embedded={embedded} storageProblem={shelf.problem} />
      )}
    </ViewerContext.Provider>
  );
}
