"use strict";

const millisecondsPerStep = 1500;

// Stage plays one race, against one strategy or two.
class Stage {
  #catalog;
  #bill = null;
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

  // open resolves to whether the race is on stage. The bill has its scenario, strategies, dials and step, and
  // onStep({ step, isLast, dials, results }). With suspense, nothing gives away the end until reveal is called.
  async open(bill) {
    const results = await this.#load(bill);
    if (!results) return false;
    const scenario = named(this.#catalog.scenarios, bill.scenario);
    this.#dials = new Dials(this.#catalog, scenario, bill.strategies, bill.dials, async (dials) => {
      const results = await this.#load({ ...bill, dials });
      if (results) this.#present(results, Infinity);
    });
    byId("dials").hidden = !this.#dials.exist;
    byId("stage").classList.toggle("suspense", Boolean(bill.suspense));
    this.#present(results, bill.step ?? 0);
    return true;
  }

  close() {
    this.#loads++;
    this.#pause();
    notify("");
    byId("stage").hidden = true;
  }

  reveal() {
    byId("stage").classList.remove("suspense");
  }

  annotate() {
    this.#panels.forEach((panel) => panel.annotate(this.#catalog));
  }

  play() {
    if (this.#step === this.#last) this.#goTo(0);
    this.#timer ??= setInterval(() => this.#goTo(this.#step + 1), millisecondsPerStep);
    byId("play").textContent = "Pause";
  }

  #pause() {
    clearInterval(this.#timer);
    this.#timer = null;
    byId("play").textContent = "Play";
  }

  async #load(bill) {
    const load = ++this.#loads;
    this.#pause();
    byId("stage").ariaBusy = true;
    notify("Running…");
    try {
      const results = await Promise.all(bill.strategies.map((strategy) => source.run(bill.scenario, strategy, bill.dials)));
      if (load !== this.#loads) return null;
      this.#bill = { ...bill, results };
      return results;
    } catch (error) {
      if (load !== this.#loads) return null;
      this.close();
      notify(error.message, true);
      return null;
    }
  }

  #present(results, step) {
    const frames = align(results.map((result) => result.steps));
    this.#last = frames.length - 1;
    this.#panels = results.map((result, i) => new Panel(this.#catalog, result, frames.map((frame) => frame[i]), (frame) => this.#pick(frame)));
    this.#dials.note(results);
    byId("story").replaceChildren(...explained(results[0].story));
    byId("panels").replaceChildren(...this.#panels.map((panel) => panel.element));
    byId("scrubber").max = this.#last;
    Object.assign(byId("stage"), { hidden: false, ariaBusy: false });
    notify("");
    this.#goTo(step);
  }

  #pick(step) {
    this.#pause();
    if (byId("stage").ariaBusy === "false") this.#goTo(step);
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
    const { onStep, dials, results } = this.#bill;
    onStep({ step, isLast, dials, results });
  }
}
