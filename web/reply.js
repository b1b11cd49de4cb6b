// Shows one of the assistant's replies in the chat: its reasoning, its content, and a footer with
// the request's progress or, at the end, with what the cache did.

/** @import { ActiveRequest, Turn } from "./types.js" */
import { Progress } from "./active.js";
import { html, setText } from "./dom.js";
import { causeLabel, explanation, tokenBar } from "./explanation.js";
import { number } from "./format.js";
import { Markdown } from "./markdown.js";

const ENDINGS = {
  stop: "",
  length: "Cut off: the reply reached the limit on tokens, or filled the context.",
  stopped: "Stopped before its end.",
  broken: "The reply broke off before its end.",
};

/** The view of one reply. Its turn grows as chunks arrive, and update() shows the new state. */
export class Reply {
  #turn;
  #forkLink;
  #reasoning = html("p", "text");
  #thoughts = html("details", "thoughts", html("summary", "", "Reasoning"), this.#reasoning);
  #content = new Markdown();
  #waiting = html("p", "quiet", "Waiting for the server…");
  #progress = new Progress();
  #footer = html("div", "footer", this.#waiting);
  #isThinking = false;
  #model = html("p", "quiet model");
  element = html(
    "li",
    "assistant",
    this.#model,
    this.#thoughts,
    this.#content.element,
    this.#footer,
  );

  /**
   * @param {Turn} turn
   * @param {() => Node | undefined} forkLink makes a link to the message where the prompt forked
   */
  constructor(turn, forkLink) {
    this.#turn = turn;
    this.#forkLink = forkLink;
    setText(this.#model, turn.model ?? "");
    this.update();
  }

  update() {
    const { content, reasoning_content = "", ending } = this.#turn;
    setText(this.#reasoning, reasoning_content);
    this.#thoughts.hidden = !reasoning_content;
    // The reasoning is opened when it starts and closed when the content starts. In between, the
    // user's own choice is left alone.
    const isThinking = Boolean(reasoning_content && !content);
    if (isThinking !== this.#isThinking) this.#thoughts.open = this.#isThinking = isThinking;
    this.#content.show(content);
    if (ending) this.#footer.replaceChildren(this.#ending(ENDINGS[ending]), this.#cacheDetails());
    else if (content || reasoning_content) this.#waiting.remove();
  }

  /**
   * @param {ActiveRequest | undefined} request this reply's request, once the server lists it
   * @param {boolean} isLoaded whether the reply's model is loaded
   */
  showProgress(request, isLoaded) {
    setText(this.#waiting, isLoaded ? "Waiting for the server…" : "Loading the model…");
    if (!request) return;
    this.#progress.show(request);
    this.#footer.replaceChildren(this.#progress.element);
  }

  /** @param {string} text */
  #ending(text) {
    return text && html("p", "ending", text);
  }

  #cacheDetails() {
    const { cache, request_id } = this.#turn;
    if (!cache) return "";
    const total = cache.reused + cache.read;
    const reused = `${number(cache.reused)} of ${number(total)} reused`;
    const summary = html("summary", "quiet", causeLabel(cache), tokenBar(cache, total), reused);
    const body = explanation(cache, total, this.#forkLink());
    body.append(html("p", "quiet", "Request ", html("code", "", request_id ?? "")));
    return html("details", "why", summary, body);
  }
}
