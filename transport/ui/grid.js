// The grid of one job's processes, by host.
import { cellsOf, looks, marksAreIncomplete } from "./cells.js";
import { byId, count, dotted, el, named, plural, show } from "./dom.js";
import { keepInAddress } from "./fields.js";
import { arrowKeys } from "./keyboard.js";
import { byName } from "./text.js";

const hostsPerBlock = 120; // the browser lays out only the blocks in view

let view = null;
let version; // of all in the view that the grid depends on
let cells = new Map(); // by key
let pointedAt; // a cell's key

export function clearGrid() {
  view = version = pointedAt = null;
  byId("members").hidden = true;
  show("grid");
}

export function drawGrid(next) {
  const { job, membersVersion, barriers, dropped, failing, cause, vacancies } = next;
  const nextVersion = JSON.stringify([job.job, job.generation, job.last_failure, membersVersion, barriers, dropped, failing, cause?.member, vacancies]);
  if (nextVersion === version) return;
  [view, version] = [next, nextVersion];
  cells = new Map(cellsOf(view).map((cell) => [cell.key, cell]));
  byId("members").hidden = !cells.size;
  show("legend", legend());
  drawHosts();
  describe();
}

function legend() {
  const byLook = Map.groupBy(cells.values(), ({ look }) => look);
  const keys = Object.entries(looks).filter(([look]) => byLook.has(look)).map(([look, { label, mark }]) =>
    el("span", el(`i.cell.${look}`, mark), `${count(byLook.get(look).length)} ${label}`));
  const missing = view.vacancies.reduce((sum, { min, present }) => sum + min - present, 0);
  const absent = Math.max(...view.barriers.items.map(({ absent }) => absent));
  return [
    keys,
    missing > 0 && view.job.alive > 0 && el("span.warn", `${plural(missing, "member")} still to come`),
    marksAreIncomplete(view.barriers) && el("span.warn", `The marks are incomplete: at least ${plural(absent, "member")} must still ` +
      "reach a barrier, and the server names only some. The others are among those marked ?."),
    view.moreMembers && el("span.warn", `Only the first ${count(view.members.length)} members are shown.`),
  ];
}

function drawHosts() {
  const all = [...Map.groupBy(cells.values(), ({ host }) => host)].sort(([a], [b]) => byName(a, b));
  const hosts = byId("trouble").checked ? all.filter(([, theirs]) => theirs.some(({ look }) => looks[look].trouble)) : all;
  const blocks = Map.groupBy(hosts, (_, i) => Math.floor(i / hostsPerBlock));
  const most = (measure) => all.reduce((max, host) => Math.max(max, measure(host)), 0);
  byId("grid").style.setProperty("--name-length", most(([host]) => host.length));
  byId("grid").style.setProperty("--cells", most(([, theirs]) => theirs.length));
  show("grid", hosts.length ? [...blocks.values()].map((block) => el("div.hosts", block.map(hostBox))) : el("p.quiet", "No host has trouble."));
}

function hostBox([host, theirs]) {
  const severalRoles = Object.keys(view.job.roles ?? {}).length > 1;
  const byRole = Map.groupBy(theirs, ({ member }) => severalRoles && member?.role);
  return el("div.host", { "data-key": `host ${host}` }, named(host), [...byRole].map(([role, some]) => el("div.cells", named(role), some.map(cellNode))));
}

const cellNode = ({ key, look, ranks }) => el(`i.cell.${look}`, { "data-key": key, tabindex: -1 }, `${looks[look].mark}${ranks}`);

function describe() {
  const cell = cells.get(pointedAt);
  if (!cell) return show("member", "Point at a cell, or use the arrow keys in the grid, to see its member.");
  const { id, role, rank, slots, ip, pid, incarnation, reason } = cell.member ?? {};
  show("member", dotted(id && el("strong", named(id)), named(role), cell.ranks && `rank ${cell.ranks}`,
    slots > 1 && rank !== null && `node rank ${rank}`, looks[cell.look].label, named(reason), named(cell.host), ip,
    pid && `pid ${pid}`, incarnation && `incarnation ${incarnation}`));
}

function point({ target }) {
  if (!target.matches(".cell")) return;
  pointedAt = target.dataset.key;
  describe();
}

keepInAddress("trouble", () => view && drawHosts());
byId("grid").addEventListener("pointerover", point);
byId("grid").addEventListener("focusin", point);
arrowKeys(byId("grid"), ".cell", ".host");
