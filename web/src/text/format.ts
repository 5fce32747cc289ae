import { relay } from "../browser/site";

export const plural = (count: number, noun: string): string =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const compact = (count: bigint | number): string =>
  count.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 });

export const dollars = (amount: number): string => (amount > 0 && amount < 0.005 ? "<$0.01" : `$${amount.toFixed(2)}`);

export const baseName = (path: string): string => path.split(/[\\/]/).findLast(Boolean) ?? path;

/** Such as "5 minutes ago" or "in 2 days". */
export function relativeTime(unixSeconds: bigint): string {
  const seconds = Number(unixSeconds) - relay.now() / 1000;
  const units = [
    ["day", 86_400],
    ["hour", 3_600],
    ["minute", 60],
  ] as const;
  const unit = units.find(([, size]) => Math.abs(seconds) >= size);
  if (!unit) return seconds > 10 ? "in under a minute" : "just now";
  return new Intl.RelativeTimeFormat("en").format(Math.round(seconds / unit[1]), unit[0]);
}

export function prettyJson(text: string): string {
  // It re-spaces the text rather than parse it, which would round large numbers and drop repeated keys.
  let depth = 0;
  const newline = () => `\n${"  ".repeat(Math.min(Math.max(depth, 0), 20))}`;
  return text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"?|\{\}|\[\]|[{}[\],:]|[ \t\r\n]+/gs, (token) => {
    if (token === "{" || token === "[") depth++;
    if (token === "}" || token === "]") depth--;
    if (token === "{" || token === "[" || token === ",") return token + newline();
    if (token === "}" || token === "]") return newline() + token;
    return token === ":" ? ": " : token.trim();
  });
}

const escapes =
  // biome-ignore lint/suspicious/noControlCharactersInRegex: terminal escapes are made of them.
  /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~])?|[\0-\x08\x0b\x0c\x0e-\x1f\x7f]/g;

/** A program's output without its terminal escapes, and with only the last state of a progress line. */
export function outputLines(output: string): string[] {
  const lines = output.replace(escapes, "").split("\n");
  if (lines.at(-1) === "") lines.pop();
  return lines.map((line) => line.split("\r").findLast(Boolean) ?? "");
}
