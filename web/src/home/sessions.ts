import { useCallback, useEffect, useMemo, useState } from "preact/hooks";
import type { Access } from "../protocol/access";
import { Backoff } from "../protocol/backoff";
import type { Device } from "../protocol/device";
import { Action, RelayService, type SessionInfo, type State } from "../protocol/messages";
import { Refusal } from "../protocol/relay";
import type { Tokens } from "../protocol/tokens";
import { useWake } from "../ui/hooks";

const refreshMs = 2_000;
const pageSize = 50;

export interface Listed {
  info: SessionInfo;
  /** Undefined if this device lacks the session's key. */
  access: Access | undefined;
  state: State | undefined;
}

interface Listing {
  sessions?: Listed[];
  hasMore?: boolean;
  problem?: Refusal;
}

/** The user's sessions, the latest first, kept fresh while the page is in sight. */
export function useSessions(device: Device, tokens: Tokens, pages: number): Listing {
  const [listing, setListing] = useState<Listing>({});
  const backoff = useMemo(() => new Backoff(), []);
  const accesses = useMemo(() => new Map<string, Access | undefined>(), [device]);
  useWake(useCallback(() => backoff.reset(), []));

  useEffect(() => {
    let shown = true;
    const read = (info: SessionInfo): Listed => {
      if (!accesses.has(info.sessionId)) accesses.set(info.sessionId, device.access(info.sessionId));
      const access = accesses.get(info.sessionId);
      return { info, access, state: stateOf(info, access) };
    };
    const fetchAll = async (): Promise<Listing> => {
      const found = new Map<string, Listed>();
      let pageToken = "";
      for (let page = 0; page < pages && (page === 0 || pageToken); page++) {
        const response = await tokens.call(RelayService.method.listSessions, { limit: pageSize, pageToken });
        for (const info of response.sessions) found.set(info.sessionId, read(info));
        pageToken = response.nextPageToken;
      }
      return { sessions: [...found.values()], hasMore: pageToken !== "" };
    };
    const poll = async () => {
      for (let first = true; shown; first = false) {
        try {
          const fresh = first || !document.hidden ? await fetchAll() : undefined;
          if (fresh && shown) setListing(fresh);
          backoff.reset();
          await backoff.wait(refreshMs);
        } catch (error) {
          const problem = Refusal.of(error);
          setListing((last) => ({ ...last, problem }));
          if (problem.action === Action.STOP) return;
          await backoff.wait(problem.retryAfterMs);
        }
      }
    };
    void poll();
    return () => {
      shown = false;
    };
  }, [device, tokens, pages]);
  return listing;
}

function stateOf({ state }: SessionInfo, access: Access | undefined): State | undefined {
  try {
    const body = state && access?.readKey.openEvent(state).body;
    return body?.case === "state" ? body.value : undefined;
  } catch {
    return undefined;
  }
}
