"use strict";

// outcomeOf answers what a scenario asks, as a table's mark, in words, and with a class for its colour.
function outcomeOf(scenario, result) {
  if (scenario.asks === "loads") {
    return { mark: String(result.loads), words: plural(result.loads, "database read"), tone: result.loads === 1 ? "count clean" : "count" };
  }
  return {
    clean: { mark: "✓", words: "left clean", tone: "clean" },
    healed: { mark: "↻", words: `healed by the ${result.healed_by}`, tone: "healed" },
    stale: { mark: "✕", words: "left stale", tone: "stale" },
    "no wait": { mark: "✓", words: "the other product does not wait", tone: "clean" },
    waits: { mark: "▲", words: "the other product waits", tone: "costly" },
    spread: { mark: "✓", words: "the reloads are spread out", tone: "clean" },
    "all at once": { mark: "▲", words: "all are reloaded at once", tone: "costly" },
  }[result.outcome];
}

// oldReadOf says what a reader got that was out of date before it began, if one did.
function oldReadOf({ old_read, stale_read, old_price, new_price }) {
  if (!old_read) return null;
  const words = `a reader got ${old_price} when the price was ${new_price}`;
  return stale_read
    ? { words: `stale read: ${words}`, tone: "stale", flag: "stale-read" }
    : { words: `${words}, with no write acknowledged`, tone: "healed", flag: "old-read" };
}

const tripsText = ({ redis, postgres }) => `${redis} + ${postgres}`;
const latencyText = (cost) => `${(cost.write_us / 1000).toFixed(1)} ms`;
