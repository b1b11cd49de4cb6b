// The card that lists the requests which the server is working on now, each with its progress.

/** @import { ActiveRequest } from "./types.js" */
import { bar, byId, html, setText } from "./dom.js";
import { count, number, waitReason, wholeDuration } from "./format.js";

const STAGES = { queued: "Waiting", prompt: "Prefilling", reply: "Generating" };

const list = byId("active", HTMLOListElement);
/** @type {Map<string, Progress>} */
const rows = new Map();

/**
 * Updates the list to show exactly these requests. Existing rows are kept.
 * @param {ActiveRequest[]} requests
 */
export function showActive(requests) {
  for (const [id, row] of rows) {
    if (requests.some((request) => request.request_id === id)) continue;
    rows.delete(id);
    row.element.parentElement?.remove();
  }
  for (const request of requests) {
    const row = rows.get(request.request_id) ?? new Progress();
    if (!rows.has(request.request_id)) list.append(html("li", "", row.element));
    rows.set(request.request_id, row);
    row.show(request);
  }
}

/**
 * One request's progress, in the card or under a reply in the chat. It updates its elements in
 * place, so that the request's id can be selected and copied.
 */
export class Progress {
  #stage = html("strong", "stage");
  #id = html("code", "quiet");
  #origin = html("span", "quiet origin");
  #age = html("span", "quiet");
  #bar = html("div");
  #figures = html("p", "figures");
  element = html(
    "div",
    "progress",
    html("div", "row", this.#stage, this.#id, this.#origin, this.#age),
    this.#bar,
    this.#figures,
  );

  /** @param {ActiveRequest} request */
  show(request) {
    const { stage, prompt_tokens, reused, done } = request;
    setText(this.#stage, STAGES[stage] + waitReason(request.waiting_for));
    setText(this.#id, request.request_id);
    setText(this.#origin, [request.model, request.route].filter(Boolean).join(" · "));
    setText(this.#age, wholeDuration(request.seconds));
    setText(this.#figures, figures(request).filter(Boolean).join(" · "));
    this.#bar.replaceChildren(bar({ reused, new: done - reused }, prompt_tokens));
    this.#bar.role = "progressbar";
    this.#bar.ariaLabel = "Prompt";
    this.#bar.ariaValueMax = `${prompt_tokens}`;
    this.#bar.ariaValueNow = `${done}`;
  }
}

/**
 * The figures to show for the request's stage. Those that do not apply are false.
 * @param {ActiveRequest} request
 */
function figures(request) {
  const { stage, done, reused, tokens_per_second: rate, seconds_left, draft_gain } = request;
  const prompt = count(request.prompt_tokens, "token");
  if (stage === "queued") return [`${prompt} in the prompt`];
  const speed =
    rate !== null && `${rate < 100 ? rate.toFixed(1) : number(Math.round(rate))} tokens/s`;
  if (stage === "reply") {
    const gain = draft_gain > 1 && `draft gain ${draft_gain.toFixed(1)}×`;
    return [`${count(request.generated, "token")} generated`, speed, gain];
  }
  return [
    `${number(done)} of ${prompt}`,
    reused > 0 && `${number(reused)} reused`,
    speed,
    seconds_left !== null && `about ${wholeDuration(Math.max(1, seconds_left))} left`,
  ];
}
