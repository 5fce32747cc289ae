// The session as it happens: the transcript, and the dock under it.
import { useRef, useState } from "preact/hooks";
import { Capability, Role, State_Status } from "../protocol/messages";
import { useTask } from "../ui/hooks";
import { Message, Problem, Spinner } from "../ui/Screen";
import type { ComposerHandle } from "./Composer";
import { useSession } from "./context";
import { Dock } from "./Dock";
import { Feed } from "./Feed";
import type { Hit } from "./find";
import { PendingBubble } from "./Prompt";
import { may } from "./roles";

interface Props {
  searching: boolean;
  hit: Hit | undefined;
  storageProblem: string | undefined;
  onReplay(): void;
}

export function Live({ searching, hit, storageProblem, onReplay }: Props) {
  const viewer = useSession();
  const { log, outbox, hostOnline } = viewer;
  const { state, transcript } = log;
  const composer = useRef<ComposerHandle>(null);
  const [sent, setSent] = useState(0);
  const paging = useTask();
  const paged = useRef(false);
  paged.current ||= log.hasOlder;
  const loadPage = () => paging.run(() => viewer.loadOlder("page"));
  const prompts = may(viewer, Role.PROMPT, Capability.PROMPT);
  const working = state?.status === State_Status.WORKING && hostOnline;
  const pending = outbox?.entries.filter(({ command }) => command.body.case === "prompt") ?? [];
  const empty =
    !log.hasOlder && transcript.placed.length + transcript.drafts.size + transcript.queued.size + pending.length === 0;

  const before = (
    <div class="history">
      {log.hasOlder && !paging.problem && <Spinner label="Loading earlier events…" />}
      {log.hasOlder && paging.problem && (
        <>
          <Problem text={paging.problem} />
          <button type="button" class="link" onClick={loadPage}>
            Try again
          </button>
        </>
      )}
      {/* It takes the spinner's room, so that the last page moves nothing. */}
      {!log.hasOlder && log.firstKept === 1n && paged.current && <p class="hint">This is the start of the session.</p>}
      {!log.hasOlder && log.firstKept > 1n && (
        <p class="hint">The relay no longer keeps the start of this session. Its host still has it.</p>
      )}
    </div>
  );
  const after = (
    <>
      {empty && (
        <Message title={state ? "Nothing has been said yet" : "Waiting for the host"}>
          {!state && <p>The relay has nothing of this session yet. It will appear here when its host connects.</p>}
          {state && (
            <p>
              {prompts
                ? "Send a message, and the agent's work will appear here as it happens."
                : "The agent's work will appear here as it happens."}
            </p>
          )}
          {prompts && state?.agent?.name === "shell" && (
            <p>
              This agent runs each message as a shell command, once you allow it. Try <code>ls -la</code>.
            </p>
          )}
        </Message>
      )}
      {pending.map((entry) => (
        <PendingBubble
          key={entry.command.id}
          entry={entry}
          onEdit={prompts ? (prompt) => composer.current?.restore(prompt) : undefined}
        />
      ))}
    </>
  );
  return (
    <>
      <Feed
        transcript={transcript}
        firstSeq={Number(log.events[0]?.seq ?? 0)}
        hit={hit}
        followKey={sent}
        before={before}
        activity={working && <p class="activity pulse">{state.agent?.activity || "Working"}…</p>}
        after={after}
        onNearStart={() => log.hasOlder && !paging.busy && !paging.problem && loadPage()}
        onFollowing={() => searching || log.trim("following")}
      />
      <Dock storageProblem={storageProblem} composer={composer} onSent={() => setSent(sent + 1)} onReplay={onReplay} />
    </>
  );
}
