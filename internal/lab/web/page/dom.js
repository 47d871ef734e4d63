"use strict";

const byId = (id) => document.getElementById(id);

// el builds an element. Strings become text nodes, so nothing is ever parsed as HTML.
function el(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter(Boolean));
  return element;
}

const link = (className, href, ...children) => Object.assign(el("a", className, ...children), { href });
const button = (className, onclick, ...children) => Object.assign(el("button", className, ...children), { type: "button", onclick });

const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const duration = (ms) => (ms < 1000 ? `${ms} ms` : `${ms / 1000} s`);
const named = (list, name) => list.find((item) => item.name === name);

function notify(text, isError = false) {
  byId("notice").textContent = text;
  byId("notice").classList.toggle("error", isError);
}
