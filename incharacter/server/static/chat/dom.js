// DOM helpers. Strings become text nodes, and are never parsed as markup.

export const getElement = (id) => document.getElementById(id);

export function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Show `message` in the element `id`, or hide that element if `message` is empty. */
export function setError(id, message) {
  Object.assign(getElement(id), { textContent: message, hidden: !message });
}

/** Make `children` the children of `parent`. Those that stay keep their focus and state. */
export function updateChildren(parent, children) {
  const retained = new Set(children);
  for (const child of [...parent.children]) if (!retained.has(child)) child.remove();
  let cursor = parent.firstElementChild;
  for (const child of children) {
    if (child === cursor) cursor = cursor.nextElementSibling;
    else parent.insertBefore(child, cursor);
  }
}

/** Return a function that renders `[key, createChild]` pairs in `parent`, once for each key. */
export function createKeyedRenderer(parent) {
  let children = new Map();
  return (entries) => {
    children = new Map(entries.map(([key, create]) => [key, children.get(key) ?? create()]));
    updateChildren(parent, [...children.values()]);
  };
}

export const formatCount = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
