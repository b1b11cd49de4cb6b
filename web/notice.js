// A line that shows an error, and clears itself once the cause has gone.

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
   * Call it after each poll. It clears the error if that was a lack of an answer and the server
   * answers again, or if the model was down and is up again.
   * @param {boolean} answers whether the server answered this poll
   * @param {boolean} isUp whether the model is available, if the error is about a model
   */
  clearIfRecovered(answers, isUp = answers) {
    if ((answers && this.#isNoAnswer) || (isUp && this.#wasDown)) this.clear();
    this.#wasDown = !isUp;
  }
}
