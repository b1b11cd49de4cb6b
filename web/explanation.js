// A response's `cache` object, in words and as a bar.

/** @import { CacheReport, Fork } from "./types.js" */
import { bar, html } from "./dom.js";
import { count, duration, number } from "./format.js";

/** @type {Record<string, [label: string, sentence: string]>} */
const CAUSES = {
  new: ["New", "The prompt begins a new conversation."],
  appended: ["Appended", "The prompt continues one that the cache had."],
  repeated: ["Repeated", "The cache had seen this whole prompt before."],
  system_changed: ["System changed", "The system prompt changed."],
  tools_changed: ["Tools changed", "The tool definitions changed."],
  message_changed: ["Message changed", "A message differs from the one that was read before."],
  reasoning_dropped: ["Reasoning dropped", "An earlier reply came back without its reasoning."],
  history_shortened: ["History shortened", "Earlier messages were removed or summarised."],
  diverged: ["Diverged", "The prompt starts like an earlier one, then differs."],
  unknown: ["Unknown", "The server has no record of this conversation's latest turns."],
  evicted: ["Evicted", "The cache had read this before, and let it go to stay within its budgets."],
  damaged: ["Damaged", "Saved state could not be used."],
  engine_changed: ["Engine changed", "Another version of llama.cpp saved this conversation."],
  disabled: ["Cache off", "Reuse was turned off for this request."],
};

/** @type {Record<string, string>} */
const SOURCES = {
  engine: " in the engine",
  ram: " from RAM",
  disk: " from disk",
  bucket: " from the bucket",
};

/** @param {CacheReport} report */
export function causeLabel({ cause }) {
  return html("span", "cause", CAUSES[cause]?.[0] ?? cause);
}

/** @param {CacheReport} report */
export function tokenBar({ reused, read, reread }) {
  return bar({ reused, reread, new: read - reread }, reused + read);
}

/** @param {CacheReport} report */
export function explanation(report) {
  const { fork, advice } = report;
  const sentence = CAUSES[report.cause]?.[1] ?? "";
  const element = html("div", "explanation");
  element.append(html("p", "", fork ? `${sentence} ${forkPlace(fork)}` : sentence));
  if (fork)
    element.append(html("dl", "", ...excerpt("Was", fork.was), ...excerpt("Now", fork.now)));
  if (advice) element.append(html("p", "advice reread", advice));
  element.append(html("p", "", figures(report)));
  return element;
}

/** @param {Fork} fork */
function forkPlace({ token, message, field, cost }) {
  const path = [typeof message === "number" && `messages[${message}]`, field].filter(Boolean);
  const within = path.length > 0 ? `, in ${path.join(".")}` : "";
  const price = cost ? ` That cost ${count(cost, "token")}.` : "";
  return `The prompt forks at token ${number(token)}${within}.${price}`;
}

/**
 * @param {string} name
 * @param {string} [text]
 */
function excerpt(name, text = "Hidden. Open the page at the address in the server's log.") {
  return [html("dt", "", name), html("dd", "", text.replaceAll("\n", "↵"))];
}

/** @param {CacheReport} report */
function figures({ reused, read, reread, home, seconds_saved }) {
  const tokens =
    `${count(reused, "token")} reused${SOURCES[home ?? ""] ?? ""}, ` +
    `${number(reread)} read again, ${number(read - reread)} new.`;
  return seconds_saved > 0 ? `${tokens} That saved ${duration(seconds_saved)}.` : tokens;
}
