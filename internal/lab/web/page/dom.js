export const byId = (id) => document.getElementById(id);

// el builds an element. Strings become text nodes, so nothing is ever parsed as HTML.
export function el(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter(Boolean));
  return element;
}

export const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export const glyphs = { clean: "✓", healed: "↻", stale: "✕" };

export function verdictText({ cache, healed_by }) {
  return cache === "healed" ? `healed by the ${healed_by}` : `left ${cache}`;
}
