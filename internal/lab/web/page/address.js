"use strict";

// The address names all that is shown, so Back, a reload and a copied link bring the same view:
//   #lesson=…&fix=1&guess=…&seen=1&pause=…&lag=…&delay=…&step=…
//   #scenario=…&strategy=…&versus=…&pause=…&lag=…&delay=…&step=…
//   #view=table
// A guess counts the choices from 1, and seen says that the race has been played to its end.

function readAddress() {
  const { lesson, fix, guess, seen, view, scenario = "", strategy = "", versus = "", pause, lag, delay, step } =
    Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const count = (text) => Number.parseInt(text, 10) || 0;
  return {
    lesson: count(lesson), fix: Boolean(fix), guess: count(guess), seen: Boolean(seen), view,
    scenario, strategy, versus: versus === strategy ? "" : versus,
    dials: withoutBlanks({ pause, lag, delay }), step: count(step),
  };
}

const withoutBlanks = (fields) => Object.fromEntries(Object.entries(fields).filter(([, value]) => value));

const addressOf = (fields) => `#${new URLSearchParams(withoutBlanks(fields))}`;

// keepAddress changes the address without adding to the history.
function keepAddress(fields) {
  if (location.hash !== addressOf(fields)) history.replaceState(null, "", addressOf(fields));
}
