// Finds jobs, types and tags by ID, by name or by part of a name.
import { jobLink, jobNamed, jobWithID } from "./address.js";
import { orNone, pages, read } from "./api.js";
import { byId, count, el, named, show, table } from "./dom.js";
import { keepInAddress } from "./fields.js";
import { arrowKeys } from "./keyboard.js";
import { byName, fold } from "./text.js";

const kinds = ["job", "type", "tag"];
const maxHits = 50; // of each kind
const maxScanned = 100_000; // IDs of each kind
const typingMs = 150;

let running = new AbortController();

export const searchAgain = () => startSearch(0);

function startSearch(delayMs) {
  running.abort();
  report([], ""); // no answer outlives its question
  const text = byId("query").value.toWellFormed().trim();
  if (!text) return;
  running = new AbortController();
  const { signal } = running;
  report([], "Searching…");
  setTimeout(() => search(text, signal).catch(({ headline = "", message }) => {
    if (!signal.aborted) report([], `The search failed. ${headline} (${message})`);
  }), delayMs);
}

function report(hits, progress) {
  show("found", hits.length > 0 && table(["Kind", "ID.num", "Name"], hits.map(hitRow)));
  show("searched", progress);
}

// search shows exact matches at once, and then the names that contain the text.
async function search(text, signal) {
  const hits = new Map();
  const add = (kind, item) => item && hits.set(`${kind} ${item[kind]}`, { kind, item });
  const reportHits = (progress) => {
    signal.throwIfAborted();
    report([...hits.values()], progress);
  };

  for (const kind of kinds) {
    for (const item of await exactMatches(kind, text, signal)) add(kind, item);
  }
  const limits = [];
  for (const kind of kinds) {
    reportHits("Searching…");
    const { found, limit } = await scan(kind, fold(text), signal);
    if (kind !== "job") found.sort((a, b) => byName(a.name, b.name));
    for (const item of found) add(kind, item);
    limits.push(limit);
  }
  reportHits([!hits.size && "Nothing matches.", ...limits].filter(Boolean).join(" "));
}

async function exactMatches(kind, text, signal) {
  if (kind === "job") return Promise.all([jobNamed(text, signal), jobWithID(text, signal)]);
  const ask = (path, query) => read(path, query, signal).catch(orNone);
  const [withName, fromID] = await Promise.all([
    text === "." || text === ".." ? null : ask(`${kind}s/${encodeURIComponent(text)}`), // not names, and a URL would resolve them
    /^\d+$/.test(text) ? ask(`${kind}s`, { cursor: text, limit: 1 }) : null, // a cursor is the ID to start from
  ]);
  return [withName, fromID?.items.find((item) => item[kind] === Number(text))];
}

// scan returns the items whose name holds a part, and the limit that stopped it, if one did.
async function scan(kind, part, signal) {
  const found = [];
  let scanned = 0;
  for await (const { items, next } of pages(`${kind}s`, kind === "job" ? { order: "newest" } : {}, signal)) {
    found.push(...items.filter(({ label, name }) => fold(label ?? name ?? "").includes(part)));
    scanned += items.length;
    if (found.length > maxHits) {
      return { found: found.slice(0, maxHits), limit: `These are the first ${maxHits} matches among the ${kind}s. Type more to narrow them.` };
    }
    if (next && scanned >= maxScanned) return { found, limit: `Beyond ${count(scanned)} ${kind}s, only a whole name or an ID is found.` };
  }
  return { found };
}

function hitRow({ kind, item }) {
  const name = kind === "job" ? jobLink(item) : named(item.name) || el("span.quiet", "no name");
  return el("tr", { "data-key": `${kind} ${item[kind]}` }, el("td.quiet", kind), el("td.num", item[kind]), el("td.fill", name));
}

keepInAddress("query", () => startSearch(typingMs));
byId("search").addEventListener("submit", (event) => {
  event.preventDefault();
  searchAgain();
});
arrowKeys(byId("found"), "a");
