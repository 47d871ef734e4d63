import { addressOf, readAddress } from "./address.js";
import { byId } from "./dom.js";
import { Panel, align } from "./panel.js";
import { Table } from "./table.js";

async function call(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("The lab does not answer. Is `lab serve` still running?");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function notify(text, isError = false) {
  byId("notice").textContent = text;
  byId("notice").classList.toggle("error", isError);
}

const catalog = await call("api/table");
const table = new Table(byId("table"), catalog);
const named = (list, name) => list.find((item) => item.name === name);

// What is on stage. A visit that a later one has overtaken must not touch it.
let stage = null;
let visits = 0;

async function visit() {
  const chosen = readAddress();
  const thisVisit = ++visits;
  const scenario = named(catalog.scenarios, chosen.scenario);
  const hasCell = Boolean(chosen.scenario || chosen.strategy);
  stage = null;
  table.select(chosen);
  document.title = hasCell ? `${chosen.scenario}: ${chosen.strategy} · Shelflife lab` : "Shelflife lab";
  byId("stage-title").textContent = scenario?.name ?? "Watch a cache go stale";
  byId("story").textContent = scenario?.story ?? "";
  byId("welcome").hidden = hasCell;
  byId("player").hidden ||= !hasCell;
  byId("player").ariaBusy = hasCell;
  notify(hasCell ? "Running…" : "");
  if (!hasCell) return;

  try {
    const results = await Promise.all([chosen.strategy, ...(chosen.versus ? [chosen.versus] : [])].map((strategy) =>
      call("api/runs", { method: "POST", body: new URLSearchParams({ scenario: chosen.scenario, strategy }) })));
    if (thisVisit === visits) present(chosen, results);
  } catch (error) {
    if (thisVisit !== visits) return;
    byId("player").hidden = true;
    byId("welcome").hidden = false;
    notify(error.message, true);
  }
  const isBelowTable = byId("stage").offsetTop > byId("overview").offsetTop;
  if (isBelowTable) byId("stage").scrollIntoView();
}

function present(chosen, results) {
  const frames = align(results.map((result) => result.steps));
  const panels = results.map((result, i) => {
    table.show(result);
    return new Panel(named(catalog.strategies, result.strategy), result, (step) => goTo(frames.findIndex((frame) => frame[i] === step)));
  });
  stage = { chosen, frames, panels };

  const others = catalog.strategies.filter(({ name }) => name !== chosen.strategy);
  byId("versus").replaceChildren(new Option("nothing", ""), ...others.map(({ name }) => new Option(name, name)));
  byId("versus").value = chosen.versus;
  byId("panels").replaceChildren(...panels.map((panel) => panel.element));
  byId("scrubber").max = frames.length - 1;
  Object.assign(byId("player"), { hidden: false, ariaBusy: false });
  notify("");
  goTo(chosen.step);
  byId("stage-title").focus({ preventScroll: true });
}

function goTo(wanted) {
  if (!stage) return;
  const last = stage.frames.length - 1;
  const step = (stage.chosen.step = Math.max(0, Math.min(wanted, last)));
  stage.panels.forEach((panel, i) => panel.show(stage.frames[step][i]));
  byId("scrubber").value = step;
  byId("position").textContent = `${step} / ${last}`;
  // Not disabled, which would drop the focus from a button that was just pressed.
  byId("back").ariaDisabled = step === 0;
  byId("next").ariaDisabled = step === last;
  history.replaceState(null, "", addressOf(stage.chosen));
}

const moveBy = (steps) => goTo(stage?.chosen.step + steps);

byId("back").addEventListener("click", () => moveBy(-1));
byId("next").addEventListener("click", () => moveBy(1));
byId("scrubber").addEventListener("input", (event) => goTo(event.target.valueAsNumber));
byId("versus").addEventListener("change", (event) => {
  location.hash = addressOf({ ...readAddress(), versus: event.target.value, step: 0 });
});
addEventListener("keydown", (event) => {
  const steps = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
  if (!stage || !steps || event.altKey || event.ctrlKey || event.metaKey || event.target === byId("versus")) return;
  event.preventDefault();
  moveBy(steps);
});
addEventListener("hashchange", visit);
visit();

// The server measures the table once, in the background.
try {
  for (let { results } = catalog; ; { results } = await call("api/table")) {
    results.forEach((result) => table.show(result));
    const done = results.length === table.size;
    byId("progress").textContent = done ? `${table.size} runs on this machine` : `Running ${results.length} of ${table.size}…`;
    if (done) break;
    await new Promise((resolve) => setTimeout(resolve, 500));
  }
} catch (error) {
  byId("progress").textContent = error.message;
}
