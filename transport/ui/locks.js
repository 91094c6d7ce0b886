// The locks in use, and who holds them.
import { orNone, read } from "./api.js";
import { byId, count, dotted, el, named, show } from "./dom.js";
import { byName } from "./text.js";

const maxLocks = 250;
const maxHolders = 10;

export async function refreshLocks() {
  const { items = [], next } = (await read("locks", { limit: maxLocks }).catch(orNone)) ?? {};
  byId("locks-card").hidden = !items.length;
  show("locks", items.sort((a, b) => byName(a.name, b.name)).map(row),
    next && el("li.quiet", `These are the first ${count(items.length)}; `, el("code", "nsd locks"), " lists all."));
}

function row({ name, limit, holders, waiting }) {
  return el("li", { "data-key": name },
    el("p.between", named(name), el("span.quiet.num",
      dotted(limit > 1 && `${count(holders.length)} of ${count(limit)} held`, waiting > 0 && el("span.warn", `${count(waiting)} waiting`)))),
    holders.slice(0, maxHolders).map(({ value, lease, fencing_token: fencingToken }) =>
      el("p.quiet.small", dotted(named(value), `lease ${lease}`, `fencing token ${fencingToken}`))),
    holders.length > maxHolders && el("p.quiet.small", `and ${count(holders.length - maxHolders)} more`));
}
