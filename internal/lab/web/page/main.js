"use strict";

async function main() {
  if (recording) byId("tagline").textContent = "Cache races, recorded on a real Postgres primary, replica and Redis.";
  const catalog = await fetchTable((message) => notify(message, "error"));
  const stage = new Stage(catalog);
  const views = { guide: new Guide(catalog, stage), cell: new Cell(catalog, stage), overview: new Table(catalog) };

  function visit(event) {
    const chosen = readAddress();
    const view = chosen.scenario || chosen.strategy ? "cell" : chosen.view === "table" ? "overview" : "guide";
    if (view !== "cell" || byId("cell").hidden) stage.close();
    Object.keys(views).forEach((name) => (byId(name).hidden = name !== view));
    byId("debrief").hidden = true;
    byId("to-guide").ariaCurrent = view === "guide" ? "page" : null;
    byId("to-table").ariaCurrent = view === "overview" ? "page" : null;
    document.body.className = `at-${view}`;
    if (event && !(view === "cell" && document.activeElement.matches("select"))) {
      byId(view).querySelector("h2").focus({ preventScroll: true });
      scrollTo(0, 0);
    }
    if (view === "cell") views.overview.select(chosen);
    views[view].show(chosen);
  }
  addEventListener("hashchange", visit);
  visit();

  // A server measures the table once, in the background.
  while (!views.overview.fill()) {
    await nextSecond();
    Object.assign(catalog, await fetchTable((message) => (byId("progress").textContent = message)));
    stage.annotate();
  }
}

const nextSecond = () => new Promise((resolve) => setTimeout(resolve, 1000));

// fetchTable asks until it has an answer, and reports each failure.
async function fetchTable(report) {
  for (;;) {
    try {
      return await source.table();
    } catch (error) {
      report(`${error.message} Trying again…`);
      await nextSecond();
    }
  }
}

main().catch((error) => complain(error.message));
