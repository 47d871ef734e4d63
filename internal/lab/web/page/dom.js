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

// notify replaces the notice. One with a kind stands in the flow of the page, and one without in its corner.
function notify(text, kind = "") {
  Object.assign(byId("notice"), { textContent: text, className: text && kind });
}

// complain reports a failure, and offers retry if there is one.
function complain(text, retry) {
  notify(text, "error");
  if (retry) byId("notice").append(Object.assign(button("", retry, "Try again"), { id: "retry" }));
  byId("notice").scrollIntoView({ block: "nearest" });
}
