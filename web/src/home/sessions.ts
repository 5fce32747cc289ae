import { useMemo } from "preact/hooks";
import type { Access } from "../protocol/access";
import type { Device } from "../protocol/device";
import { RelayService, type SessionInfo, type State, State_Status } from "../protocol/messages";
import type { Refusal } from "../protocol/relay";
import type { Tokens } from "../protocol/tokens";
import { usePoll } from "../ui/usePoll";

const pageSize = 50;
const briskMs = 2_000;
const slowestMs = 30_000;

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

/**
 * An agent at work may ask at any moment. Otherwise only a person can change the
 * list, so the rest is a quarter of the time for which nothing has happened.
 */
function restAfter(sessions: Listed[], quietMs: number): number {
  const atWork = ({ info, state }: Listed) =>
    info.presence?.hostOnline && (state?.status === State_Status.WORKING || state?.agent?.backgroundWork);
  return sessions.some(atWork) ? briskMs : Math.min(Math.max(briskMs, quietMs / 4), slowestMs);
}

/** The user's sessions, the latest first, kept fresh while the page is in sight. */
export function useSessions(device: Device, tokens: Tokens, pages: number): Listing {
  const accesses = useMemo(() => new Map<string, Access | undefined>(), [device]);
  const news = useMemo(() => ({ summary: "", at: 0 }), []);
  const read = (info: SessionInfo): Listed => {
    if (!accesses.has(info.sessionId)) accesses.set(info.sessionId, device.access(info.sessionId));
    const access = accesses.get(info.sessionId);
    return { info, access, state: stateOf(info, access) };
  };
  const { answer, problem } = usePoll(
    {
      async ask() {
        const found = new Map<string, Listed>();
        let pageToken = "";
        for (let page = 0; page < pages && (page === 0 || pageToken); page++) {
          const response = await tokens.call(RelayService.method.listSessions, { limit: pageSize, pageToken });
          for (const info of response.sessions) found.set(info.sessionId, read(info));
          pageToken = response.nextPageToken;
        }
        return { sessions: [...found.values()], hasMore: pageToken !== "" };
      },
      restMs({ sessions }, awakeMs) {
        const summary = sessions
          .map(({ info }) => [info.sessionId, info.headSeq, info.presence?.hostOnline].join())
          .sort()
          .join();
        if (summary !== news.summary) Object.assign(news, { summary, at: performance.now() });
        return restAfter(sessions, Math.min(awakeMs, performance.now() - news.at));
      },
    },
    [device, tokens, pages],
  );
  return { ...answer, problem };
}

function stateOf({ state }: SessionInfo, access: Access | undefined): State | undefined {
  try {
    const body = state && access?.readKey.openEvent(state).body;
    return body?.case === "state" ? body.value : undefined;
  } catch {
    return undefined;
  }
}
