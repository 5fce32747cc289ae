import { RelayService } from "../protocol/messages";
import { plural } from "../text/format";
import { usePoll } from "../ui/usePoll";
import { useSession } from "./context";
import { roleNames } from "./roles";

const refreshMs = 5_000;

/** Who has the session open. The relay tells only the owner. */
export function Audience() {
  const { tokens, access, sender: own } = useSession();
  const { answer, problem } = usePoll(
    { ask: () => tokens.call(RelayService.method.listLinks, { sessionId: access.session }), restMs: () => refreshMs },
    [tokens],
  );
  const { viewers = 0, watchers = [] } = answer?.audience ?? {};
  // The relay counts a stream a moment after it opens, ours too.
  const others = watchers
    .map(({ sender, streams }) => ({ sender, streams: streams - Number(sender?.id === own?.id) }))
    .filter(({ streams }) => streams > 0);
  const unnamed = watchers.reduce((rest, { streams }) => rest - streams, viewers);
  return (
    <section aria-label="Also watching">
      <h3>Also watching</h3>
      {problem && <p class="hint">{problem.message} This list may be out of date.</p>}
      {answer && others.length === 0 && <p class="hint">Nobody else.</p>}
      <ul class="records">
        {others.map(({ sender, streams }) => (
          <li key={sender?.id}>
            <span>
              <bdi>{sender?.name || "Unnamed link"}</bdi>
              <small>{sender && roleNames[sender.role]}</small>
            </span>
            {streams > 1 && <span class="aside">{plural(streams, "screen")}</span>}
          </li>
        ))}
      </ul>
      {unnamed > 0 && <p class="hint">And {plural(unnamed, "more screen")}.</p>}
    </section>
  );
}
