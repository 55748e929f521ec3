// Builds elements and brings the page in line with them. Strings only ever become text nodes.

/** @typedef {Node | string | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[]} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: never) => unknown)>} Attributes */

const SHAPES = new Set(["svg", "path", "text"]);
const HANDLERS = ["onclick", "oninput", "onsubmit", "onkeydown", "onpointermove", "onpointerleave"];

/**
 * @param {string} selector A tag and its classes, as in `div.card.wide`.
 * @param {Attributes} attributes False, null and undefined leave one out.
 * @param {Child[]} children
 */
export function h(selector, attributes = {}, ...children) {
  const [tag = "div", ...classes] = selector.split(".");
  const element = SHAPES.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Reflect.set(element, name, value);
    else if (value === true) element.setAttribute(name, "");
    else if (value || value === 0) element.setAttribute(name, String(value));
  }
  if (classes.length) element.classList.add(...classes);
  element.append(...present(children));
  return element;
}

/**
 * Gives `parent` these children, but keeps the nodes that it has wherever they fit, so that focus,
 * selection and scrolling last. An element with a `data-key` fits only one with the same key.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function patch(parent, ...children) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const nodes = present(children).map((child) => {
    const wanted = typeof child === "string" ? new Text(child) : child;
    const kept = spare.get(identity(wanted))?.shift();
    if (kept) update(kept, wanted);
    return kept ?? wanted;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();

  // Moving a node would take its focus away, so the others move around it.
  let next = null;
  for (const node of nodes.toReversed()) {
    const isPlaced = node.parentNode === parent && node.nextSibling === next;
    if (!isPlaced && !node.contains(document.activeElement)) parent.insertBefore(node, next);
    next = node;
  }
}

/** @param {Child[]} children */
function present(children) {
  return children.flat().flatMap((child) => (child ? [child] : []));
}

/** @param {Node} node */
function identity(node) {
  return `${node.nodeName} ${(node instanceof Element && node.getAttribute("data-key")) || ""}`;
}

/**
 * @param {Node} kept
 * @param {Node} wanted
 */
function update(kept, wanted) {
  if (!(kept instanceof Element && wanted instanceof Element)) {
    if (kept.nodeValue !== wanted.nodeValue) kept.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of kept.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) kept.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (kept.getAttribute(name) !== value) kept.setAttribute(name, value);
  }
  for (const name of HANDLERS) Reflect.set(kept, name, Reflect.get(wanted, name));
  patch(kept, ...wanted.childNodes);
}

/** @param {string} id One that index.html has. */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/** Asks for the page to be drawn again from the state that the views keep. */
export function redraw() {
  dispatchEvent(new Event("redraw"));
}
