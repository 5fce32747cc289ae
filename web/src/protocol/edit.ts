// A command that the owner edits before allowing it: see Answer.edited_input_json.
import { type Request, Request_Kind, ToolCall_Kind } from "./messages";
import type { Item } from "./transcript";

/** The command in a tool's input, if it has one. */
export function commandIn(inputJson: string): string | undefined {
  try {
    const { command } = JSON.parse(inputJson);
    return typeof command === "string" ? command : undefined;
  } catch {
    return undefined;
  }
}

/** What an allowed request ran in place of what it asked for, if anything. */
export function editedTo(request: Item | undefined): string | undefined {
  const body = request?.status === "allowed" ? request.outcome?.body : undefined;
  const input = body?.case === "resolution" ? body.value.editedInputJson : "";
  return input ? (commandIn(input) ?? input) : undefined;
}

export const asksToRun = ({ kind, call }: Request): boolean =>
  kind === Request_Kind.PERMISSION && call?.kind === ToolCall_Kind.COMMAND;

/** The same input with another command. The rest is kept as written, since parsing would round large numbers. */
export function withCommand(inputJson: string, command: string): string {
  let depth = 0;
  let key: string | undefined;
  return inputJson.replace(/("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|[{}[\]]/gs, (token, text?: string, colon?: string) => {
    if (!text) depth += token === "{" || token === "[" ? 1 : -1;
    else if (depth === 1 && colon) key = JSON.parse(text);
    else if (depth === 1 && key === "command") return JSON.stringify(command);
    return token;
  });
}
