"use strict";

// In milliseconds. A race of many steps plays faster.
const slowestStep = 1500;
const longestPlay = 20000;

// Stage plays one race, against one strategy or two.
class Stage {
  #catalog;
  // The race that is on stage, with its settings and its results.
  #shown = null;
  #dials;
  #panels = [];
  #last = 0;
  #step = 0;
  #timer = null;
  // A load that a later one has overtaken must not touch the stage.
  #loads = 0;

  constructor(catalog) {
    this.#catalog = catalog;
    byId("back").onclick = () => this.#pick(this.#step - 1);
    byId("next").onclick = () => this.#pick(this.#step + 1);
    byId("end").onclick = () => this.#pick(Infinity);
    byId("play").onclick = () => (this.#timer ? this.#pause() : this.play());
    byId("scrubber").oninput = (event) => this.#pick(event.target.valueAsNumber);
    byId("definition").addEventListener("beforetoggle", () => this.#pause());
    addEventListener("keydown", (event) => {
      const steps = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
      if (byId("stage").hidden || !steps || event.altKey || event.ctrlKey || event.metaKey || event.target.closest?.("select, #dials")) return;
      event.preventDefault();
      this.#pick(this.#step + steps);
    });
  }

  // open puts a race on stage. A race has its scenario, strategies, dials and step, onStep({ step, isLast, dials, results })
  // and perhaps onOpen(). With suspense, nothing gives away the end until reveal is called.
  open(race) {
    const scenario = named(this.#catalog.scenarios, race.scenario);
    const { dials, remark } = source.playable(scenario, race.dials);
    this.#pause();
    this.#shown = null;
    this.#dials = new Dials(this.#catalog, scenario, race.strategies, dials, (turned) => this.#load(race, turned, Infinity));
    byId("stage").classList.toggle("suspense", Boolean(race.suspense));
    this.#load(race, dials, race.step, remark);
  }

  close() {
    this.#loads++;
    this.#pause();
    notify("");
    byId("stage").hidden = true;
  }

  // bringIntoView scrolls as little as it can, so that the text above the race stays in sight if there is room.
  bringIntoView() {
    for (const part of [".lanes", ".now"]) byId("panels").querySelector(part).scrollIntoView({ block: "nearest" });
  }

  reveal() {
    byId("stage").classList.remove("suspense");
  }

  annotate() {
    this.#panels.forEach((panel) => panel.annotate(this.#catalog));
  }

  play() {
    if (this.#step === this.#last) this.#goTo(0);
    this.#timer ??= setInterval(() => this.#goTo(this.#step + 1), Math.min(slowestStep, longestPlay / this.#last));
    byId("play").textContent = "Pause";
  }

  #pause() {
    clearInterval(this.#timer);
    this.#timer = null;
    byId("play").textContent = "Play";
  }

  async #load(race, dials, step, remark = "") {
    const load = ++this.#loads;
    const settings = this.#dials.settings;
    this.#pause();
    byId("stage").ariaBusy = true;
    notify("Running…");
    const [results, error] = await Promise.all(race.strategies.map((strategy) => source.run(race.scenario, strategy, dials)))
      .then((results) => [results], (error) => [null, error]);
    if (load !== this.#loads) return;

    const isFirst = !this.#shown;
    if (results) this.#shown = { ...race, settings, results };
    // After a failure, the last run stays with its own settings. With none, the dials stay, to choose others.
    byId("stage").classList.toggle("empty", !this.#shown);
    Object.assign(byId("stage"), { hidden: false, ariaBusy: false });
    if (error) {
      if (this.#shown) this.#dials.settings = this.#shown.settings;
      complain(error.message, !error.isFinal && (() => {
        this.#dials.settings = settings;
        this.#load(race, dials, step, remark);
      }));
      return;
    }
    notify(remark, "remark");
    this.#present(step);
    if (isFirst) race.onOpen?.();
  }

  #present(step) {
    const { settings, results } = this.#shown;
    const frames = align(results.map((result) => result.steps));
    this.#last = frames.length - 1;
    this.#panels = results.map((result, i) => new Panel(this.#catalog, result, frames.map((frame) => frame[i]), (frame) => this.#pick(frame)));
    this.#dials.note(settings, results);
    byId("story").replaceChildren(...explained(results[0].story, results[0].strategy));
    byId("panels").replaceChildren(...this.#panels.map((panel) => panel.element));
    byId("scrubber").max = this.#last;
    this.#goTo(step);
  }

  #pick(step) {
    this.#pause();
    if (this.#shown && byId("stage").ariaBusy === "false") this.#goTo(step);
  }

  #goTo(wanted) {
    const step = (this.#step = Math.max(0, Math.min(wanted, this.#last)));
    const isLast = step === this.#last;
    if (isLast) this.#pause();
    this.#panels.forEach((panel) => panel.show(step));
    byId("scrubber").value = step;
    byId("position").textContent = `${step} / ${this.#last}`;
    // Not disabled, which would drop the focus from a button that was just pressed.
    byId("back").ariaDisabled = step === 0;
    byId("next").ariaDisabled = byId("end").ariaDisabled = isLast;
    const { onStep, settings, results } = this.#shown;
    onStep({ step, isLast, dials: settings, results });
  }
}
