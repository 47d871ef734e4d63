"use strict";

const dialNames = { pause: "Reader's pause", lag: "Replica's lag", delay: "Double-delete's T" };
const triesShown = 5;

const settingsText = (settings) => Object.entries(settings).map(([dial, ms]) => `${dial === "delay" ? "T" : dial} ${duration(ms)}`).join(", ");

// Dials has a slider for each length of time that matters to a race, and a list of the settings tried.
class Dials {
  #scenario;
  #sliders = [];

  // The scenario is undefined if the address names none that exists.
  constructor(catalog, scenario, strategies, settings, onTurn) {
    this.#scenario = scenario;
    const usesDelay = strategies.some((name) => named(catalog.strategies, name)?.uses_delay);
    for (const dial of Object.keys(dialNames).filter((dial) => scenario?.dials?.[dial] && (dial !== "delay" || usesDelay))) {
      const setting = Number(settings[dial]) || scenario.dials[dial];
      const notches = [...new Set([...catalog.notches[dial], setting])].sort((a, b) => a - b);
      const input = Object.assign(el("input"), { id: dial, type: "range", max: notches.length - 1 });
      const slider = { dial, input, shown: el("span"), ms: () => notches[input.value] };
      input.oninput = () => {
        slider.shown.textContent = input.ariaValueText = duration(slider.ms());
      };
      input.onchange = () => onTurn(this.settings);
      slider.set = (ms) => {
        input.value = notches.indexOf(ms);
        input.oninput();
      };
      slider.set(setting);
      this.#sliders.push(slider);
    }
    byId("sliders").replaceChildren(...this.#sliders.map(({ dial, input, shown }) => el("label", "", dialNames[dial], input, shown)));
    byId("tries").replaceChildren();
    byId("dials").hidden = this.#sliders.length === 0;
  }

  get settings() {
    return Object.fromEntries(this.#sliders.map(({ dial, ms }) => [dial, ms()]));
  }

  set settings(settings) {
    this.#sliders.forEach(({ dial, set }) => set(settings[dial]));
  }

  // note lists a try. It takes the run's own settings, since the sliders may have moved on.
  note(settings, results) {
    const outcomes = results.map((result) => {
      const { mark, words, tone } = outcomeOf(this.#scenario, result);
      return el("b", tone, `${mark} ${results.length > 1 ? `${result.strategy}: ` : ""}${words}`);
    });
    byId("tries").prepend(el("li", "", settingsText(settings), ...outcomes));
    byId("tries").children[triesShown]?.remove();
  }
}
