import { type Request, Request_Kind, type ToolCall } from "../protocol/messages";
import { Exact, hasDeceptive } from "../text/Exact";
import { prettyJson } from "../text/format";
import { Markdown } from "../text/Markdown";
import { Icon } from "../ui/Icon";
import { Diffs } from "./ToolCard";

/** Whether a call's input is more than its subject under one name. */
const saysMore = ({ inputJson, subject }: ToolCall) =>
  inputJson !== "" && inputJson.replace(/^\{"\w+":(.*)\}$/s, "$1") !== JSON.stringify(subject);

/** What a request asks, exactly. An answer's digest covers all of it. */
export function RequestBody({ request: { kind, call, text, questions } }: { request: Request }) {
  const plan = kind === Request_Kind.PLAN;
  const subject = plan || questions.length > 0 ? "" : (call?.subject ?? "");
  const described = subject || plan || questions.length > 0;
  return (
    <div class="request-body">
      {subject && (
        <pre class="exact">
          <Exact text={subject} />
        </pre>
      )}
      {hasDeceptive(subject) && (
        <p class="problem">This holds characters that would be invisible. They are spelt out above.</p>
      )}
      {call && call.diffs.length > 0 && (
        <div class="boxed">
          <Diffs diffs={call.diffs} subject={subject} preview={400} />
        </div>
      )}
      {text &&
        (plan ? (
          <Markdown text={text} />
        ) : (
          <p class="why">
            <Exact text={text} />
          </p>
        ))}
      {call && saysMore(call) && !plan && questions.length === 0 && (
        <details open={!described}>
          <summary class="fold">
            Full input
            <Icon name="down" />
          </summary>
          <pre class="exact">
            <Exact text={prettyJson(call.inputJson)} />
          </pre>
        </details>
      )}
    </div>
  );
}
