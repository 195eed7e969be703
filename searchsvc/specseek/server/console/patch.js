// Updates a part of the page in place, so that the scroll position, the selection and the focus stay.

import { fill } from "./dom.js";

const keyOf = (node) => node.dataset?.key ?? node.nodeName;

/**
 * Like `fill`, but it keeps each old node that has a new counterpart: the next one with the same `data-key`, or else
 * with the same tag. A kept node keeps its listeners, so one whose listener matters needs a key.
 */
export function patch(parent, ...children) {
  return merge(parent, fill(document.createElement("div"), children));
}

function merge(parent, model) {
  const old = Map.groupBy(parent.childNodes, keyOf);
  arrange(parent, [...model.childNodes].map((node) => updated(old.get(keyOf(node))?.shift(), node)));
  return parent;
}

function updated(node, model) {
  if (!node || node.isEqualNode(model)) return node ?? model;
  if (node.nodeType === Node.TEXT_NODE) return model;
  for (const name of node.getAttributeNames()) if (name !== "open" && !model.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of model.attributes) node.setAttribute(name, value);
  return merge(node, model);
}

/** Gives `parent` these children. Existing children that are already in order are not moved. */
export function arrange(parent, nodes) {
  const wanted = new Set(nodes);
  for (const child of [...parent.childNodes]) if (!wanted.has(child)) child.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

export function isOnScreen(node) {
  const { top, bottom } = node.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

/** The elements that hold the selection and the focus. */
export function pointsOfInterest() {
  const selection = getSelection();
  const ends = selection.isCollapsed ? [] : [selection.anchorNode, selection.focusNode];
  return [...ends.map((node) => (node instanceof Element ? node : node.parentElement)), document.activeElement].filter(Boolean);
}

/**
 * Runs `change`, and scrolls so that `anchor` stays in place. Browsers do not do that at the top of a page, and some never do.
 */
export function keepingPlace(view, anchor, change) {
  const top = anchor?.getBoundingClientRect().top;
  change();
  const shift = anchor?.isConnected ? anchor.getBoundingClientRect().top - top : 0;
  if (!shift) return;
  view.style.minHeight = `${innerHeight + shift - view.getBoundingClientRect().top}px`; // a short page cannot scroll
  scrollBy(0, shift);
}
