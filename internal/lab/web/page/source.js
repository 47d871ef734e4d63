"use strict";

// The source gives the table and the runs: from the lab's server, or from what `lab export` recorded.

// A refusal is an error that trying again cannot mend.
const refusal = (message) => Object.assign(new Error(message), { isFinal: true });

const liveSource = {
  async call(path, options) {
    const response = await fetch(path, options).catch(() => {
      throw new Error("The lab does not answer. Is `lab serve` still running?");
    });
    if ([400, 404].includes(response.status)) throw refusal(await response.text());
    if (!response.ok) throw new Error(`The lab failed to answer: ${(await response.text()) || response.status}`);
    return response.json();
  },
  table() {
    return this.call("api/table");
  },
  // playable returns the settings that the source can run in place of these, and a remark if they differ.
  playable(scenario, dials) {
    return { dials };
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
  playable(scenario, wanted) {
    const nearest = (dial, ms) => recording.notches[dial].reduce((best, notch) => (Math.abs(notch - ms) < Math.abs(best - ms) ? notch : best), scenario.dials[dial]);
    const dials = Object.fromEntries(Object.entries(wanted).filter(([dial]) => scenario?.dials?.[dial]).map(([dial, ms]) => [dial, nearest(dial, ms)]));
    const differs = Object.entries(dials).some(([dial, ms]) => ms !== Number(wanted[dial]));
    return { dials, remark: differs ? `No run was recorded at the settings in the address. This is the nearest: ${settingsText(dials)}.` : "" };
  },
  async run(scenarioName, strategyName, dials) {
    const scenario = named(recording.scenarios, scenarioName);
    const strategy = named(recording.strategies, strategyName);
    if (!scenario) throw refusal(`There is no scenario "${scenarioName}".`);
    if (!strategy) throw refusal(`There is no strategy "${strategyName}".`);

    const cell = `${scenario.name}_${strategy.name}`;
    if (!recordedRuns[cell]) await loadScript(`runs/${cell}.js`);
    const wanted = Object.entries({ ...scenario.dials, ...dials }).filter(([dial]) => dial !== "delay" || strategy.uses_delay);
    return recordedRuns[cell].find((run) => wanted.every(([dial, ms]) => run.dials[dial] === ms));
  },
};

function loadScript(src) {
  return new Promise((onload, reject) => {
    const onerror = () => reject(new Error(`Cannot load ${src}. Keep the folder runs beside this page.`));
    document.head.append(Object.assign(el("script"), { src, onload, onerror }));
  });
}

const source = recording ? recordedSource : liveSource;
