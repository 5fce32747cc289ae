import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { type Attachment, SealedSchema, SendPromptSchema } from "./messages";
import type { Key } from "./seal";

/** They are stored apart, so that a keystroke does not seal a photo again. */
export type Part = "text" | "attachments";

export interface UnsentShelf {
  loadUnsent(part: Part): Promise<Uint8Array | undefined>;
  putUnsent(part: Part, sealed: Uint8Array | undefined): void;
}

export type SavedUnsent = Record<Part, Uint8Array | undefined>;

export async function loadUnsent(shelf: UnsentShelf): Promise<SavedUnsent> {
  const [text, attachments] = await Promise.all([shelf.loadUnsent("text"), shelf.loadUnsent("attachments")]);
  return { text, attachments };
}

/** The prompt that somebody is still writing. It outlives the page, sealed under their control key. */
export class Unsent {
  text = "";
  attachments: Attachment[] = [];

  constructor(
    private readonly key: Key,
    private readonly shelf: UnsentShelf,
  ) {}

  restore(saved: SavedUnsent): void {
    const open = (part: Part) => {
      const bytes = saved[part];
      return (
        bytes &&
        fromBinary(SendPromptSchema, this.key.open({ kind: "unsent", id: part }, fromBinary(SealedSchema, bytes)))
      );
    };
    this.text = open("text")?.text ?? "";
    this.attachments = open("attachments")?.attachments ?? [];
  }

  setText(text: string): void {
    this.text = text;
    this.save("text");
  }

  setAttachments(attachments: Attachment[]): void {
    this.attachments = attachments;
    this.save("attachments");
  }

  private save(part: Part): void {
    const plain = toBinary(SendPromptSchema, create(SendPromptSchema, { [part]: this[part] }));
    const sealed =
      plain.length > 0 ? toBinary(SealedSchema, this.key.seal({ kind: "unsent", id: part }, plain)) : undefined;
    this.shelf.putUnsent(part, sealed);
  }
}
