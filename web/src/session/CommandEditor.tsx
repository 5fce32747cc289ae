import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { asksToRun, commandIn } from "../protocol/edit";
import { Capability, type Event, Option_Kind, type Request, Role } from "../protocol/messages";
import { Exact, hasDeceptive } from "../text/Exact";
import { useTask } from "../ui/hooks";
import { useSession } from "./context";
import { may, whyLacking } from "./roles";

const requestIn = (event: Event | undefined) => (event?.body.case === "request" ? event.body.value : undefined);

/** The owner's edit of the command that a request asks to run. */
export function useCommandEdit(event: Event | undefined, fetchWhole: () => Promise<Event | undefined>) {
  const viewer = useSession();
  const task = useTask();
  const [text, setText] = useState<string>();
  const request = requestIn(event);
  const allowable = ({ options }: Request) => options.some(({ kind }) => kind === Option_Kind.ALLOW_ONCE);
  const begin = async () => {
    if (!may(viewer, Role.OWNER, Capability.EDIT_INPUT)) throw new Error(whyLacking(viewer, Capability.EDIT_INPUT));
    // Editing what is on the screen would hand the agent the mask or the gap.
    const call = requestIn(event?.masked || event?.shortened ? await fetchWhole() : event)?.call;
    if (!call || commandIn(call.inputJson) !== call.subject) {
      throw new Error("This tool's input has no command to edit. Deny it, and say what to run.");
    }
    setText(call.subject);
  };
  return {
    offered: request !== undefined && may(viewer, Role.OWNER) && asksToRun(request) && allowable(request),
    text,
    setText,
    busy: task.busy,
    obstacle: task.problem,
    toggle: () => (text === undefined ? task.run(begin) : setText(undefined)),
  };
}

export function CommandEditor({
  text,
  disabled,
  onInput,
}: {
  text: string;
  disabled: boolean;
  onInput(text: string): void;
}) {
  const area = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => area.current?.focus(), []);
  // The box grows, so that it is the card that scrolls, and says that there is more.
  useLayoutEffect(() => {
    const box = area.current;
    if (box) box.style.height = `${box.offsetHeight + box.scrollHeight - box.clientHeight}px`;
  }, [text]);
  return (
    <>
      {/* A phone's keyboard would otherwise add capitals, curly quotes and long dashes. */}
      <textarea
        ref={area}
        class="field command"
        rows={4}
        dir="ltr"
        aria-label="Command"
        autocapitalize="off"
        autocomplete="off"
        autocorrect="off"
        spellcheck={false}
        readOnly={disabled}
        value={text}
        onInput={(event) => onInput(event.currentTarget.value)}
      />
      {hasDeceptive(text) && (
        <>
          <p class="problem">This holds characters that the box does not show. They are spelt out here.</p>
          <pre class="exact">
            <Exact text={text} />
          </pre>
        </>
      )}
    </>
  );
}
