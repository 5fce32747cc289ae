import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { useTask } from "./hooks";
import { Problem } from "./Screen";

/** Shows a part of the app that the first page does not carry. */
export function Lazy<M>({ load, children }: { load(): Promise<M>; children(module: M): ComponentChildren }) {
  const [module, setModule] = useState<M>();
  const task = useTask();
  useEffect(() => void task.run(async () => setModule(await load())), []);
  if (module) return <>{children(module)}</>;
  return (
    <Problem text={task.problem && "This part of the app did not load. Check the connection, and reload the page."} />
  );
}
