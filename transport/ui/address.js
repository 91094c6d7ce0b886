// Which job the page shows: the one in its address, as in /ui/#job=7 or /ui/#job=train, or else the list's first.
import { orNone, read } from "./api.js";
import { el, named } from "./dom.js";

export const jobTitle = (job) => named(job.label ?? job.name) ?? `job ${job.job}`;
export const jobLink = (job) => el("a", { href: `#job=${job.job}`, tabindex: -1, "data-key": job.job }, jobTitle(job));

let fallback; // stays, so that the page does not jump between jobs by itself

// offerFallback takes the listed jobs in order, and reports whether the fallback has changed.
export function offerFallback(jobs) {
  const before = fallback;
  if (!jobs.some(({ job }) => job === fallback)) fallback = jobs[0]?.job;
  return fallback !== before;
}

// wantedJob returns an ID or a name, as text, or undefined if there is nothing to show.
export function wantedJob() {
  if (!location.hash) return fallback?.toString();
  const escaped = location.hash.replace(/^#(job=)?/, "").replace(/[+&]/g, encodeURIComponent);
  return new URLSearchParams(`job=${escaped}`).get("job");
}

// findJob takes an ID or else a name. As on the command line, name:7 is a name.
export const findJob = async (text) => (await jobWithID(text)) ?? jobNamed(text.replace(/^name:/, ""));

export const jobWithID = (text, signal = undefined) => (/^\d+$/.test(text) ? read(`jobs/${text}`, {}, signal).catch(orNone) : null);

// jobNamed returns the job with that name, or else the newest with that label.
export async function jobNamed(name, signal = undefined) {
  const first = async (query) => (await read("jobs", { ...query, limit: 1 }, signal).catch(orNone))?.items[0];
  return (await first({ name })) ?? first({ label: name, order: "newest" });
}
