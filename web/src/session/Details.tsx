import type { ComponentChildren } from "preact";
import { type Git, Role, type Usage } from "../protocol/messages";
import { compact, dollars, relativeTime } from "../text/format";
import { Icon } from "../ui/Icon";
import { Audience } from "./Audience";
import { useSession } from "./context";
import { may, roleNames, whyLacking } from "./roles";

export type Panel = "details" | "diff" | "share";

function Fact({ name, children }: { name: string; children: ComponentChildren }) {
  if (!children) return null;
  return (
    <div>
      <dt>{name}</dt>
      <dd>
        <bdi>{children}</bdi>
      </dd>
    </div>
  );
}

export function Details({ onOpen, onReplay }: { onOpen(panel: Panel): void; onReplay(): void }) {
  const viewer = useSession();
  const { state } = viewer.log;
  if (!state) return null;
  const { agent, git } = state;
  const lacks = may(viewer, Role.PROMPT) && whyLacking(viewer);
  const expires = viewer.sender?.expiresUnix;
  return (
    <div class="details">
      {agent?.usage && <Spending usage={agent.usage} />}
      {git && (
        <Repository git={git}>
          {may(viewer, Role.APPROVE) && (
            <button type="button" class="button" onClick={() => onOpen("diff")}>
              <Icon name="diff" />
              View changes
            </button>
          )}
        </Repository>
      )}
      <section>
        <h3>Session</h3>
        <dl>
          <Fact name="Agent">{[agent?.name, agent?.version].filter(Boolean).join(" ")}</Fact>
          <Fact name="Model">{agent?.model}</Fact>
          <Fact name="Mode">{agent?.permissionMode}</Fact>
          <Fact name="Machine">{state.machine}</Fact>
          <Fact name="Folder">{state.folder}</Fact>
          <Fact name="Your access">{roleNames[viewer.role]}</Fact>
          <Fact name="Link expires">{expires ? relativeTime(expires) : ""}</Fact>
        </dl>
        {lacks && <p class="hint">{lacks}</p>}
        <div class="line">
          <button type="button" class="button" onClick={onReplay}>
            <Icon name="play" />
            Replay
          </button>
          {viewer.role === Role.OWNER && (
            <button type="button" class="button" onClick={() => onOpen("share")}>
              <Icon name="share" />
              Share
            </button>
          )}
        </div>
      </section>
      {viewer.role === Role.OWNER && <Audience />}
    </div>
  );
}

function Spending({ usage }: { usage: Usage }) {
  const { contextTokens, contextWindow } = usage;
  const cached = usage.cacheReadTokens + usage.cacheWriteTokens;
  const percent = contextWindow ? Number((100n * contextTokens) / contextWindow) : undefined;
  return (
    <section>
      <h3>Context and cost</h3>
      {percent !== undefined && (
        <progress
          class={percent >= 80 ? "meter high" : "meter"}
          aria-label="Context in use"
          max={100}
          value={percent}
        />
      )}
      <dl>
        <Fact name="Context">
          {percent !== undefined
            ? `${compact(contextTokens)} of ${compact(contextWindow)} (${percent}%)`
            : contextTokens > 0n && compact(contextTokens)}
        </Fact>
        <Fact name="Tokens">{`${compact(usage.inputTokens)} in, ${compact(usage.outputTokens)} out`}</Fact>
        <Fact name="Cached">{cached > 0n && compact(cached)}</Fact>
        <Fact name="Cost">{usage.costUsd > 0 && dollars(usage.costUsd)}</Fact>
      </dl>
    </section>
  );
}

function Repository({ git, children }: { git: Git; children: ComponentChildren }) {
  return (
    <section>
      <h3>Git</h3>
      <dl>
        <Fact name="Branch">{git.branch}</Fact>
        <Fact name="Main branch">{git.mainBranch !== git.branch && git.mainBranch}</Fact>
      </dl>
      {git.status.trim() ? <pre class="git-status">{git.status}</pre> : <p class="hint">The working tree is clean.</p>}
      <ul class="commits" aria-label="Recent commits">
        {git.recentCommits.map((commit) => (
          <li key={commit} class="clip" title={commit}>
            {commit}
          </li>
        ))}
      </ul>
      {children}
    </section>
  );
}
