// The card that lists the recent requests. A row is built once and never moved, so it keeps the
// focus and stays open across polls.

/** @import { PastRequest } from "./types.js" */
import { byId, html } from "./dom.js";
import { causeLabel, explanation, tokenBar } from "./explanation.js";
import { count, duration } from "./format.js";

const ENDINGS = { stop: "", length: "cut", stopped: "stopped" };

const list = byId("requests", HTMLOListElement);
/** @type {Map<string, HTMLElement>} */
const rows = new Map(); // by request id
let shownModel = "";

/** @param {(id: string | null) => void} onOpen gets the request whose row is open */
export function startRequests(onOpen) {
  const report = () =>
    onOpen([...rows].find(([, row]) => row.matches(":has([open])"))?.[0] ?? null);
  list.addEventListener("toggle", report, { capture: true });
}

/**
 * Opens a request's row, and scrolls to it.
 * @param {string} id
 */
export function revealRequest(id) {
  const details = rows.get(id)?.querySelector("details");
  if (!details) return;
  details.open = true;
  details.scrollIntoView({ block: "nearest" });
}

/**
 * Adds rows for new requests, and removes those that are no longer recent. A row that is open or
 * has the focus stays, unless another model has been chosen.
 * @param {string} model
 * @param {PastRequest[]} requests the newest first
 */
export function showRequests(model, requests) {
  const recent = new Map(requests.toReversed().map((one) => [one.request_id, one]));
  for (const [id, request] of recent) {
    if (rows.has(id)) continue;
    const element = row(request);
    rows.set(id, element);
    list.prepend(element);
  }
  for (const [id, element] of rows) {
    const inUse = model === shownModel && element.matches(":focus-within, :has([open])");
    if (recent.has(id) || inUse) continue;
    rows.delete(id);
    element.remove();
  }
  shownModel = model;
}

/** @param {PastRequest} request */
function row(request) {
  const { route, prompt_tokens, generated, first_token_seconds, cache } = request;
  const clock = new Date(1000 * request.time).toLocaleTimeString("en", { hourCycle: "h23" });
  const ending = ENDINGS[request.ending];
  const summary = html(
    "summary",
    "",
    html("time", "quiet", clock),
    html("code", "quiet", request.request_id),
    html("span", "", causeLabel(cache), ending ? html("span", "badge", ending) : ""),
    tokenBar(cache, prompt_tokens),
    html("span", "quiet", count(prompt_tokens, "token")),
  );
  const body = explanation(cache, prompt_tokens);
  const reply = `${count(generated, "token")} generated, the first after ${duration(first_token_seconds)}`;
  body.append(html("p", "quiet", `${route} at ${clock}: ${generated > 0 ? reply : "no reply"}`));
  const details = html("details", "", summary, body);
  details.name = "request"; // only one is open at a time: the tree highlights its path
  return html("li", "request", details);
}
