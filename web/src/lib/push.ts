// The service worker, and this device's subscription to Web Push.

import { api, ignore } from "./api";
import type { Device } from "./device";
import type { Approval } from "./types";

declare const trustedTypes:
  { createPolicy(name: string, rules: object): { createScriptURL(url: string): string } } | undefined;

const hasWorkers = "serviceWorker" in navigator;

export function startWorker(): void {
  if (!hasWorkers) return;
  const url = "worker.js";
  const policy =
    typeof trustedTypes === "undefined"
      ? undefined
      : trustedTypes.createPolicy("worker", { createScriptURL: () => url });
  const register = (): void =>
    void navigator.serviceWorker
      .register(policy?.createScriptURL(url) ?? url)
      .then((made) => made.update())
      .catch(ignore);
  register();
  // An installed app can go for weeks with no reload.
  document.addEventListener("visibilitychange", () => document.hidden || register());
  navigator.serviceWorker.onmessage = (event: MessageEvent<{ route: string }>) => (location.hash = event.data.route);
}

/** Why this browser cannot get pushes, if it cannot. */
export function pushObstacle(): string | undefined {
  if (!isSecureContext) return "Notifications need an https:// address. ntfy works without one.";
  if (!hasWorkers || !("PushManager" in window)) {
    return "This browser has no notifications. On an iPhone, tap Share, then Add to Home Screen, and open Roost there.";
  }
  return Notification.permission === "denied" ? "Notifications are blocked in this browser's settings." : undefined;
}

export async function subscribe(device: Device): Promise<void> {
  // First, while the tap still counts.
  if ((await Notification.requestPermission()) !== "granted") throw new Error("Notifications were not allowed.");
  const { pushManager } = await navigator.serviceWorker.ready;
  await (await pushManager.getSubscription())?.unsubscribe();
  const made = await pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: device.push_key });
  await api("POST", "/notification-targets", { body: { way: "push", url: made.endpoint, keys: made.toJSON().keys } });
}

/** Takes away the notifications of approvals that were answered, here or elsewhere. */
export async function closeAnswered(open: Approval[]): Promise<void> {
  if (pushObstacle()) return;
  for (const shown of await (await navigator.serviceWorker.ready).getNotifications()) {
    if (shown.tag.startsWith("a_") && !open.some(({ id }) => id === shown.tag)) shown.close();
  }
}
