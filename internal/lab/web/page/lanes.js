"use strict";

// Lanes draws a run as swimlanes: time runs to the right, each actor has a
// lane, and beneath them a band shows what each server holds.
class Lanes {
  #columns;

  // moments has, for each frame, the index of the step that the run is at.
  constructor(steps, moments, onPick) {
    const frames = moments.map((index, i) => ({ step: steps[index], isNew: index !== moments[i - 1] }));
    const actors = [...new Set(steps.map(laneOf))].sort((a, b) => (a === outside) - (b === outside));
    const rows = [...actors.map((actor) => lane(actor, frames)), ...serversOf(steps).map((server) => band(server, frames))];
    this.#columns = frames.map((_, i) => rows.map((row) => row.cells[i + 1]));

    this.element = el("div", "lanes", el("table", "", el("tbody", "", ...rows)));
    Object.assign(this.element, { role: "group", ariaLabel: "Swimlanes", tabIndex: 0 });
    this.element.addEventListener("click", (event) => {
      const cell = event.target.closest("td");
      if (cell) onPick(cell.cellIndex - 1);
    });
  }

  show(frame) {
    this.#columns.forEach((cells, i) => cells.forEach((cell) => {
      cell.classList.toggle("current", i === frame);
      cell.classList.toggle("ahead", i > frame);
    }));
    // Not scrollIntoView, which would move the page too.
    const [{ offsetLeft, offsetWidth }] = this.#columns[frame];
    this.element.scrollLeft = offsetLeft + offsetWidth * 1.5 - this.element.clientWidth;
  }
}

const outside = "Outside";
const laneOf = ({ actor, instance }) => (instance ? `${actor} ${instance}` : outside);

const serverNames = { primary: "Primary", replica: "Replica", cache: "Cache", copy: "Local copy" };
const serversOf = (steps) => Object.keys(serverNames).filter((server) => steps.some((step) => step[server]));

const rowHeader = (...children) => Object.assign(el("th", "", ...children), { scope: "row" });

function lane(name, frames) {
  const isOwn = ({ step, isNew }) => isNew && laneOf(step) === name;
  const last = frames.findLastIndex(isOwn);
  const { actor, instance } = frames[last].step;
  let latest = null;
  const cells = frames.map((frame, i) => {
    if (isOwn(frame)) {
      latest = frame.step;
      return el("td", "", chip(latest));
    }
    const isUnderWay = instance && latest && i < last;
    return el("td", isUnderWay && `life ${latest.kind}`);
  });
  return el("tr", "lane", instance ? rowHeader(actor, el("i", "", instance)) : rowHeader(outside), ...cells);
}

function chip({ actor, instance, action, label, kind, refusal }) {
  const who = !instance && !["Start", "Time"].includes(actor) ? `${actor}: ` : "";
  const words = `${who}${actor === "Time" ? "+" : ""}${label.replace("acknowledges", "acks")}${{ stale_read: " !", old_read: " *" }[kind] ?? ""}`;
  return Object.assign(el("span", `chip ${refusal ? "refused" : kind}`, words), { title: `${actor} ${action}` });
}

function band(server, frames) {
  const texts = frames.map(({ step }) => gist(step[server]));
  return el("tr", `band ${server}`, rowHeader(serverNames[server]), ...frames.map(({ step }, i) => {
    const { holds = "nothing", stale } = step[server] ?? {};
    const cell = el("td", holds === "row" ? "holds-row" : holds !== "nothing" && "holds-sign", texts[i]);
    cell.classList.toggle("outdated", Boolean(stale));
    cell.classList.toggle("begins", texts[i] !== texts[i - 1]);
    return cell;
  }));
}

function gist({ holds = "nothing", price, version, token, stale } = {}) {
  if (holds === "row") return `${stale ? "✕ " : ""}${price.replace(".00", "")} v${version}`;
  return token ?? { nothing: "–", tombstone: `† v${version}` }[holds] ?? holds;
}

// align returns the frames of a comparison: for each, the step that each run
// shows. Both runs finish a move of the script before either begins the next.
function align(runs) {
  const at = runs.map(() => 0);
  const frames = [[...at]];
  for (;;) {
    const upcoming = runs.map((steps, i) => steps[at[i] + 1]?.move ?? Infinity);
    const move = Math.min(...upcoming);
    if (move === Infinity) return frames;
    upcoming.forEach((next, i) => {
      if (next === move) at[i]++;
    });
    frames.push([...at]);
  }
}
