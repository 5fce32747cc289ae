// The service worker opens pushes, and lets the installed app start with no network.
import { keepFiles, removeOldFiles, serve } from "./files";
import { notify, resubscribe, show } from "./notifications";

declare const self: ServiceWorkerGlobalScope;

self.addEventListener("install", (event) => event.waitUntil(keepFiles().then(() => self.skipWaiting())));

self.addEventListener("activate", (event) => event.waitUntil(removeOldFiles().then(() => self.clients.claim())));

self.addEventListener("fetch", (event) => {
  const response = serve(event.request);
  if (response) event.respondWith(response);
});

self.addEventListener("push", (event) => event.waitUntil(notify(event.data)));

self.addEventListener("pushsubscriptionchange", (event) => event.waitUntil(resubscribe()));

self.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(show(event.notification.tag));
});
