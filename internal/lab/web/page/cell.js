"use strict";

// Cell shows any race against any strategy, and keeps the address at its step.
class Cell {
  #stage;

  constructor({ scenarios, strategies }, stage) {
    this.#stage = stage;
    const options = (items) => items.map(({ name }) => new Option(name, name));
    byId("scenario").append(...[...Map.groupBy(scenarios, (scenario) => scenario.family)]
      .map(([label, members]) => Object.assign(el("optgroup", "", ...options(members)), { label })));
    byId("strategy").append(...options(strategies));
    byId("versus").append(new Option("nothing", ""), ...options(strategies));
    for (const picker of ["scenario", "strategy", "versus"]) {
      byId(picker).onchange = ({ target }) => {
        const { scenario, strategy, versus, dials } = readAddress();
        location.hash = addressOf({ scenario, strategy, versus, ...(picker !== "scenario" && dials), [picker]: target.value });
      };
    }
  }

  show({ scenario, strategy, versus, dials, step }) {
    document.title = `${scenario}: ${strategy} · Shelflife lab`;
    Object.entries({ scenario, strategy, versus }).forEach(([picker, name]) => (byId(picker).value = name));
    byId("stage-title").textContent = byId("scenario").value || "Choose a race";
    this.#stage.open({
      scenario, strategies: versus ? [strategy, versus] : [strategy], dials, step,
      onStep: ({ step, dials }) => keepAddress({ scenario, strategy, versus, ...dials, step }),
    });
  }
}
