import { useLayoutEffect, useState } from "preact/hooks";
import { pushIsOn, setPush, whyNoPush } from "../browser/push";
import type { Tokens } from "../protocol/tokens";
import { useTask } from "../ui/hooks";
import { Icon } from "../ui/Icon";
import { Section } from "../ui/Page";
import { Problem } from "../ui/Screen";

export function Notifications({ tokens }: { tokens: Tokens }) {
  const task = useTask();
  const [on, setOn] = useState<boolean>();
  const look = async () => setOn(await pushIsOn());
  useLayoutEffect(() => void task.run(look), []);
  const obstacle = whyNoPush();
  return (
    <Section title="Notifications">
      <p class="hint">
        {obstacle ??
          `${on ? "You are" : "Be"} told here when a session needs you or finishes, unless you are looking at it.`}
      </p>
      <Problem text={task.problem} />
      {!obstacle && on !== undefined && (
        <button
          type="button"
          class="button"
          disabled={task.busy}
          onClick={() => task.run(() => setPush(tokens, !on).then(look))}
        >
          <Icon name="bell" />
          Turn notifications {on ? "off" : "on"}
        </button>
      )}
    </Section>
  );
}
