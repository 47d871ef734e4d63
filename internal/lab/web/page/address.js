// The address is the page's whole state: #scenario=…&strategy=…&versus=…&step=…

export function readAddress() {
  const { scenario = "", strategy = "", versus = "", step } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  return { scenario, strategy, versus: versus === strategy ? "" : versus, step: Number.parseInt(step, 10) || 0 };
}

export function addressOf(state) {
  return `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;
}
