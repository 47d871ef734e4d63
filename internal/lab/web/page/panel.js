import { el, glyphs, plural, verdictText } from "./dom.js";

const servers = { primary: "Primary", replica: "Replica", cache: "Cache" };
const badges = { held: "held", blocked: "blocked", stale_read: "stale read" };

// Panel shows one run: its verdict, the three servers, and the steps.
export class Panel {
  #boxes = el("div", "boxes");
  #now = el("p", "now");
  #list = el("ol", "steps");

  constructor(strategy, result, onPick) {
    this.steps = result.steps;
    this.#now.ariaLive = "polite";
    this.#list.append(...this.steps.map((step, index) => {
      const item = el("li", step.kind, ...describe(step));
      item.addEventListener("click", () => onPick(index));
      return item;
    }));
    const verdict = el("ul", "verdict",
      el("li", result.cache, `${glyphs[result.cache]} ${verdictText(result)}`),
      el("li", result.stale_read ? "stale" : "", result.stale_read ? "! stale read" : "no stale read"),
      el("li", "", plural(result.loads, "load")));
    this.element = el("article", "panel",
      el("h3", "", strategy.name), el("p", "how", strategy.how), verdict, this.#boxes, this.#now, this.#list);
  }

  show(index) {
    const step = this.steps[index];
    const before = this.steps[index - 1] ?? step;
    this.#boxes.replaceChildren(...Object.keys(servers).map((server) => box(server, step[server], before[server])));
    this.#now.className = `now ${step.kind}`;
    this.#now.replaceChildren(...describe(step));

    const items = [...this.#list.children];
    items.forEach((item, i) => {
      item.ariaCurrent = i === index ? "step" : null;
      item.classList.toggle("ahead", i > index);
    });
    // Not scrollIntoView, which would move the page too.
    this.#list.scrollTop = items[index].offsetTop - this.#list.clientHeight * 0.6;
  }
}

function describe({ actor, instance, action, kind }) {
  return [el("b", "", actor), instance && el("i", "", instance), ` ${action}`, badges[kind] && el("em", "", badges[kind])].filter(Boolean);
}

function box(server, content, before) {
  const changed = content.holds !== before.holds || content.version !== before.version;
  const element = el("div", `box ${server}`,
    el("h4", "", servers[server]),
    el("strong", content.price ? "" : "wordy", content.price ?? content.holds),
    el("span", "version", ["row", "tombstone"].includes(content.holds) && `v${content.version}`, content.stale && el("em", "", "stale")),
    el("ul", "", ...(content.notes ?? []).map((note) => el("li", "", note))));
  element.classList.toggle("is-stale", content.stale);
  element.classList.toggle("changed", changed);
  return element;
}

// align returns the frames of a comparison: for each, the step that each run
// shows. Both runs finish a move of the script before either begins the next.
export function align(runs) {
  const at = runs.map(() => 0);
  const frames = [[...at]];
  for (;;) {
    const upcoming = runs.map((steps, i) => steps[at[i] + 1]?.move ?? Infinity);
    const move = Math.min(...upcoming);
    if (move === Infinity) return frames;
    upcoming.forEach((next, i) => {
      if (next === move) at[i]++;
    });
    frames.push([...at]);
  }
}
