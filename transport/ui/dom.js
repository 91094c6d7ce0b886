// All of the page is built by el, which adds a string only as text.
import { patch } from "./patch.js";

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child === 0 || child);

// el("td.num", { title: "seven" }, 7) makes <td class="num" title="seven">7</td>. It leaves out
// children and attributes that are false, null or undefined.
export function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value != null) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

// show makes the element with that ID hold the children.
export const show = (id, ...children) => patch(byId(id), el("div", children));

// named shows a user's text, kept from reordering what is around it.
export const named = (text) => text && el("bdi.name", text);

// dotted puts a dot between the parts that are present.
export const dotted = (...parts) => parts.filter(Boolean).flatMap((part, i) => (i ? [" · ", part] : [part]));

export const count = new Intl.NumberFormat("en").format;
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

export const badge = (tone, text) => el(`span.badge.${tone}`, text);

// table takes headings such as "Lag.num", and rows made of cells.
export function table(headings, rows) {
  const heading = (spec) => el(spec.replace(/^[^.]*/, "th"), spec.split(".")[0]);
  return el("table", el("thead", el("tr", headings.map(heading))), el("tbody", rows));
}

// bar draws [tone, amount] pairs as parts of a total.
export function bar(total, ...parts) {
  return el("div.bar", parts.filter(([, amount]) => amount > 0).map(([tone, amount]) => {
    const part = el(`span.${tone}`);
    part.style.width = `${(100 * amount) / total}%`;
    return part;
  }));
}
