// The recent requests. A row is built once and never moved, so it keeps its focus and stays open.

/** @import { PastRequest } from "./types.js" */
import { byId, html } from "./dom.js";
import { causeLabel, explanation, tokenBar } from "./explanation.js";
import { count, duration } from "./format.js";

const list = byId("requests", HTMLOListElement);
/** @type {Map<string, HTMLElement>} */
const rows = new Map();

/** @param {PastRequest[]} requests the newest first */
export function showRequests(requests) {
  // Ids start again when the server does.
  const recent = new Map(requests.toReversed().map((one) => [`${one.id} ${one.time}`, one]));
  for (const [key, request] of recent) {
    if (rows.has(key)) continue;
    const element = row(request);
    rows.set(key, element);
    list.prepend(element);
  }
  for (const [key, element] of rows) {
    if (recent.has(key) || element.matches(":focus-within, :has([open])")) continue;
    rows.delete(key);
    element.remove();
  }
}

/** @param {PastRequest} request */
function row({ time, route, prompt_tokens, generated, first_token_seconds, cache }) {
  const clock = new Date(1000 * time).toLocaleTimeString("en", { hourCycle: "h23" });
  const summary = html(
    "summary",
    "",
    html("time", "quiet", clock),
    causeLabel(cache),
    tokenBar(cache),
    html("span", "quiet", count(prompt_tokens, "token")),
  );
  const details = explanation(cache);
  const reply = `${count(generated, "token")} written, the first after ${duration(first_token_seconds)}`;
  details.append(html("p", "quiet", `${route} at ${clock}: ${generated > 0 ? reply : "no reply"}`));
  return html("li", "request", html("details", "", summary, details));
}
