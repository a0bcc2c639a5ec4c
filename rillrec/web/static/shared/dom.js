// Elements are built from values, so a string is only ever a text node or an attribute.

function build(element, properties, children) {
  for (const [name, value] of Object.entries(properties)) {
    if (value == null || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** `h("a.quiet", {href}, "text")`. The properties may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  build(element, properties, children);
  if (classes.length) element.classList.add(...classes);
  return element;
}

export function svg(tag, properties, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);
}

/** Replaces the children. The keyboard stays on the control that has the same `data-focus` as before. */
export function fill(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement.dataset.focus;
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  refocus(element, focused);
  return element;
}

export function refocus(within, name) {
  if (name) within.querySelector(`[data-focus="${CSS.escape(name)}"]`)?.focus({ preventScroll: true });
}

export const joined = (nodes, separator) => nodes.flatMap((node, at) => (at ? [separator, node] : [node]));

/** Runs `work` again and again while the tab is visible, never twice at once, until the signal aborts. */
export async function every(milliseconds, work, signal) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
    if (signal?.aborted) return;
    if (!document.hidden) await work();
  }
}

export function debounced(work, milliseconds = 120) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(work, milliseconds);
  };
}
