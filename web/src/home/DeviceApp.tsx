// The pages that use this browser's own sign-in rather than a link.
import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { root } from "../browser/site";
import type { Device } from "../protocol/device";
import { SessionPage } from "../session/SessionPage";
import { useTask } from "../ui/hooks";
import { Screen } from "../ui/Screen";
import { Home } from "./Home";
import { loadDevice } from "./identity";
import { NoKey, Welcome } from "./Welcome";

export function DeviceApp({ session }: { page: string; session: string }) {
  const task = useTask();
  const [found, setFound] = useState<{ device: Device | undefined }>();
  useLayoutEffect(() => void task.run(async () => setFound({ device: await loadDevice(root) })), []);
  const device = found?.device;
  const access = useMemo(() => (session ? device?.access(session) : undefined), [device, session]);
  if (task.problem) {
    return (
      <Screen icon="alert" title="This browser's sign-in cannot be read">
        <p>{task.problem}</p>
      </Screen>
    );
  }
  if (!found) return null;
  if (session) return access ? <SessionPage access={access} device={device} /> : <NoKey />;
  return device ? <Home device={device} /> : <Welcome />;
}
