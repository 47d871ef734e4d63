"use strict";

const costColumns = {
  hit: (cost) => tripsText(cost.hit),
  miss: (cost) => tripsText(cost.miss),
  write: (cost) => tripsText(cost.write),
  "write takes": latencyText,
  needs: (cost) => cost.needs.join(", "),
};

// Table is the grid of strategies and scenarios, with the costs beside it. Each cell links to its run.
class Table {
  #catalog;
  #cells = new Map();
  #costs = new Map();
  // Only one cell is a stop for the Tab key.
  #entry;

  constructor(catalog) {
    this.#catalog = catalog;
    const { scenarios, strategies } = catalog;
    const families = Map.groupBy(scenarios, (scenario) => scenario.family);
    const edge = (scenario) => families.get(scenario.family)[0] === scenario && "first";
    const header = (className, scope, children, more) => Object.assign(el("th", className, ...children), { scope }, more);
    const described = (name, meaning) => Object.assign(term(name, meaning), { tabIndex: -1 });

    const names = el("tr", "names", el("td"),
      ...scenarios.map((scenario) => header(edge(scenario), "col", [el("span", "", described(scenario.name, scenario.story))])),
      ...Object.keys(costColumns).map((name) => header("price", "col", [name])));
    const groups = el("tr", "families", el("td"),
      ...[...families].map(([family, members]) => header("first", "col", [family], { colSpan: members.length })),
      header("first", "col", ["cost"], { colSpan: Object.keys(costColumns).length }));
    const rows = strategies.map((strategy) => {
      this.#costs.set(strategy.name, Object.keys(costColumns).map(() => el("td", "price", "·")));
      return el("tr", !strategy.leaves_open && "default",
        header("", "row", [described(strategy.name, `${strategy.how} ${strategy.leaves_open}`), strategy.mistake && el("small", "", "mistake")]),
        ...scenarios.map((scenario) => el("td", edge(scenario), this.#addCell(scenario, strategy))),
        ...this.#costs.get(strategy.name));
    });
    byId("table").replaceChildren(el("thead", "", names, groups), el("tbody", "", ...rows));
    this.#enterAt(rows[0].querySelector("a"));
    byId("table").addEventListener("focusin", ({ target }) => target.matches("a") && this.#enterAt(target));
    byId("table").addEventListener("keydown", (event) => {
      const move = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
      if (!move || event.altKey || event.metaKey) return;
      event.preventDefault();
      const cell = event.target.closest("td, th");
      const grid = [names, ...rows];
      grid[grid.indexOf(cell.parentElement) + move[0]]?.cells[cell.cellIndex + move[1]]?.querySelector("a, button")?.focus();
    });
  }

  #addCell(scenario, strategy) {
    const id = `${scenario.name}_${strategy.name}`;
    const cell = link("mark", addressOf({ scenario: scenario.name, strategy: strategy.name }), "·");
    this.#cells.set(id, Object.assign(cell, { id, tabIndex: -1, ariaLabel: `${scenario.name}, ${strategy.name}: not run yet` }));
    return cell;
  }

  #enterAt(cell) {
    if (this.#entry) this.#entry.tabIndex = -1;
    this.#entry = Object.assign(cell, { tabIndex: 0 });
  }

  // show puts the focus back on the cell that the visitor left by.
  show() {
    document.title = "The full table · Shelflife lab";
    if (this.#entry.ariaCurrent) this.#entry.focus();
  }

  // select marks the cell that was last on stage.
  select({ scenario, strategy }) {
    const chosen = this.#cells.get(`${scenario}_${strategy}`);
    this.#cells.forEach((cell) => (cell.ariaCurrent = cell === chosen ? "true" : null));
    if (chosen) this.#enterAt(chosen);
  }

  // fill shows what the catalog has so far, and returns whether that is all.
  fill() {
    const { scenarios, results, costs } = this.#catalog;
    for (const result of results) {
      const { mark, words, tone } = outcomeOf(named(scenarios, result.scenario), result);
      const oldRead = oldReadOf(result);
      const title = `${result.scenario}, ${result.strategy}: ${words}${oldRead ? `; ${oldRead.words}` : ""}`;
      Object.assign(this.#cells.get(`${result.scenario}_${result.strategy}`),
        { textContent: mark, className: `mark ${tone} ${oldRead?.flag ?? ""}`, title, ariaLabel: title });
    }
    for (const cost of costs) {
      Object.values(costColumns).forEach((text, i) => (this.#costs.get(cost.strategy)[i].textContent = text(cost)));
    }
    const done = results.length === this.#cells.size;
    byId("progress").textContent = done
      ? `${results.length} runs${recording ? ", recorded" : " on this machine"}`
      : `Running ${results.length} of ${this.#cells.size}…`;
    return done;
  }
}
