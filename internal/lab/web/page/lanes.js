"use strict";

// Lanes draws a run as swimlanes: time runs to the right, each actor has a
// lane, and beneath them a band shows what each server holds.
class Lanes {
  #columns;

  // moments has, for each frame, the index of the step that the run is at.
  constructor(steps, moments, onPick) {
    const frames = moments.map((index, i) => ({ step: steps[index], isNew: index !== moments[i - 1] }));
    const actors = [...new Set(steps.map(laneOf))].sort((a, b) => (a === outside) - (b === outside));
    const rows = [...actors.map((actor) => lane(actor, frames)), ...serversOf(steps).map((server) => serverBand(server, frames)), ...logBands(frames)];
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

const serverNames = { primary: "Primary", replica: "Replica", cache: "Cache", other: "A's Redis", copy: "Local copy" };
const serverName = (server, step) => (server === "cache" && step.other ? "B's Redis" : serverNames[server]);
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

// band takes, for each frame, the text and the class of its cell.
function band(name, cells) {
  return el("tr", "band", rowHeader(name), ...cells.map(([text, className], i) => {
    const cell = el("td", className, text);
    cell.classList.toggle("begins", String(cells[i]) !== String(cells[i - 1]));
    return cell;
  }));
}

function serverBand(server, frames) {
  return band(serverName(server, frames[0].step), frames.map(({ step }) => {
    const { holds = "nothing", stale, outdated } = step[server] ?? {};
    return [gist(step[server]), stale ? "is-old" : outdated ? "refused" : holds === "row" ? "holds-row" : holds !== "nothing" && "holds-sign"];
  }));
}

// logBands shows guarded's log, and each member's lease.
function logBands(frames) {
  const logs = frames.map(({ step }) => step.log);
  if (!logs[0]) return [];
  const leaseCell = ({ lease, known }, { changes }) => (!lease ? ["none"] : known < changes ? ["unaware", "is-behind"] : ["up to date", "holds-row"]);
  return [
    band("Log", logs.map((log) => [logGist(log), log.changes > 0 && "holds-sign"])),
    ...logs[0].members.map(({ name }, i) => band(`${name}'s lease`, logs.map((log) => leaseCell(log.members[i], log)))),
  ];
}

const logGist = ({ changes }) => (changes ? plural(changes, "change") : "no change");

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
