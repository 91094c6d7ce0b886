// The filters and the search are in the page's address, so that a reload or a link keeps them.
import { byId } from "./dom.js";

export function setParameter(name, value) {
  const url = new URL(location);
  if (value) url.searchParams.set(name, value);
  else url.searchParams.delete(name);
  if (url.href !== location.href) history.replaceState(null, "", url);
}

// keepInAddress ties a field to the parameter of its ID, and calls onChange when either changes.
export function keepInAddress(id, onChange) {
  const field = byId(id);
  const isBox = field.type === "checkbox";
  const get = () => (isBox ? (field.checked ? "yes" : "") : field.value);
  const restore = () => {
    const value = new URLSearchParams(location.search).get(id) ?? "";
    if (value === get()) return;
    field[isBox ? "checked" : "value"] = value;
    onChange();
  };
  field.addEventListener("input", () => {
    onChange();
    setParameter(id, get());
  });
  addEventListener("popstate", restore);
  addEventListener("DOMContentLoaded", restore);
}
