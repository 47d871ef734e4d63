"use strict";

async function main() {
  if (recording) byId("tagline").textContent = "Cache races, recorded on a real Postgres primary, replica and Redis.";
  const catalog = await source.table();
  const stage = new Stage(catalog);
  const views = { guide: new Guide(stage), cell: new Cell(catalog, stage), overview: new Table(catalog) };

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
    await new Promise((resolve) => setTimeout(resolve, 1000));
    Object.assign(catalog, await source.table());
    stage.annotate();
  }
}

main().catch((error) => notify(error.message, true));
