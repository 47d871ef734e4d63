"use strict";

// The address names what is shown:
//   #lesson=…&fix=1
//   #view=table
//   #scenario=…&strategy=…&versus=…&pause=…&lag=…&delay=…&step=…

function readAddress() {
  const { lesson, fix, view, scenario = "", strategy = "", versus = "", pause, lag, delay, step } =
    Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  return {
    lesson: Number.parseInt(lesson, 10) || 1, fix: Boolean(fix), view,
    scenario, strategy, versus: versus === strategy ? "" : versus,
    dials: withoutBlanks({ pause, lag, delay }), step: Number.parseInt(step, 10) || 0,
  };
}

const withoutBlanks = (fields) => Object.fromEntries(Object.entries(fields).filter(([, value]) => value));

const addressOf = (fields) => `#${new URLSearchParams(withoutBlanks(fields))}`;
