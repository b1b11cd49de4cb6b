/** @import { Chunk, Message } from "./types.js" */
import { html } from "./dom.js";
import { causeLabel, explanation, tokenBar } from "./explanation.js";
import { number } from "./format.js";

/** A reply in the chat, which grows as its chunks arrive. */
export class Reply {
  #reasoning = new Text();
  #content = new Text();
  #thoughts = html(
    "details",
    "quiet",
    html("summary", "", "Reasoning"),
    html("p", "text", this.#reasoning),
  );
  #waiting = html("p", "quiet", "Reading the prompt…");
  element = html("li", "assistant", this.#waiting, html("p", "text", this.#content));

  get isEmpty() {
    return this.#reasoning.length + this.#content.length === 0;
  }

  /**
   * With its reasoning, so that it is the template that decides whether to keep that.
   * @returns {Message}
   */
  get message() {
    const reasoning_content = this.#reasoning.data || undefined;
    return { role: "assistant", content: this.#content.data, reasoning_content };
  }

  /** @param {Chunk} chunk */
  add({ choices, cache }) {
    const { content, reasoning_content } = choices?.[0]?.delta ?? {};
    if (reasoning_content) {
      this.#reasoning.appendData(reasoning_content);
      if (!this.#thoughts.parentNode) {
        this.#thoughts.open = true;
        this.element.prepend(this.#thoughts);
      }
    }
    if (content) {
      if (this.#content.length === 0) this.#thoughts.open = false;
      this.#content.appendData(content);
    }
    if (cache || !this.isEmpty) this.#waiting.remove();
    if (cache) {
      const reused = `${number(cache.reused)} of ${number(cache.reused + cache.read)} reused`;
      const summary = html("summary", "quiet", causeLabel(cache), tokenBar(cache), reused);
      this.element.append(html("details", "why", summary, explanation(cache)));
    }
  }
}
