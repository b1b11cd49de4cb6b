// Formats numbers, sizes, durations and the server's keywords for display.

/** @type {Record<string, string>} */
export const TIERS = { engine: "Engine", ram: "RAM", disk: "Disk", bucket: "Bucket" };

/**
 * What a request is waiting for, by the server's keyword.
 * @type {Record<string, string>}
 */
const WAITS = {
  slot: "a slot",
  room: "room in the context",
  prefix: "another request to prefill their shared start",
  adapters: "requests with other LoRA scales",
  swap: "a swap of models",
  wake: "the model to wake",
  load: "the model to load",
  disk: "the disk or the bucket",
  batch: "another request's batch",
  rendering: "the prompt to be rendered",
};

const NUMBER = new Intl.NumberFormat("en");

/** @param {number} value */
export function number(value) {
  return NUMBER.format(value);
}

/**
 * A number with its noun, such as "1 token" or "1,200 tokens".
 * @param {number} value
 * @param {string} noun
 */
export function count(value, noun) {
  return `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/**
 * The words that follow "waiting", such as " for a slot". Empty if there is no reason.
 * @param {string | null} reason
 */
export function waitReason(reason) {
  return reason ? ` for ${WAITS[reason] ?? reason}` : "";
}

/** @param {number} bytes */
export function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${units[power]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds <= 0) return "0 s";
  if (seconds < 1) return `${Math.round(1000 * seconds)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes} min ${Math.floor(seconds % 60)} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/**
 * A duration in whole seconds, so that a figure which is updated at every poll does not flicker.
 * @param {number} seconds
 */
export function wholeDuration(seconds) {
  return seconds < 59.5 ? `${Math.round(seconds)} s` : duration(Math.round(seconds));
}
