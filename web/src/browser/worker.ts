// The page's hold on the service worker.
import { address } from "./site";

declare const trustedTypes:
  | { createPolicy(name: string, rules: { createScriptURL(): string }): { createScriptURL(input: string): string } }
  | undefined;

let script: string | undefined;

/** The page's policy lets this be made once. */
function scriptUrl(): string {
  const createScriptURL = () => address("sw.js");
  if (typeof trustedTypes === "undefined") return createScriptURL();
  script ??= trustedTypes.createPolicy("perch-worker", { createScriptURL }).createScriptURL("");
  return script;
}

/** Installs the service worker, and waits until it is active. A plain-HTTP origin can have none. */
export async function installWorker(): Promise<ServiceWorkerRegistration | undefined> {
  const registration = await navigator.serviceWorker?.register(scriptUrl());
  // navigator.serviceWorker.ready would wait for ever after a failed install.
  while (registration && !registration.active) {
    const worker = registration.installing ?? registration.waiting;
    if (!worker || worker.state === "redundant")
      throw new Error("The app's files did not all load. Check the connection, and try again.");
    await new Promise((changed) => worker.addEventListener("statechange", changed, { once: true }));
  }
  return registration;
}

/** The worker that is already installed, if any. */
export async function installedWorker(): Promise<ServiceWorkerRegistration | undefined> {
  const registration = await navigator.serviceWorker?.getRegistration();
  return registration?.scope === address("./") ? registration : undefined;
}
