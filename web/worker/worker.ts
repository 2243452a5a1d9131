// The service worker: it lets the app open with no network, and shows pushes.

declare const self: ServiceWorkerGlobalScope;
/** The build sets both. */
declare const SHELL: string[];
declare const VERSION: string;

interface Notice {
  title: string;
  text: string;
  session: string | null;
  approval: string | null;
}

const cacheName = `roost-${VERSION}`;

async function install(): Promise<void> {
  await (await caches.open(cacheName)).addAll(SHELL);
  await self.skipWaiting();
}

async function takeOver(): Promise<void> {
  for (const name of await caches.keys()) {
    if (name.startsWith("roost-") && name !== cacheName) await caches.delete(name);
  }
  await self.clients.claim();
}

/** The cache comes first, since a bad connection hangs more often than it fails. */
async function respond(request: Request): Promise<Response> {
  return (await caches.match(request, { cacheName, ignoreSearch: true, ignoreVary: true })) ?? fetch(request);
}

function routeTo({ session, approval }: Notice): string {
  return `#/${session ? `sessions/${session}` : ""}${approval ? `?approval=${approval}` : ""}`;
}

async function open(route: string): Promise<void> {
  const [existing] = await self.clients.matchAll({ type: "window" });
  if (existing) {
    existing.postMessage({ route });
    await existing.focus();
  } else {
    await self.clients.openWindow(self.registration.scope + route);
  }
}

self.addEventListener("install", (event) => event.waitUntil(install()));
self.addEventListener("activate", (event) => event.waitUntil(takeOver()));

self.addEventListener("fetch", (event) => {
  if (event.request.url.startsWith(self.registration.scope)) event.respondWith(respond(event.request));
});

// Every push is shown: iOS ends a subscription that keeps one silent. The server decides what to hold back.
self.addEventListener("push", (event) => {
  const notice = event.data?.json() as Notice;
  const tag = notice.approval ?? notice.session ?? "roost";
  const options = { body: notice.text, tag, renotify: true, icon: "icon.png", data: routeTo(notice) };
  event.waitUntil(self.registration.showNotification(notice.title, options));
});

self.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(open(event.notification.data as string));
});

export {};
