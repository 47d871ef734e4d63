import { addressOf } from "./address.js";
import { el, glyphs, plural, verdictText } from "./dom.js";

// Table is the grid of strategies and scenarios. Each cell links to its run.
export class Table {
  #cells = new Map();

  constructor(element, { scenarios, strategies }) {
    const head = el("tr", "", el("td"), ...scenarios.map((scenario) => {
      const header = el("th", "", el("span", "", scenario.name));
      return Object.assign(header, { scope: "col", title: scenario.story });
    }));
    const rows = strategies.map((strategy) => {
      const header = el("th", "", strategy.name, strategy.mistake && el("small", "", "mistake"));
      Object.assign(header, { scope: "row", title: strategy.how });
      return el("tr", strategy.leaves_open ? "" : "default", header, ...scenarios.map((scenario) => this.#addCell(scenario, strategy)));
    });
    element.replaceChildren(el("thead", "", head), el("tbody", "", ...rows));
  }

  #addCell(scenario, strategy) {
    const link = el("a", "mark", "·");
    link.id = `${scenario.name}_${strategy.name}`;
    link.ariaLabel = `${scenario.name}, ${strategy.name}: not run yet`;
    this.#cells.set(link.id, { link, scenario, strategy });
    return el("td", "", link);
  }

  get size() {
    return this.#cells.size;
  }

  show(result) {
    const { link, scenario } = this.#cells.get(`${result.scenario}_${result.strategy}`);
    const counts = scenario.counts_loads && result.cache === "clean";
    link.textContent = counts ? result.loads : glyphs[result.cache];
    link.className = `mark ${counts ? "count" : result.cache}`;
    link.classList.toggle("once", counts && result.loads === 1);
    link.classList.toggle("flagged", result.stale_read);
    const outcome = counts ? plural(result.loads, "database read") : verdictText(result);
    link.title = link.ariaLabel = `${result.scenario}, ${result.strategy}: ${outcome}${result.stale_read ? ", with a stale read" : ""}`;
  }

  // select marks the cells on stage. The links keep the comparison going.
  select(chosen) {
    for (const { link, scenario, strategy } of this.#cells.values()) {
      link.href = addressOf({ scenario: scenario.name, strategy: strategy.name, versus: chosen.versus });
      link.ariaCurrent = scenario.name === chosen.scenario && [chosen.strategy, chosen.versus].includes(strategy.name);
    }
  }
}
