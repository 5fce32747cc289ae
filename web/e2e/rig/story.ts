// A session with something of every kind in it.
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Agent, World } from "./world";

export const picture = readFileSync(join(import.meta.dirname, "../../static/icon-192.png"));

export function makeRepository({ project }: World): void {
  const git = (...args: string[]) =>
    execFileSync(
      "git",
      ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false", ...args],
      { cwd: project },
    );
  git("init", "-q", "-b", "main");
  writeFileSync(
    join(project, "total.go"),
    "package cart\n\nfunc total(sum float64) int {\n\treturn int(sum * 100)\n}\n",
  );
  git("add", ".");
  git("commit", "-qm", "Add discount codes to the cart");
  git("checkout", "-qb", "fix-rounding");
  writeFileSync(
    join(project, "total.go"),
    "package cart\n\nfunc total(sum float64) int {\n\treturn int(math.Round(sum * 100))\n}\n",
  );
}

export const capable = [
  {
    describe: {
      name: "Claude Code",
      model: "sonnet",
      permissionMode: "default",
      capabilities: ["ATTACHMENTS", "SET_MODEL", "SET_PERMISSION_MODE", "SET_MAX_THINKING_TOKENS"].map(
        (name) => `CAPABILITY_${name}`,
      ),
      usage: {
        inputTokens: 18400,
        outputTokens: 3100,
        cacheReadTokens: 212000,
        costUsd: 0.42,
        contextTokens: 46000,
        contextWindow: 200000,
      },
    },
  },
  {
    offer: {
      commands: [
        { id: "clear", description: "Start a new conversation" },
        { id: "compact", description: "Summarise the conversation so far" },
        { id: "review", description: "Review the changes" },
      ],
      models: [
        { id: "sonnet", label: "Sonnet" },
        { id: "opus", label: "Opus" },
      ],
      permissionModes: [
        { id: "default", label: "Ask first" },
        { id: "plan", label: "Plan only" },
      ],
    },
  },
];

export const options = [
  { id: "once", kind: "KIND_ALLOW_ONCE", label: "Allow" },
  { id: "always", kind: "KIND_ALLOW_SESSION", label: "Allow for the session" },
  { id: "no", kind: "KIND_DENY", label: "Deny" },
];

export const patch =
  "@@ -3,3 +3,3 @@\n func total(sum float64) int {\n-\treturn int(sum * 100)\n+\treturn int(math.Round(sum * 100))\n }\n";

let calls = 0;

export function tool(name: string, kind: string, subject: string, result: object, call: object = {}, parentId = "") {
  const id = `call-${++calls}`;
  return [
    { parentId, toolCall: { id, name, kind: `KIND_${kind}`, subject, ...call } },
    { parentId, toolResult: { callId: id, ...result } },
  ];
}

export function findTheBug(agent: Agent): Promise<void> {
  return agent.emit(
    { thinking: { text: "A cent goes missing, which smells of truncation." } },
    ...tool("Grep", "SEARCH", "func total", { output: "cart/total.go:3" }),
    ...tool("Read", "READ", "cart/total.go", { output: "package cart" }),
    { reply: { text: "Found it. `total` **truncates** instead of rounding, so 19.99 becomes 1998 cents." } },
    ...tool("Edit", "EDIT", "cart/total.go", { output: "Updated." }, { diffs: [{ path: "cart/total.go", patch }] }),
  );
}
