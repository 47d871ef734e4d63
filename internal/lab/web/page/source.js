"use strict";

// The source gives the table and the runs: from the lab's server, or from what `lab export` recorded.

const liveSource = {
  async call(path, options) {
    const response = await fetch(path, options).catch(() => {
      throw new Error("The lab does not answer. Is `lab serve` still running?");
    });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  },
  table() {
    return this.call("api/table");
  },
  run(scenario, strategy, dials) {
    return this.call("api/runs", { method: "POST", body: new URLSearchParams({ scenario, strategy, ...dials }) });
  },
};

// Each script under runs/ adds one cell's runs.
const recordedRuns = {};

const recordedSource = {
  async table() {
    return recording;
  },
  async run(scenarioName, strategyName, dials) {
    const scenario = named(recording.scenarios, scenarioName);
    const strategy = named(recording.strategies, strategyName);
    if (!scenario) throw new Error(`There is no scenario "${scenarioName}".`);
    if (!strategy) throw new Error(`There is no strategy "${strategyName}".`);

    const cell = `${scenario.name}_${strategy.name}`;
    if (!recordedRuns[cell]) await loadScript(`runs/${cell}.js`);
    const wanted = Object.entries({ ...scenario.dials, ...dials }).filter(([dial]) => dial !== "delay" || strategy.uses_delay);
    const run = recordedRuns[cell].find((run) => wanted.every(([dial, ms]) => run.dials?.[dial] === Number(ms)));
    if (!run) throw new Error("No run was recorded at these settings. `lab serve` can run any.");
    return run;
  },
};

function loadScript(src) {
  return new Promise((onload, reject) => {
    const onerror = () => reject(new Error(`Cannot load ${src}. Keep the folder runs beside this page.`));
    document.head.append(Object.assign(el("script"), { src, onload, onerror }));
  });
}

const source = recording ? recordedSource : liveSource;
