"use strict";

// Guide leads through the lessons. Each has three parts: the prediction, the race, and the same race with the fix.
class Guide {
  #catalog;
  #stage;
  #progress = new Progress();

  constructor(catalog, stage) {
    this.#catalog = catalog;
    this.#stage = stage;
    byId("intro").replaceChildren(...explained(intro));
    byId("path").replaceChildren(...lessons.map(({ title }, i) => el("li", "", el("a", "", el("b", "", String(i + 1)), el("span", "", title)))));
    byId("restart").onclick = () => {
      this.#progress.clear();
      history.pushState(null, "", addressOf({ lesson: 1 }));
      dispatchEvent(new HashChangeEvent("hashchange"));
    };
  }

  show(address) {
    const number = Math.max(1, Math.min(address.lesson, lessons.length));
    const lesson = lessons[number - 1];
    const title = `${number}. ${lesson.title}`;
    document.title = `${title} · Shelflife lab`;
    byId("to-guide").href = addressOf({ lesson: number, ...this.#progress.of(lesson).place });
    this.#markPath(number);
    byId("intro").hidden = number > 1 || address.fix;
    byId("lesson-title").replaceChildren(title, el("small", "", address.fix ? `the fix: ${lesson.fix}` : lesson.strategy));
    byId("prediction").hidden = address.fix;
    byId("guide").classList.toggle("fix", address.fix);
    if (address.fix) this.#showFix(number, lesson, address);
    else this.#ask(number, lesson, address);
  }

  // addressOfLesson leads to where the learner left it.
  #addressOfLesson(number) {
    return addressOf({ lesson: number, ...this.#progress.of(lessons[number - 1]).place });
  }

  #markPath(current) {
    const marks = lessons.map((lesson, i) => {
      const { mark = "" } = this.#progress.of(lesson);
      const item = Object.assign(byId("path").children[i], { className: mark });
      Object.assign(item.firstChild, {
        href: this.#addressOfLesson(i + 1), ariaCurrent: i + 1 === current ? "step" : null,
        ariaLabel: `${i + 1}. ${lesson.title}${mark && ` Your prediction was ${mark}.`}`,
      });
      return mark;
    });
    byId("restart").hidden = !marks.some(Boolean);
  }

  // firstDials are the settings at which the lesson asks its question.
  #firstDials(lesson) {
    return { ...named(this.#catalog.scenarios, lesson.scenario).dials, ...lesson.dials };
  }

  #keep(fields) {
    keepAddress(fields);
    byId("to-guide").href = addressOf(fields);
  }

  #ask(number, lesson, address) {
    byId("setup").replaceChildren(...explained(lesson.setup(this.#firstDials(lesson))));
    byId("question").replaceChildren(el("b", "", "Predict: "), lesson.question);
    const buttons = lesson.choices.map(([words], i) => button("", () => {
      if (buttons[i].ariaDisabled !== "true") this.#race(number, lesson, { guess: i + 1, seen: false, dials: {}, step: 0 });
    }, words));
    byId("choices").replaceChildren(...buttons);
    if (lesson.choices[address.guess - 1]) this.#race(number, lesson, address);
  }

  #race(number, lesson, { guess, seen, dials, step }) {
    [...byId("choices").children].forEach((choice, i) => Object.assign(choice, { ariaPressed: i + 1 === guess, ariaDisabled: true }));
    this.#keep({ lesson: number, guess, seen: seen && 1, ...dials, step });
    let explainedRun;
    this.#stage.open({
      scenario: lesson.scenario, strategies: [lesson.strategy], dials: { ...lesson.dials, ...dials }, step, suspense: !seen,
      onStep: ({ step, isLast, dials, results: [run] }) => {
        const justEnded = isLast && !seen;
        seen ||= isLast;
        if (seen && run !== explainedRun) this.#explain(number, lesson, guess, (explainedRun = run));
        if (justEnded) byId("debrief").scrollIntoView({ block: "nearest" });
        const place = { guess, seen: seen && 1, ...dials, step };
        this.#progress.note(lesson, { place });
        this.#keep({ lesson: number, ...place });
        this.#markPath(number);
      },
      onOpen: () => this.#watch(!seen && step === 0),
    });
  }

  #explain(number, lesson, guess, run) {
    const answer = lesson.choices.findIndex(([, cameTrue]) => cameTrue(run)) + 1;
    const [said, outcome] = [guess, answer].map((choice) => lesson.choices[choice - 1]?.[0] ?? "none of these");
    const asAsked = Object.entries(this.#firstDials(lesson)).every(([dial, ms]) => run.dials[dial] === ms);
    const mark = answer === guess ? "right" : "wrong";
    // A run at other settings answers another question than the one that was guessed at.
    const heading = !asAsked ? el("h3", "", `With these dials, the run says: ${outcome}`)
      : el("h3", mark, answer === guess ? `Right: ${outcome}` : `You said “${said}”. The run says: ${outcome}`);
    if (asAsked) this.#progress.note(lesson, { mark });

    [...byId("choices").children].forEach((choice, i) => choice.classList.toggle("right", i + 1 === answer));
    byId("setup").replaceChildren(...explained(lesson.setup(run.dials)));
    this.#stage.reveal();
    this.#debrief(heading, finding(lesson.why, run), lesson.aside && aside(lesson.aside),
      link("onward", addressOf({ lesson: number, fix: 1 }), `See the fix: ${lesson.fix} →`));
  }

  #showFix(number, lesson, { dials, step }) {
    const { scenario, strategy, fix, more = [] } = lesson;
    byId("setup").replaceChildren(...explained(lesson.fixed, fix));
    let explainedRun;
    this.#stage.open({
      scenario, strategies: [fix], dials: { ...lesson.dials, ...dials }, step,
      onStep: ({ step, dials, results: [run] }) => {
        this.#keep({ lesson: number, fix: 1, ...dials, step });
        if (run === explainedRun) return;
        explainedRun = run;
        this.#debrief(
          el("p", "prose recap", ...explained(lesson.fixed, fix)),
          finding(lesson.withFix, run),
          el("ul", "more",
            el("li", "", link("", addressOf({ scenario, strategy, versus: fix, ...dials }), `${strategy} beside ${fix}`)),
            ...more.map(([scenario, strategy]) => el("li", "", link("", addressOf({ scenario, strategy }), `${strategy} in ${scenario}`)))),
          number === lessons.length && closing(),
          number < lessons.length
            ? link("onward", this.#addressOfLesson(number + 1), `Next: ${lessons[number].title} →`)
            : link("onward", addressOf({ view: "table" }), "See the full table →"));
      },
      onOpen: () => this.#watch(step === 0),
    });
  }

  #watch(fromTheStart) {
    this.#stage.bringIntoView();
    if (!fromTheStart) return;
    byId("play").focus({ preventScroll: true });
    if (!matchMedia("(prefers-reduced-motion: reduce)").matches) this.#stage.play();
  }

  #debrief(...children) {
    byId("debrief").hidden = false;
    byId("debrief").replaceChildren(...children.filter(Boolean));
  }
}

// finding tells what happened in a run: the first of the cases that is true of it.
function finding(cases, run) {
  const [, tell] = cases.find(([isTrue]) => isTrue(run)) ?? [];
  return tell && Object.assign(el("p", "prose", ...explained(tell(run.dials), run.strategy)), { id: "finding" });
}

function aside({ title, text, closed }) {
  const paragraphs = text.map((paragraph) => el("p", "", ...explained(paragraph)));
  return Object.assign(el("details", "prose", el("summary", "", title), ...paragraphs), { open: !closed });
}

function closing() {
  const told = (tag) => (text) => el(tag, "", ...explained(text, "guarded"));
  return Object.assign(el("div", "prose",
    el("h3", "", conclusion.title), ...conclusion.why.map(told("p")),
    el("h4", "", "What that costs"), el("ul", "", ...conclusion.costs.map(told("li"))), told("p")(conclusion.choice)), { id: "conclusion" });
}
