import { useState } from "preact/hooks";
import { type Daemon, Daemon_Spawn } from "../protocol/messages";
import { useSession } from "../session/context";
import { baseName } from "../text/format";
import { useTask } from "../ui/hooks";
import { Problem } from "../ui/Screen";
import { atCapacity } from "./Machines";
import { launch, openUnlessWaiting, takesOrders } from "./orders";

/** A choice among what the daemon offers now, which a restart may have changed. */
function useChoice(offered: string[]): [string, (choice: string) => void] {
  const [chosen, choose] = useState("");
  return [offered.includes(chosen) ? chosen : (offered[0] ?? ""), choose];
}

export function StartForm({ daemon }: { daemon: Daemon }) {
  const viewer = useSession();
  const task = useTask();
  const { folders, agents } = daemon;
  const [folder, setFolder] = useChoice(folders);
  const [agent, setAgent] = useChoice(agents.map(({ name }) => name));
  const [prompt, setPrompt] = useState("");
  const [name, setName] = useState("");
  const [skip, setSkip] = useState(false);
  const canSkip = agents.some((offer) => offer.name === agent && offer.canSkipPermissions);
  const inWorktree = daemon.spawn === Daemon_Spawn.WORKTREE;
  const label = (path: string) =>
    folders.filter((other) => baseName(other) === baseName(path)).length > 1 ? path : baseName(path);
  const submit = (event: Event) => {
    event.preventDefault();
    void task.run(async () => {
      const value = { folder, agent, prompt, name: inWorktree ? name : "", skipPermissions: canSkip && skip };
      const session = await launch(viewer, { case: "startSession", value });
      setPrompt("");
      setName("");
      setSkip(false);
      openUnlessWaiting(session);
    });
  };
  return (
    <form class="stack" onSubmit={submit}>
      <div class="line">
        <label class="labelled">
          Folder
          <select class="field" value={folder} onChange={(event) => setFolder(event.currentTarget.value)}>
            {folders.map((path) => (
              <option key={path} value={path}>
                {label(path)}
              </option>
            ))}
          </select>
        </label>
        <label class="labelled">
          Agent
          <select class="field" value={agent} onChange={(event) => setAgent(event.currentTarget.value)}>
            {agents.map((offer) => (
              <option key={offer.name}>{offer.name}</option>
            ))}
          </select>
        </label>
      </div>
      <label class="labelled">
        First prompt
        <textarea
          class="field first-prompt"
          dir="auto"
          placeholder="What should the agent do?"
          readOnly={task.busy}
          value={prompt}
          onInput={(event) => setPrompt(event.currentTarget.value)}
        />
      </label>
      {inWorktree && (
        <label class="labelled">
          Name for its branch (optional)
          <input
            class="field"
            placeholder="fix-login"
            autocapitalize="none"
            value={name}
            onInput={(event) => setName(event.currentTarget.value)}
          />
        </label>
      )}
      {canSkip && (
        <label class="choice">
          <input type="checkbox" checked={skip} onChange={(event) => setSkip(event.currentTarget.checked)} />
          <span>
            Skip permission checks
            <small>The agent runs any command without asking.</small>
          </span>
        </label>
      )}
      <Problem text={task.problem} />
      <button type="submit" class="button primary" disabled={task.busy || !takesOrders(viewer)}>
        {atCapacity(daemon) && takesOrders(viewer) ? "Start when there is room" : "Start session"}
      </button>
      {viewer.connection.phase === "live" && !takesOrders(viewer) && (
        <p class="hint">
          This machine is offline. Run <code>perch daemon</code> on it to start and resume sessions.
        </p>
      )}
    </form>
  );
}
