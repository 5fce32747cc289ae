import { useLayoutEffect, useState } from "preact/hooks";
import { address } from "../browser/site";
import { createLink, type Device } from "../protocol/device";
import { limits } from "../protocol/limits";
import { RelayService, Role, type Sender } from "../protocol/messages";
import { relativeTime } from "../text/format";
import { CopyButton } from "../ui/CopyButton";
import { useTask } from "../ui/hooks";
import { LinkToCopy } from "../ui/LinkToCopy";
import { Problem } from "../ui/Screen";
import { useSession } from "./context";
import { roleNames } from "./roles";

const roles = [
  [Role.VIEW, "Reads the whole session, from its start. Sends nothing."],
  [Role.PROMPT, "Also sends prompts, and interrupts."],
  [Role.APPROVE, "Also allows or denies, so can run anything on the host."],
] as const;
const lives = [
  [1, "1 hour"],
  [24, "24 hours"],
  [24 * 7, "7 days"],
  [24 * 30, "30 days"],
] as const;

interface Made {
  id: string;
  fragment: string;
  role: Role;
}

export function Share({ device }: { device: Device | undefined }) {
  const viewer = useSession();
  const sessionId = viewer.access.session;
  const task = useTask();
  const [links, setLinks] = useState<Sender[]>();
  const [made, setMade] = useState<Made>();
  const list = async () => {
    const response = await viewer.tokens.call(RelayService.method.listLinks, { sessionId });
    setLinks(response.links.flatMap(({ sender }) => sender ?? []));
  };
  useLayoutEffect(() => void task.run(list), [made]);
  const revoke = (linkId: string) =>
    task.run(async () => {
      await viewer.tokens.call(RelayService.method.revokeLinks, { sessionId, linkId }).catch((error: Error) => {
        throw new Error(`The link may still work. ${error.message}`);
      });
      if (made?.id === linkId) setMade(undefined);
      await list();
    });
  return (
    <div class="details">
      {made && <NewLink made={made} onDone={() => setMade(undefined)} />}
      {!made && device && <Terms onMade={setMade} />}
      {!device && (
        <p class="hint">
          Only a signed-in device can make links. Run <code>perch share {sessionId.slice(0, 8)}</code> on the host.
        </p>
      )}
      <section>
        <h3>Live links</h3>
        <Problem text={task.problem} />
        {links?.length === 0 && <p class="hint">There are none.</p>}
        <ul class="records">
          {links?.map(({ id, name, role, expiresUnix }) => (
            <li key={id}>
              <span>
                <bdi>{name || "Unnamed link"}</bdi>
                <small>
                  {roleNames[role]} · expires {relativeTime(expiresUnix)}
                  {id === viewer.sender?.id && " · the one you are using"}
                </small>
              </span>
              <button
                type="button"
                class="link danger"
                aria-label={`Revoke ${name || "unnamed link"}`}
                disabled={task.busy}
                onClick={() => revoke(id)}
              >
                Revoke
              </button>
            </li>
          ))}
        </ul>
      </section>
    </div>
  );
}

function Terms({ onMade }: { onMade(made: Made): void }) {
  const { access, tokens } = useSession();
  const task = useTask();
  const [role, setRole] = useState<Role>(Role.VIEW);
  const [name, setName] = useState("");
  const [hours, setHours] = useState(24);
  const submit = (event: Event) => {
    event.preventDefault();
    void task.run(async () => {
      const expiresUnix = BigInt(Math.round(tokens.relay.now() / 1000) + hours * 3600);
      onMade({ role, ...(await createLink(access, tokens, { role, name: name.trim() || "Guest", expiresUnix })) });
    });
  };
  return (
    <form class="stack" onSubmit={submit}>
      <fieldset class="question">
        <legend>Whoever has the link can</legend>
        {roles.map(([id, description]) => (
          <label key={id} class="choice">
            <input type="radio" name="role" checked={role === id} onChange={() => setRole(id)} />
            <span>
              {roleNames[id]}
              <small>{description}</small>
            </span>
          </label>
        ))}
      </fieldset>
      <div class="line">
        <label class="labelled">
          Name
          <input
            class="field"
            dir="auto"
            placeholder="Guest"
            maxLength={limits.name / 4}
            value={name}
            onInput={(event) => setName(event.currentTarget.value)}
          />
        </label>
        <label class="labelled">
          Expires after
          <select class="field" value={hours} onChange={(event) => setHours(Number(event.currentTarget.value))}>
            {lives.map(([value, label]) => (
              <option key={value} value={value}>
                {label}
              </option>
            ))}
          </select>
        </label>
      </div>
      <Problem text={task.problem} />
      <button type="submit" class="button primary" disabled={task.busy}>
        Create link
      </button>
    </form>
  );
}

function NewLink({ made: { fragment, role }, onDone }: { made: Made; onDone(): void }) {
  const { session } = useSession().access;
  const url = address(`s/${session}#${fragment}`);
  const frame = `<iframe src="${address(`embed/${session}#${fragment}`)}" title="Perch session" width="720" height="540"></iframe>`;
  return (
    <div class="stack">
      <LinkToCopy url={url} label="Link" />
      <p class="hint">Copy it now: it holds the keys, so the relay cannot show it again.</p>
      <div class="line">
        <CopyButton text={url} label="Copy link" />
        {role === Role.VIEW && <CopyButton text={frame} label="Copy embed" />}
      </div>
      <button type="button" class="link" onClick={onDone}>
        Make another
      </button>
    </div>
  );
}
