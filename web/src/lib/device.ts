// Whether this browser is paired, and as which device.

import { api, ApiError, refusals } from "./api";
import { Cell } from "./cell";
import { emptyOutbox } from "./outbox";
import { forgetAll } from "./saved";

export interface Device {
  id: string;
  push_key: string;
}

const stored = localStorage.getItem("device");

/** Undefined until the server has said, and null if it is not paired. The credential itself is out of scripts' reach. */
export const device = new Cell<Device | null | undefined>(stored ? (JSON.parse(stored) as Device) : undefined);

/** It also renews the cookie. */
export async function checkDevice(): Promise<void> {
  try {
    const current = await api<Device>("POST", "/devices/current", { seconds: 20 });
    localStorage.setItem("device", JSON.stringify(current));
    if (JSON.stringify(current) !== JSON.stringify(device.value)) device.value = current;
  } catch (error) {
    const isRefused = error instanceof ApiError && error.status === 401;
    if (isRefused && device.value) {
      // It may be in other hands. The page starts again, so that nothing stays in its memory either.
      await forgetAll();
      await emptyOutbox();
      localStorage.clear();
      sessionStorage.clear();
      location.reload();
    }
    device.value ??= null;
  }
}

refusals.listen(() => device.value && void checkDevice());

export function guessName(): string {
  const has = (word: string): boolean => navigator.userAgent.includes(word);
  const system = ["iPhone", "iPad", "Android", "Windows", "Mac", "Linux"].find(has) ?? "a computer";
  const browser = has("Edg/") ? "Edge" : (["Firefox", "Chrome", "Safari"].find(has) ?? "A browser");
  return `${matchMedia("(display-mode: standalone)").matches ? "The app" : browser} on ${system}`;
}
