// A job from before times were kept has none, and so is what these functions return for them.
import { serverTime } from "./api.js";
import { el } from "./dom.js";

export const dayMs = 86_400_000;
const units = [["d", dayMs], ["h", 3_600_000], ["m", 60_000]];

export const msSince = (at) => Math.max(serverTime - Date.parse(at), 0);

// duration gives a time in one unit, as nsd ps does: 45s, 90m, 30h or 12d.
export function duration(ms) {
  const [unit, size] = units.find(([, size]) => ms >= 2 * size) ?? ["s", 1000];
  return `${Math.floor(ms / size)}${unit}`;
}

export const age = (at) => at && el("time", { datetime: at }, duration(msSince(at)));
export const ago = (at) => at && [age(at), " ago"];

const local = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });

// localTime shows a time in the browser's zone.
export const localTime = (at) => at && el("time", { datetime: at }, local.format(new Date(at)));
