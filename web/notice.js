// A line that says what went wrong, for as long as that holds.

import { setText } from "./dom.js";
import { NoAnswer } from "./server.js";

export class Notice {
  #id;
  #isNoAnswer = false;
  #wasDown = false;

  /** @param {string} id of its element */
  constructor(id) {
    this.#id = id;
  }

  /** @param {Error} error */
  show(error) {
    this.#isNoAnswer = error instanceof NoAnswer;
    this.#wasDown = false;
    setText(this.#id, error.message);
  }

  clear() {
    setText(this.#id, "");
  }

  /**
   * Call it after each poll. An error ends when what it is about was down, and is up again.
   * @param {boolean} answers whether the server does
   * @param {boolean} isUp whether the model is, if the error is about one
   */
  clearIfRecovered(answers, isUp = answers) {
    if ((answers && this.#isNoAnswer) || (isUp && this.#wasDown)) this.clear();
    this.#wasDown = !isUp;
  }
}
