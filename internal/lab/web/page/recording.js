// `lab export` puts its table here. Without one, the page asks the server that it came from.
const recording = null;
