// The namespace that the page shows, with a menu of the others that the token may read.
import { askedNamespace, get, orNone } from "./api.js";
import { byId, el, named, show } from "./dom.js";
import { setParameter } from "./fields.js";
import { arrowKeys } from "./keyboard.js";
import { byName } from "./text.js";

export async function refreshNamespaces() {
  const [caller, listed] = await Promise.all([get("whoami"), get("namespaces", { limit: 1000, stale: true }).catch(orNone)]);
  const current = askedNamespace ?? caller.namespace;
  if (caller.name || current !== "default") setParameter("namespace", current); // so that a link works for any admin
  const names = listed?.items.map(({ name }) => name).sort(byName) ?? [];
  const title = () => ["namespace ", named(current)];
  const hasChoice = names.some((name) => name !== current);
  byId("picker").hidden = !hasChoice;
  show("namespace", !hasChoice && current !== "default" && title());
  show("picked", title());
  show("namespaces", names.map((name) =>
    el("a", { href: `?${new URLSearchParams({ namespace: name })}`, tabindex: -1, "aria-current": name === current, "data-key": name }, named(name))));
}

addEventListener("keydown", ({ key }) => {
  if (key !== "Escape" || !byId("picker").open) return;
  byId("picker").open = false;
  byId("picked").focus();
});
for (const type of ["click", "focusin"]) {
  addEventListener(type, ({ target }) => (byId("picker").open &&= byId("picker").contains(target)));
}
arrowKeys(byId("namespaces"), "a");
