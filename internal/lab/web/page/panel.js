"use strict";

const badges = { stale_read: "stale read", old_read: "old price" };

// Panel shows one run: its verdict, its swimlanes, and the step that it is at.
class Panel {
  #boxes = el("div", "boxes");
  #now = el("p", "now");
  #cost = el("p", "cost");
  #caveat = el("p", "caveat");

  constructor(catalog, result, moments, onPick) {
    Object.assign(this, { result, moments, lanes: new Lanes(result.steps, moments, onPick) });
    this.#now.ariaLive = "polite";
    const strategy = named(catalog.strategies, result.strategy);
    const scenario = named(catalog.scenarios, result.scenario);
    const outcome = outcomeOf(scenario, result);
    const oldRead = oldReadOf(result);
    const verdict = el("ul", "verdict",
      el("li", outcome.tone, scenario.counts_loads ? outcome.words : `${outcome.mark} ${outcome.words}`),
      scenario.asks === "cache" && el("li", oldRead?.tone, oldRead?.words ?? "no read was out of date when it began"),
      !scenario.counts_loads && el("li", "", plural(result.loads, "load")));
    this.element = el("article", "panel",
      el("div", "title", el("h3", "", strategy.name), strategy.mistake && el("em", "", "a mistake"), verdict),
      el("p", "how", ...explained(strategy.how, strategy.name)), this.#caveat,
      el("div", "moment", this.#now, this.#boxes), this.lanes.element, this.#cost);
    this.annotate(catalog);
  }

  // annotate adds what other runs have found, which a server may still be measuring.
  annotate({ scenarios, results, costs }) {
    const { scenario, strategy, cache } = this.result;
    const cost = costs.find((cost) => cost.strategy === strategy);
    if (cost && !this.#cost.hasChildNodes()) {
      this.#cost.append(`Round trips to Redis + Postgres: hit ${tripsText(cost.hit)}, miss ${tripsText(cost.miss)}, `,
        `write ${tripsText(cost.write)}. A write takes ${latencyText(cost)}. Needs: ${cost.needs.join(", ")}.`);
    }

    const { family } = named(scenarios, scenario);
    const lost = scenarios.filter((other) => cache !== "stale" && other.family === family && other.name !== scenario &&
      results.some((result) => result.scenario === other.name && result.strategy === strategy && result.cache === "stale"));
    if (lost.length === this.#caveat.childElementCount) return;
    this.#caveat.replaceChildren(`It is still not safe. Among the races on ${family}, it is left stale in `,
      ...lost.flatMap(({ name }, i) => [link("", addressOf({ scenario: name, strategy }), name), i + 1 < lost.length ? ", " : "."]));
  }

  show(frame) {
    const { steps } = this.result;
    const step = steps[this.moments[frame]];
    const before = steps[this.moments[frame] - 1] ?? step;
    this.#boxes.replaceChildren(...serversOf(steps).map((server) => box(server, step, before)), ...(step.log ? [logBox(step, before)] : []));
    this.#now.className = `now ${step.kind}`;
    this.#now.replaceChildren(el("span", "",
      step.actor !== "Start" && el("b", "", step.actor), step.instance && el("i", "", step.instance),
      ...explained(` ${step.action}`, this.result.strategy), step.protocol && el("code", "", step.protocol),
      badges[step.kind] && el("em", "", badges[step.kind])));
    this.lanes.show(frame);
  }
}

function box(server, step, before) {
  const content = step[server] ?? { holds: "nothing", stale: false };
  const element = el("div", `box ${server} ${["copy", "other"].includes(server) ? "wide" : ""}`,
    el("h4", "", ...explained(serverName(server, step))),
    content.price ? el("strong", "", content.price) : el("strong", "wordy", ...explained(content.holds)),
    el("span", "version", ["row", "tombstone"].includes(content.holds) && `v${content.version}`, content.stale && el("em", "", "stale")),
    el("ul", "",
      content.outdated && el("li", "refusal", "outdated by the log"),
      content.token && el("li", "token", content.token),
      server === "cache" && step.refusal && el("li", "refusal", `store refused: ${step.refusal}`),
      ...(content.notes ?? []).map((note) => el("li", note.startsWith("marker") && "token", note))));
  element.classList.toggle("is-stale", content.stale);
  element.classList.toggle("is-outdated", Boolean(content.outdated));
  element.classList.toggle("changed", gist(step[server]) !== gist(before[server]));
  return element;
}

function logBox({ log }, before) {
  const element = el("div", "box wide log",
    el("h4", "", ...explained("Log")), el("strong", "", logGist(log)),
    el("ul", "", ...log.members.map((member) => el("li", "", memberText(member, log)))));
  element.classList.toggle("changed", JSON.stringify(log) !== JSON.stringify(before.log));
  return element;
}

function memberText({ name, lease, known }, { changes }) {
  if (!lease) return `${name} has no lease`;
  return `${name} holds a lease, ${known < changes ? "from before the change" : "and is up to date"}`;
}
