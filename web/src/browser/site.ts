import { Relay } from "../protocol/relay";

/** The app's root, which may be under a path. The service worker is served from it, and other scripts from a folder in it. */
export const root = "registration" in globalThis ? new URL(".", location.href) : new URL("..", import.meta.url);

export const relay = new Relay(root);

export const address = (path: string): string => new URL(path, root).href;

export const sessionAddress = (id: string): string => address(`s/${encodeURIComponent(id)}`);
