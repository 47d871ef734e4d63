"use strict";

// Progress remembers, for each lesson that was answered, whether the guess was right and where the learner left it.
class Progress {
  static #key = "shelflife-lab-progress";
  #byTitle = {};

  constructor() {
    this.#useStorage((storage) => Object.assign(this.#byTitle, JSON.parse(storage.getItem(Progress.#key))));
  }

  of(lesson) {
    return this.#byTitle[lesson.title] ?? {};
  }

  note(lesson, fields) {
    this.#byTitle[lesson.title] = { ...this.of(lesson), ...fields };
    this.#useStorage((storage) => storage.setItem(Progress.#key, JSON.stringify(this.#byTitle)));
  }

  clear() {
    this.#byTitle = {};
    this.#useStorage((storage) => storage.removeItem(Progress.#key));
  }

  #useStorage(use) {
    try {
      use(localStorage);
    } catch {
      // A browser may refuse storage. The marks then last until the page is closed.
    }
  }
}
