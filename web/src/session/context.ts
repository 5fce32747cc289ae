import { createContext } from "preact";
import { useContext, useState } from "preact/hooks";
import type { Event } from "../protocol/messages";
import type { Viewer } from "../protocol/viewer";

export const ViewerContext = createContext<Viewer | undefined>(undefined);

export function useSession(): Viewer {
  const viewer = useContext(ViewerContext);
  if (!viewer) throw new Error("no session is open");
  return viewer;
}

/** A shortened or masked event, and the way to put the host's whole one in its place. */
export function useWhole(event: Event | undefined): [Event | undefined, () => Promise<Event | undefined>] {
  const viewer = useSession();
  const [whole, setWhole] = useState<Event>();
  const fetch = async () => {
    const fetched = event && (await viewer.wholeEvent(event));
    setWhole(fetched);
    return fetched;
  };
  return [whole && whole.seq === event?.seq ? whole : event, fetch];
}
