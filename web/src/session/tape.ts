import type { Event } from "../protocol/messages";
import { Transcript } from "../protocol/transcript";

export interface Chapter {
  title: string;
  /** How many events have played when the chapter opens, with its prompt in sight. */
  position: number;
}

/** Events that change nothing in the transcript take no time to play. */
const isSilent = ({ body }: Event) => ["state", "receipt", "turnStart", undefined].includes(body.case);

/** A recording of a session, folded up to a position. */
export class Tape {
  readonly chapters: Chapter[] = [];
  transcript = new Transcript();
  position = 0;

  constructor(readonly events: Event[]) {
    const fold = new Transcript();
    let titled = 0;
    for (const [i, event] of events.entries()) {
      fold.apply(event);
      if (event.body.case !== "turnStart") continue;
      const prompt = fold.placed
        .slice(titled)
        .findLast(({ kind, parent, status }) => kind === "prompt" && !parent && status === "done");
      const text = prompt?.event?.body.case === "prompt" ? prompt.event.body.value.text.trim() : "";
      titled = fold.placed.length;
      this.chapters.push({
        title: [...(text.split("\n", 1)[0] ?? "")].slice(0, 80).join("") || "Turn",
        position: i + 1,
      });
    }
  }

  get finished(): boolean {
    return this.position >= this.events.length;
  }

  get chapter(): number {
    return Math.max(
      0,
      this.chapters.findLastIndex(({ position }) => position <= this.position),
    );
  }

  seek(position: number): void {
    if (position < this.position) {
      this.transcript = new Transcript();
      this.position = 0;
    }
    for (const event of this.events.slice(this.position, position)) this.transcript.apply(event);
    this.position = Math.min(position, this.events.length);
  }

  /** The position after the next thing to see, and the wait for it: as it was, but never dull or dizzying. */
  next(): { position: number; delayMs: number } {
    let index = this.position;
    for (let event = this.events[index]; event && isSilent(event); event = this.events[index]) index++;
    const gap = (this.events[index]?.timeUnixMs ?? 0n) - (this.events[this.position - 1]?.timeUnixMs ?? 0n);
    return { position: index + 1, delayMs: Math.min(Math.max(Number(gap), 400), 1500) };
  }
}
