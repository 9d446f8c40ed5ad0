// Building the page from nodes, so that a stranger's text is never parsed as markup.

export const ROOT = new URL("..", import.meta.url);

export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  const shown = children.flat().filter((child) => child || child === 0);
  // The controls that reverse the text after them could reverse a figure.
  node.append(...shown.map((child) => (child instanceof Node ? child : `${child}`.replace(/[\u202a-\u202e\u2066-\u2069]/g, "\ufffd"))));
  return node;
}

export const link = (path, text) => element("a", { href: new URL(path, ROOT) }, text);
