// Only the app's own files are kept. Nothing of a session passes through here.
import { address, root } from "../browser/site";

/** The built files, from the build. */
declare const ASSETS: string[];

/** A phone with one bar of signal neither answers nor fails. */
const patienceMs = 4_000;

/** One page for each depth, since a page finds its files by relative URLs. */
const pages = { top: address("./"), session: address("s/-") };
const assets = ASSETS.map(address);
const kept = [pages.top, pages.session, address("icon.svg"), ...assets];
const cacheName = `perch:${root.pathname}`;

export const keepFiles = async (): Promise<void> => (await caches.open(cacheName)).addAll(kept);

export async function removeOldFiles(): Promise<void> {
  const cache = await caches.open(cacheName);
  for (const request of await cache.keys()) if (!kept.includes(request.url)) await cache.delete(request);
}

/** Undefined for a request that is left to the browser. */
export function serve(request: Request): Promise<Response> | undefined {
  const url = request.url.replace(/[?#].*/, "");
  const name = url === address("devices") ? pages.top : url.startsWith(address("s/")) ? pages.session : url;
  if (request.method !== "GET" || !kept.includes(name)) return undefined;
  const copy = caches.match(name, { cacheName, ignoreVary: true }).catch(() => undefined);
  // An asset's name holds a hash of its content, so its copy is never stale.
  return assets.includes(name) ? copy.then((found) => found ?? fetch(request)) : freshOr(copy, request);
}

/** The relay's answer, unless it is slow or a proxy says that it is down. */
async function freshOr(copy: Promise<Response | undefined>, request: Request): Promise<Response> {
  const fresh = fetch(request);
  const tooSlow = new Promise<undefined>((resolve) => setTimeout(resolve, patienceMs));
  const response = await Promise.race([fresh.catch(() => undefined), tooSlow]);
  return response && response.status < 500 ? response : ((await copy) ?? fresh);
}
