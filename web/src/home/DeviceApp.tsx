// The pages that use this browser's own sign-in rather than a link.
import { useCallback, useEffect, useLayoutEffect, useMemo, useState } from "preact/hooks";
import { loadDevice } from "../browser/identity";
import { closeNotifications, keepWorking } from "../browser/push";
import { relay } from "../browser/site";
import type { Device } from "../protocol/device";
import { Tokens } from "../protocol/tokens";
import { SessionPage } from "../session/SessionPage";
import { useTask, useWake } from "../ui/hooks";
import { Screen } from "../ui/Screen";
import { Devices } from "./Devices";
import { Home } from "./Home";
import { Join } from "./Join";
import { NoKey, Welcome } from "./Welcome";

interface Props {
  page: string;
  session: string;
}

export function DeviceApp({ page, session }: Props) {
  const task = useTask();
  const [found, setFound] = useState<{ device: Device | undefined }>();
  useLayoutEffect(() => void task.run(async () => setFound({ device: await loadDevice() })), []);
  if (task.problem) {
    return (
      <Screen icon="alert" title="This browser's data cannot be read">
        <p>{task.problem}</p>
      </Screen>
    );
  }
  if (!found) return null;
  if (page === "pair" || page === "login") return <Join kind={page} signedIn={found.device !== undefined} />;
  if (!found.device) return session ? <NoKey /> : <Welcome />;
  return <SignedIn page={page} session={session} device={found.device} />;
}

function SignedIn({ page, session, device }: Props & { device: Device }) {
  const tokens = useMemo(() => new Tokens(relay, { secret: device.secret }), [device]);
  const access = useMemo(() => (session ? device.access(session) : undefined), [device, session]);
  // The page works without the worker, and the next visit tries again.
  useEffect(() => void keepWorking(tokens).catch(console.warn), [tokens]);
  const dismiss = useCallback(() => {
    if (session && !document.hidden) closeNotifications(session).catch(console.warn);
  }, [session]);
  useEffect(dismiss, [dismiss]);
  useWake(dismiss);
  if (session) return access ? <SessionPage access={access} device={device} /> : <NoKey />;
  return page === "devices" ? <Devices device={device} tokens={tokens} /> : <Home device={device} tokens={tokens} />;
}
