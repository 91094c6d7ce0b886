// What uses the space: the namespaces, and in the one shown each kind of data and the largest jobs.
import { jobLink } from "./address.js";
import { askedNamespace, get } from "./api.js";
import { bar, byId, el, named, show } from "./dom.js";
import { arrowKeys } from "./keyboard.js";

const maxRows = 5;

export async function refreshUsage() {
  const usage = await get("usage", { jobs: maxRows, stale: true });
  const { namespaces } = usage;
  const current = askedNamespace ?? (await get("whoami")).namespace;
  const shown = namespaces.find(({ name }) => name === current);
  const largest = namespaces.filter((namespace, i) => i < maxRows || namespace === shown);
  byId("usage-card").hidden = false;
  show("usage", usage.quota_bytes > 0 && meter("the cluster", usage),
    largest.map((namespace) => [
      (namespaces.length > 1 || !usage.quota_bytes || namespace.quota_bytes) && meter(["namespace ", named(namespace.name)], namespace),
      namespace === shown && details(shown),
    ]));
}

function meter(title, { used_bytes: used = 0, quota_bytes: quota }) {
  const tone = used >= quota ? "bad" : used >= 0.8 * quota ? "warn" : "good";
  return el("div.space",
    el("p.between", el("span", title), el("span.num", el("strong", size(used)), quota && el("span.quiet", ` of ${size(quota)}`),
      tone === "bad" && el("span.bad", ", full"))),
    quota && bar(quota, [tone, used]));
}

function details({ kinds, jobs }) {
  const largestFirst = Object.entries(kinds).sort(([, a], [, b]) => b - a);
  return el("div",
    el("p.keys.quiet.small", largestFirst.map(([kind, bytes]) => el("span", `${kind} ${size(bytes)}`))),
    jobs.map((job) => el("p.between", { "data-key": `row ${job.job}` }, jobLink(job), el("span.quiet.num", size(job.used_bytes)))));
}

function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), 4);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

arrowKeys(byId("usage"), "a");
