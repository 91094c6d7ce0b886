// The cells of a job's grid: one for each process, with how it looks.
import { isLive } from "./diagnosis.js";

const maxCells = 50_000; // past this, a member is one cell for all its processes

// Each look has its own mark or border, besides its colour.
export const looks = {
  live: { label: "live", mark: "" },
  failed: { label: "failed", mark: "✕", trouble: true },
  lost: { label: "lost", mark: "✕", trouble: true },
  timeout: { label: "timed out", mark: "✕", trouble: true },
  left: { label: "left", mark: "!", trouble: true },
  awaited: { label: "not at a barrier", mark: "…", trouble: true },
  unsure: { label: "may not be at a barrier", mark: "?", trouble: true },
  late: { label: "not yet rejoined", mark: "…", trouble: true },
  recovered: { label: "failed before", mark: "↻" },
  done: { label: "done", mark: "✓" },
  spare: { label: "no rank", mark: "○" },
};

// A barrier names only some of those that it waits for, and only some barriers are read.
export const marksAreIncomplete = ({ items, next }) => Boolean(next) || items.some(({ absent, missing }) => absent > missing.length);

// cellsOf returns cells of {key, host, look, ranks, member}, where ranks is text, and member may be absent.
export function cellsOf(view) {
  const { job, members, dropped, failing, cause } = view;
  const lookOf = memberLooks(view);
  const split = members.reduce((sum, { rank, slots }) => sum + (rank === null ? 1 : slots), 0) <= maxCells;
  const cells = members.flatMap((member) => processCells(member, lookOf(member), split));
  cells.push(...dropped.map(({ member: id, host, rank }) => ({ key: `lost ${id}`, host, look: "lost", ranks: `${rank ?? ""}`, member: { id } })));

  const { host, rank } = job.last_failure ?? {};
  const failed = cells.find((cell) => cell.first <= rank && rank <= cell.last && cell.host === (host || cell.host));
  if (!failing) { // another member may have the rank by now, also on that host
    if (["live", "done"].includes(failed?.look) && failed.member.id === cause?.member) failed.look = "recovered";
  } else if (failed) {
    if (!["timeout", "lost"].includes(failed.look)) failed.look = "failed";
  } else if (host && !dropped.some((event) => event.host === host)) { // a reform has taken the ranks away
    cells.push({ key: "failure", host, look: "failed", ranks: `${rank ?? ""}` });
  }
  return cells;
}

function memberLooks({ barriers, late }) {
  const awaited = new Set(barriers.items.flatMap(({ missing }) => missing));
  const lateIDs = new Set(late);
  const unsure = marksAreIncomplete(barriers);
  return (member) => {
    if (member.state === "timeout") return "timeout";
    if (member.reason) return "lost";
    if (!isLive(member)) return member.done ? "done" : "left";
    if (lateIDs.has(member.id)) return "late";
    if (member.rank === null) return member.role ? "spare" : "live";
    return awaited.has(member.id) ? "awaited" : unsure ? "unsure" : "live";
  };
}

function processCells(member, look, split) {
  const { id, host, rank, first_slot: start, slots } = member;
  if (rank === null) return { key: `0 ${id}`, host, look, member, ranks: "" };
  const cell = (first, last) => ({ key: `${first - start} ${id}`, host, look, member, first, last, ranks: first === last ? `${first}` : `${first}–${last}` });
  return split ? Array.from({ length: slots }, (_, i) => cell(start + i, start + i)) : cell(start, start + slots - 1);
}
