// Small texts that outlive the page. Relays under different paths of one origin keep theirs apart.
import { root } from "./site";

const keyOf = (name: string) => `perch:${root.pathname}:${name}`;

export function recall(name: string): string {
  try {
    return localStorage.getItem(keyOf(name)) ?? "";
  } catch {
    return "";
  }
}

/** Reports whether the text was kept: a browser may forbid storage, or be out of room. */
export function remember(name: string, text: string): boolean {
  try {
    if (text) localStorage.setItem(keyOf(name), text);
    else localStorage.removeItem(keyOf(name));
    return true;
  } catch {
    return false;
  }
}

export function forgetAll(): void {
  for (const key of Object.keys(localStorage)) if (key.startsWith(keyOf(""))) localStorage.removeItem(key);
}
