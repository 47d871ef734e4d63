"use strict";

// Guide leads through the lessons. Each has three parts: the prediction, the race, and the same race with the fix.
class Guide {
  #stage;

  constructor(stage) {
    this.#stage = stage;
    byId("intro").replaceChildren(...explained(intro));
    byId("path").replaceChildren(...lessons.map(({ title }, i) =>
      el("li", "", Object.assign(link("", addressOf({ lesson: i + 1 }), el("b", "", String(i + 1)), el("span", "", title)), { ariaLabel: `${i + 1}. ${title}` }))));
  }

  show({ lesson: wanted, fix }) {
    const number = Math.max(1, Math.min(wanted, lessons.length));
    const lesson = lessons[number - 1];
    const title = `${number}. ${lesson.title}`;
    document.title = `${title} · Shelflife lab`;
    byId("to-guide").href = addressOf({ lesson: number });
    byId("path").querySelectorAll("a").forEach((step, i) => (step.ariaCurrent = i + 1 === number ? "step" : null));
    byId("intro").hidden = number > 1 || fix;
    byId("lesson-title").replaceChildren(title, el("small", "", fix ? `the fix: ${lesson.fix}` : lesson.strategy));
    byId("setup").replaceChildren(...explained(fix ? lesson.fixed : lesson.setup));
    byId("prediction").hidden = fix;
    this.#stage.close();
    if (fix) this.#showFix(number, lesson);
    else this.#ask(number, lesson);
  }

  #ask(number, lesson) {
    byId("question").replaceChildren(el("b", "", "Predict: "), lesson.question);
    const buttons = lesson.choices.map(([words], guess) => button("", async () => {
      if (buttons[guess].ariaDisabled === "true") return;
      buttons.forEach((choice, i) => Object.assign(choice, { ariaPressed: i === guess, ariaDisabled: true }));
      if (!(await this.#race(number, lesson, guess))) {
        buttons.forEach((choice) => Object.assign(choice, { ariaPressed: null, ariaDisabled: null }));
        return;
      }
      byId("play").focus({ preventScroll: true });
      byId("stage").scrollIntoView();
      this.#start();
    }, words));
    byId("choices").replaceChildren(...buttons);
  }

  #race(number, lesson, guess) {
    const onStep = ({ isLast, results: [run] }) => {
      if (!isLast || !byId("debrief").hidden) return;
      const answer = lesson.choices.findIndex(([, cameTrue]) => cameTrue(run));
      byId("choices").children[answer].classList.add("right");
      byId("path").children[number - 1].className = answer === guess ? "right" : "wrong";
      this.#stage.reveal();
      this.#debrief(
        el("h3", answer === guess ? "right" : "wrong",
          answer === guess ? `Right: ${lesson.choices[answer][0]}` : `You said “${lesson.choices[guess][0]}”. The run says: ${lesson.choices[answer][0]}`),
        el("p", "prose", ...explained(lesson.why)),
        lesson.aside && aside(lesson.aside),
        link("onward", addressOf({ lesson: number, fix: 1 }), `See the fix: ${lesson.fix} →`));
      byId("debrief").scrollIntoView({ block: "nearest" });
    };
    return this.#stage.open({ scenario: lesson.scenario, strategies: [lesson.strategy], dials: lesson.dials ?? {}, suspense: true, onStep });
  }

  async #showFix(number, lesson) {
    const { scenario, strategy, fix, dials = {}, more = [] } = lesson;
    if (!(await this.#stage.open({ scenario, strategies: [fix], dials, onStep() {} }))) return;
    this.#debrief(
      el("ul", "more",
        el("li", "", link("", addressOf({ scenario, strategy, versus: fix, ...dials }), `${strategy} beside ${fix}`)),
        ...more.map(([scenario, strategy]) => el("li", "", link("", addressOf({ scenario, strategy }), `${strategy} in ${scenario}`)))),
      number < lessons.length
        ? link("onward", addressOf({ lesson: number + 1 }), `Next: ${lessons[number].title} →`)
        : link("onward", addressOf({ view: "table" }), "See the full table →"));
    this.#start();
  }

  #start() {
    if (!matchMedia("(prefers-reduced-motion: reduce)").matches) this.#stage.play();
  }

  #debrief(...children) {
    byId("debrief").hidden = false;
    byId("debrief").replaceChildren(...children.filter(Boolean));
  }
}

function aside({ title, text, closed }) {
  const paragraphs = text.map((paragraph) => el("p", "", ...explained(paragraph)));
  return Object.assign(el("details", "prose", el("summary", "", title), ...paragraphs), { open: !closed });
}
