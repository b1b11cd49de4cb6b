// Explains a response's `cache` object in words and as a bar. In that object, `read` counts the
// prompt tokens that were prefilled, `reread` those of them that the server had prefilled before,
// and `home` is the tier that the reused state came from.

/** @import { CacheReport, Fork } from "./types.js" */
import { forkChanges } from "./changes.js";
import { bar, html } from "./dom.js";
import { count, duration, number, waitReason } from "./format.js";

/**
 * A short label and a sentence for each value of `cause`.
 * @type {Record<string, [label: string, sentence: string]>}
 */
const CAUSES = {
  new: ["New", "The prompt begins a new conversation."],
  appended: ["Appended", "The prompt continues one that the cache had."],
  repeated: ["Repeated", "The cache had seen this whole prompt before."],
  system_changed: ["System changed", "The system prompt changed."],
  tools_changed: ["Tools changed", "The tool definitions changed."],
  message_changed: ["Message changed", "A message differs from the one that was sent before."],
  reasoning_dropped: ["Reasoning dropped", "An earlier reply came back without its reasoning."],
  history_shortened: ["History shortened", "Earlier messages were removed or summarised."],
  diverged: ["Diverged", "The prompt starts like an earlier one, then differs."],
  unknown: ["Unknown", "The server has no record of this conversation's latest turns."],
  evicted: ["Evicted", "The cache had this once, and let it go to stay within its budgets."],
  damaged: ["Damaged", "Saved state could not be used."],
  unavailable: ["Store unavailable", "The disk or the bucket was too slow, or did not answer."],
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

/**
 * Names for the part of a request in which the prompt forked.
 * @type {Record<string, string>}
 */
const FIELDS = {
  reasoning_content: "the reasoning",
  tool_calls: "the tool calls",
  role: "the role",
  tools: "the tools",
  system: "the system prompt",
  template: "the template's own text",
};

/** @param {CacheReport} report */
export function causeLabel({ cause }) {
  return html("span", "cause", CAUSES[cause]?.[0] ?? cause);
}

/**
 * A bar of the prompt's tokens: reused, prefilled again, new, and never prefilled.
 * @param {CacheReport} report
 * @param {number} total the prompt's tokens, some of which a stopped request never prefilled
 */
export function tokenBar({ reused, read, reread }, total) {
  return bar({ reused, reread, new: read - reread, unread: total - reused - read }, total);
}

/**
 * The full explanation: the cause, the fork, any advice, the counts of tokens and the times.
 * @param {CacheReport} report
 * @param {number} total the prompt's tokens
 * @param {Node} [message] a link to the message in which the prompt forked, if the caller shows it
 */
export function explanation(report, total, message) {
  const { fork, advice } = report;
  const sentence = CAUSES[report.cause]?.[1] ?? "";
  const element = html("div", "explanation");
  element.append(html("p", "", sentence, ...(fork ? forkPlace(fork, message) : [])));
  if (fork) element.append(forkChanges(fork));
  if (advice) element.append(html("p", "advice reread", advice));
  element.append(html("p", "", figures(report, total), saving(report)));
  element.append(html("p", "account", timeAccount(report)));
  return element;
}

/**
 * The parts of the sentence that says where the prompt left the cached one.
 * @param {Fork} fork
 * @param {Node} [name] the name of the message that has the fork
 */
function forkPlace({ token, message, field, cost }, name) {
  const part = FIELDS[field ?? ""];
  const whole = typeof message === "number" && (name ?? `message ${message + 1} of the request`);
  return [
    ` The prompt forks at token ${number(token)}`,
    part || whole ? ", in " : "",
    part ?? "",
    part && whole ? " of " : "",
    whole || "",
    cost ? `. That cost ${count(cost, "token")}.` : ".",
  ];
}

/**
 * @param {CacheReport} report
 * @param {number} total
 */
function figures({ reused, read, reread, home }, total) {
  const unprocessed = total - reused - read;
  return (
    `${count(reused, "token")} reused${SOURCES[home ?? ""] ?? ""}, ` +
    `${number(reread)} prefilled again, ${number(read - reread)} new` +
    (unprocessed > 0 ? `, ${number(unprocessed)} never prefilled.` : ".")
  );
}

/** @param {CacheReport} report */
function saving({ seconds_saved, reused_from_disk: disk, reused_from_other: other }) {
  const sources = [
    disk > 0 && `${number(disk)} came from disk or bucket`,
    other > 0 && `${number(other)} came from another conversation`,
  ].filter(Boolean);
  return (
    (sources.length > 0 ? ` Of the reused, ${sources.join(" and ")}.` : "") +
    (seconds_saved > 0 ? ` That saved ${duration(seconds_saved)} against no cache.` : "")
  );
}

/** @param {CacheReport} report */
function timeAccount({ seconds, waited_for }) {
  return (
    `Time: ${duration(seconds.waiting)} waiting${waitReason(waited_for)}, ${duration(seconds.restoring)} restoring, ` +
    `${duration(seconds.prefill)} prefill, ${duration(seconds.decode)} decode.`
  );
}
