import { execFileSync } from "node:child_process";
import { resolve } from "node:path";

const folder = resolve(import.meta.dirname, "../../../.tools/browser-tests");

export type Program = "perch" | "puppet" | "sandbox";

export const program = (name: Program): string => resolve(folder, name);

/** Builds the real binary, with the web app as it is in dist, and the test agents. */
export default function build(): void {
  const options = { cwd: resolve(import.meta.dirname, "../../.."), stdio: "inherit" } as const;
  execFileSync("go", ["build", "-o", `${folder}/`, "./cmd/perch", "./web/e2e/puppet", "./web/e2e/sandbox"], options);
}
