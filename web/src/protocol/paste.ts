// Finds a link in what somebody pasted: a sentence, a quoted mail, Markdown.
import { toBase64Url } from "./bytes";
import { cutOff, intactFragment, parseSecret, parseSessionId } from "./link";

const sessionIdLength = 32;

/** Returns the link as it was made, or throws an error for people. Home is this page's own relay. */
export function findLink(pasted: string, home: URL): string {
  const text = pasted.replace(/[\s\p{Cf}>\\]/gu, "").replace(/%23/g, "#");
  const candidates = text.split(/(?=https?:\/\/)/i);
  const withKeys = candidates.filter((candidate) => candidate.includes("#"));
  let problem: unknown;
  // A link with no keys is never taken in place of one whose keys are damaged.
  for (const candidate of withKeys.length > 0 ? withKeys : candidates) {
    try {
      const link = readLink(candidate, home);
      if (link) return link;
    } catch (error) {
      problem = error;
    }
  }
  throw problem ?? new Error(`That is not a Perch link, which looks like ${home.href}s/SESSION#KEYS.`);
}

function readLink(text: string, home: URL): string | undefined {
  const [path = "", fragment] = text.split("#");
  const [, relay = "", id, page] =
    /^(.*)\/(?:(?:s|embed)\/([^/]*)|(pair|login))\/?$/i.exec(path.split("?")[0] ?? "") ?? [];
  if (page) {
    const secret = parseSecret(fragment ?? "");
    if (!secret) throw new Error(cutOff);
    return `${rootOf(relay, home)}${page.toLowerCase()}#${secret}`;
  }
  if (id === undefined) return undefined;
  const session = parseSessionId(id.slice(0, sessionIdLength));
  const keys = fragment === undefined ? "" : `#${toBase64Url(intactFragment(session, fragment))}`;
  return `${rootOf(relay, home)}s/${session}${keys}`;
}

/** With no scheme, nothing shows where a host's name begins, and a wrong guess would give a stranger the keys. */
function rootOf(relay: string, home: URL): string {
  if (`${relay}/`.toLowerCase().endsWith((home.host + home.pathname).toLowerCase())) return home.href;
  try {
    if (/^https?:\/\//i.test(relay)) return new URL(`${relay}/`).href;
  } catch {
    throw new Error(cutOff);
  }
  throw new Error("This link has lost its start. Copy the whole of it, from https:// on, and try again.");
}
