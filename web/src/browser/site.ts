import { Relay } from "../protocol/relay";

/** The app's root, which may be under a path. Every script is served from its assets folder. */
export const root = new URL("..", import.meta.url);

export const relay = new Relay(root);

export const address = (path: string): string => new URL(path, root).href;

export const sessionAddress = (id: string): string => address(`s/${encodeURIComponent(id)}`);
