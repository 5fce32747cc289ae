import type { Ref } from "preact";
import { useImperativeHandle, useRef, useState } from "preact/hooks";
import { readAttachment } from "../browser/files";
import { type Attachment, Capability, type Menu, Role, type SendPrompt } from "../protocol/messages";
import { messageOf, useMedia, useRedraw, useTask } from "../ui/hooks";
import { IconButton } from "../ui/Icon";
import { composing } from "../ui/keys";
import { Problem } from "../ui/Screen";
import { Attachments } from "./Attachments";
import { useSession } from "./context";
import { Interrupt } from "./Interrupt";
import { may, whyLacking } from "./roles";

export interface ComposerHandle {
  /** Takes back a prompt that was not delivered. */
  restore(prompt: SendPrompt): void;
}

interface Props {
  handle: Ref<ComposerHandle>;
  menu: Menu | undefined;
  onSlash(): void;
  onSent(): void;
}

export function Composer({ handle, menu, onSlash, onSent }: Props) {
  const viewer = useSession();
  const { unsent } = viewer;
  const { text, attachments: files } = unsent;
  const redraw = useRedraw();
  /** The highlighted completion, or -1 once they are dismissed. */
  const [highlighted, setHighlighted] = useState(0);
  const area = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const task = useTask();
  // A touch keyboard has no Shift+Enter, so there Enter makes a new line.
  const touch = useMedia("(pointer: coarse)");

  const write = (next: string) => {
    unsent.setText(next);
    setHighlighted(0);
    redraw();
    if (next === "/") onSlash();
  };
  const setFiles = (next: Attachment[]) => {
    unsent.setAttachments(next);
    redraw();
  };
  useImperativeHandle(handle, () => ({
    restore(prompt) {
      write([prompt.text, text].filter(Boolean).join("\n"));
      setFiles([...prompt.attachments, ...files]);
      area.current?.focus();
    },
  }));

  const empty = text.trim() === "" && files.length === 0;
  const send = () => {
    if (empty || task.busy) return;
    void task.run(() => {
      viewer.post({ case: "prompt", value: { text, attachments: files } });
      write("");
      setFiles([]);
      onSent();
    });
  };

  const takesFiles = may(viewer, Role.PROMPT, Capability.ATTACHMENTS);
  const attach = (list: FileList | null | undefined, event: Event) => {
    const chosen = [...(list ?? [])];
    if (chosen.length === 0) return;
    // A browser would otherwise leave the page, to show a dropped file.
    event.preventDefault();
    void task.run(async () => {
      if (!takesFiles) throw new Error(whyLacking(viewer, Capability.ATTACHMENTS));
      const problems: string[] = [];
      for (const file of chosen) {
        await readAttachment(file, unsent.attachments).then(
          (attachment) => setFiles([...unsent.attachments, attachment]),
          (error) => problems.push(messageOf(error)),
        );
      }
      if (problems.length > 0) throw new Error(problems.join(" "));
    });
  };

  const typed = highlighted >= 0 && viewer.role === Role.OWNER ? /^\/(\S*)$/.exec(text)?.[1]?.toLowerCase() : undefined;
  const completions = typed === undefined ? [] : completionsOf(menu, typed);
  const completion = completions[highlighted];
  const complete = (id: string) => {
    write(`/${id} `);
    area.current?.focus();
  };

  const onKeyDown = (event: KeyboardEvent) => {
    if (composing(event)) return;
    const { key, shiftKey } = event;
    const enter = key === "Enter" && !shiftKey;
    const move = key === "ArrowDown" ? 1 : key === "ArrowUp" ? completions.length - 1 : undefined;
    if (completion && move !== undefined) setHighlighted((highlighted + move) % completions.length);
    else if (completion && key === "Escape") setHighlighted(-1);
    else if (completion && ((key === "Tab" && !shiftKey) || (enter && completion.id !== typed)))
      complete(completion.id);
    else if (enter && (!touch || event.ctrlKey || event.metaKey)) send();
    else return;
    event.preventDefault();
  };

  return (
    <div class="composer">
      {completion && (
        <div id="completions" class="completions" role="listbox" aria-label="Commands">
          {completions.map(({ id, description }, i) => (
            <button
              key={id}
              id={`completion-${i}`}
              type="button"
              role="option"
              tabIndex={-1}
              aria-selected={i === highlighted}
              onClick={() => complete(id)}
            >
              <code>/{id}</code>
              <span class="clip">{description}</span>
            </button>
          ))}
        </div>
      )}
      <Problem text={task.problem} />
      <div class="composer-box">
        <Attachments files={files} onRemove={(file) => setFiles(files.filter((other) => other !== file))} />
        <div class="line">
          {takesFiles && (
            <>
              <IconButton icon="attach" label="Attach photos or files" onClick={() => picker.current?.click()} />
              <input
                ref={picker}
                type="file"
                multiple
                hidden
                onChange={(event) => {
                  attach(event.currentTarget.files, event);
                  event.currentTarget.value = "";
                }}
              />
            </>
          )}
          {/* A hidden copy of the text gives the box its height. */}
          <div class="grow" data-text={text.slice(0, 2000)}>
            <textarea
              ref={area}
              rows={1}
              dir="auto"
              aria-label="Message"
              aria-autocomplete="list"
              aria-controls={completion && "completions"}
              aria-activedescendant={completion && `completion-${highlighted}`}
              placeholder={`Message ${viewer.log.state?.agent?.name || "the agent"}`}
              value={text}
              onInput={(event) => write(event.currentTarget.value)}
              onKeyDown={onKeyDown}
              onPaste={(event) =>
                event.clipboardData?.getData("text/plain") || attach(event.clipboardData?.files, event)
              }
              onDrop={(event) => attach(event.dataTransfer?.files, event)}
            />
          </div>
          <Interrupt />
          <IconButton icon="send" label="Send" class="send" disabled={empty || task.busy} onClick={send} />
        </div>
      </div>
    </div>
  );
}

function completionsOf(menu: Menu | undefined, typed: string) {
  const rank = (id: string) => (id === typed ? -1 : id.toLowerCase().indexOf(typed));
  const found = menu?.commands.filter(({ id }) => id.toLowerCase().includes(typed)) ?? [];
  return found.sort((a, b) => rank(a.id) - rank(b.id)).slice(0, 6);
}
