// arrowKeys makes a list of any length one stop for the Tab key. Left and right move by an item, and
// up and down by a group. Items are drawn with a tabindex of -1.
export function arrowKeys(list, itemSelector, groupSelector = itemSelector) {
  let last;
  list.tabIndex = 0;
  list.addEventListener("focusin", ({ target }) => {
    if (target !== list) {
      last = target;
      list.tabIndex = -1; // or Shift+Tab would stop at the list again
    } else if (list.matches(":focus-visible")) {
      (last?.isConnected ? last : list.querySelector(itemSelector))?.focus();
    }
  });
  list.addEventListener("focusout", () => (list.tabIndex = 0));
  list.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const items = [...list.querySelectorAll(itemSelector)];
    const at = items.indexOf(event.target);
    const group = event.target.closest(groupSelector);
    const outside = (item) => !group?.contains(item);
    const next = {
      ArrowLeft: () => items[at - 1],
      ArrowRight: () => items[at + 1],
      ArrowUp: () => items.slice(0, at).findLast(outside),
      ArrowDown: () => items.slice(at + 1).find(outside),
      Home: () => items[0],
      End: () => items.at(-1),
    }[event.key]?.();
    if (!next) return;
    event.preventDefault();
    next.focus();
  });
}

// sideKeys lets left and right reach the items of the lists in an element, which Tab passes over. Up and down still scroll.
export function sideKeys(element, itemSelector) {
  element.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step || event.altKey || event.ctrlKey || event.metaKey) return;
    const items = [...(event.target.closest("ol")?.querySelectorAll(itemSelector) ?? [])].filter((item) => item.checkVisibility());
    items[items.indexOf(event.target) + step]?.focus();
  });
}
