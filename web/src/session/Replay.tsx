import { useLayoutEffect, useState } from "preact/hooks";
import { useRedraw, useTask } from "../ui/hooks";
import { IconButton } from "../ui/Icon";
import { Problem, Spinner } from "../ui/Screen";
import { Select } from "../ui/Select";
import { useSession } from "./context";
import { Feed } from "./Feed";
import { Tape } from "./tape";

const speeds = ["1", "2", "4"].map((id) => ({ id, label: `${id}×` }));
/** A picker of thousands helps nobody, so it lists the chapters around this one. */
const chaptersListed = 200;

/** Plays a session from its start, with its turns as chapters. */
export function Replay({ onClose }: { onClose(): void }) {
  const viewer = useSession();
  const task = useTask();
  const [tape, setTape] = useState<Tape>();
  useLayoutEffect(() => {
    void task.run(async () => {
      await viewer.loadOlder("all");
      const recording = new Tape([...viewer.log.events]);
      recording.seek(recording.chapters[0]?.position ?? 0);
      setTape(recording);
    });
  }, []);
  if (tape) return <Player tape={tape} onClose={onClose} />;
  return (
    <div class="screen">
      {task.problem ? <Problem text={task.problem} /> : <Spinner label="Loading the whole session…" />}
      <button type="button" class="link" onClick={onClose}>
        Leave replay
      </button>
    </div>
  );
}

function Player({ tape, onClose }: { tape: Tape; onClose(): void }) {
  const redraw = useRedraw();
  const [wanted, setWanted] = useState(true);
  const [speed, setSpeed] = useState("1");
  const [jumps, setJumps] = useState(0);
  const { chapters, chapter, position, events } = tape;
  const playing = wanted && !tape.finished;
  // A plain effect would cancel the step only after the next frame, by when it may have undone a jump.
  useLayoutEffect(() => {
    if (!playing) return;
    const next = tape.next();
    const timer = setTimeout(() => {
      tape.seek(next.position);
      redraw();
    }, next.delayMs / Number(speed));
    return () => clearTimeout(timer);
  }, [playing, position, speed]);

  const jump = (to: number) => {
    tape.seek(to);
    setJumps(jumps + 1);
  };
  const toChapter = (index: number) => jump(chapters[index]?.position ?? 0);
  const toggle = () => {
    if (tape.finished) toChapter(0);
    setWanted(!playing);
  };
  const firstListed = Math.max(0, chapter - chaptersListed / 2);
  const listed = chapters
    .slice(firstListed, firstListed + chaptersListed)
    .map(({ title }, i) => ({ id: `${firstListed + i}`, label: `${firstListed + i + 1}. ${title}` }));
  return (
    <>
      <Feed transcript={tape.transcript} firstSeq={0} followKey={jumps} />
      <div class="dock">
        <section class="column player" aria-label="Replay">
          <div class="line spread">
            {listed.length > 0 ? (
              <Select label="Chapter" options={listed} value={`${chapter}`} onChange={(id) => toChapter(Number(id))} />
            ) : (
              <span />
            )}
            <Select label="Speed" options={speeds} value={speed} onChange={setSpeed} />
          </div>
          <div class="line">
            <IconButton
              icon="back"
              label="Previous chapter"
              disabled={chapter === 0}
              onClick={() => toChapter(chapter - 1)}
            />
            <IconButton
              icon={playing ? "pause" : "play"}
              label={playing ? "Pause" : "Play"}
              class="send"
              onClick={toggle}
            />
            <IconButton
              icon="next"
              label="Next chapter"
              disabled={chapter >= chapters.length - 1}
              onClick={() => toChapter(chapter + 1)}
            />
            <input
              type="range"
              aria-label="Position"
              min={0}
              max={events.length}
              value={position}
              onInput={(event) => jump(event.currentTarget.valueAsNumber)}
            />
            <IconButton icon="close" label="Leave replay" onClick={onClose} />
          </div>
        </section>
      </div>
    </>
  );
}
