// The small things between messages: notices, retries, dividers and endings.
import type { ComponentChildren } from "preact";
import { Divider_Kind, Notice_Level, TurnEnd_Reason } from "../protocol/messages";
import { type Item, textOf } from "../protocol/transcript";
import { outputLines } from "../text/format";
import { Icon, type IconName } from "../ui/Icon";

const dividers: Partial<Record<Divider_Kind, string>> = {
  [Divider_Kind.CLEARED]: "Conversation cleared",
  [Divider_Kind.COMPACTED]: "Conversation compacted",
  [Divider_Kind.CONTINUED]: "Session continued",
};
const endings: Partial<Record<TurnEnd_Reason, string>> = {
  [TurnEnd_Reason.INTERRUPTED]: "Interrupted",
  [TurnEnd_Reason.ERROR]: "The turn failed",
  [TurnEnd_Reason.CUT_OFF]: "Cut off at a limit",
};

function Note({ tone, icon, title, text }: { tone: string; icon: IconName; title?: string; text: string }) {
  return (
    <div class={`note ${tone}`}>
      <Icon name={icon} />
      <p dir="auto">
        {title && <strong>{title}</strong>}
        {title && text && "\n"}
        {outputLines(text).join("\n")}
      </p>
    </div>
  );
}

function Rule({ children }: { children: ComponentChildren }) {
  return <p class="rule">{children}</p>;
}

export function Line({ item }: { item: Item }) {
  const body = item.event?.body;
  const text = textOf(item);
  switch (body?.case) {
    case "notice": {
      const { level } = body.value;
      const tone = level === Notice_Level.ERROR ? "bad" : level === Notice_Level.WARNING ? "warn" : "";
      return <Note tone={tone} icon={tone ? "alert" : "info"} text={text} />;
    }
    case "retry": {
      const { attempt, maxAttempts } = body.value;
      return (
        <Note
          tone="warn"
          icon="retry"
          title={`Retry ${attempt}${maxAttempts ? ` of ${maxAttempts}` : ""}`}
          text={text}
        />
      );
    }
    case "turnEnd": {
      const failed = body.value.reason === TurnEnd_Reason.ERROR;
      return (
        <Note
          tone={failed ? "bad" : ""}
          icon={failed ? "alert" : "stop"}
          title={endings[body.value.reason] ?? "The turn ended"}
          text={text}
        />
      );
    }
    case "divider":
      return (
        <>
          <Rule>{dividers[body.value.kind] ?? "Break"}</Rule>
          {text && (
            <p class="rule-text" dir="auto">
              {text}
            </p>
          )}
        </>
      );
    case "end": {
      const { exitCode } = body.value;
      const failure = text ? "The agent failed" : `The agent exited with status ${exitCode}`;
      const title = exitCode ? failure : undefined;
      return (
        <>
          {(title || text) && <Note tone={exitCode ? "bad" : ""} icon="alert" title={title} text={text} />}
          <Rule>Session ended</Rule>
        </>
      );
    }
    default:
      return null;
  }
}
