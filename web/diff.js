// Finds the words in which two texts differ.

/** @typedef {{text: string, changed: boolean}} Run */

// Splits a text into words, runs of white space and single other characters. Chinese has no spaces,
// so each of its characters counts as a word.
const WORDS = /(?:(?!\p{sc=Han})[\p{L}\p{N}\p{M}])+|\s+|./gsu;
// The comparison needs a table entry for each pair of words. With more pairs than this, all the
// text between the first and the last change counts as changed.
const MOST_PAIRS = 4_000_000;

/**
 * @param {string} was
 * @param {string} now
 * @returns {[Run[], Run[]]} each text as alternating changed and unchanged runs
 */
export function diff(was, now) {
  const [a, b] = [was.match(WORDS) ?? [], now.match(WORDS) ?? []];
  const shorter = Math.min(a.length, b.length);
  let head = 0;
  while (head < shorter && a[head] === b[head]) head++;
  let tail = 0;
  while (head + tail < shorter && a.at(-1 - tail) === b.at(-1 - tail)) tail++;

  const [inA, inB] = common(a.slice(head, a.length - tail), b.slice(head, b.length - tail));
  /** @type {(words: string[], kept: Set<number>) => Run[]} */
  const runs = (words, kept) =>
    toRuns(words, (at) => at >= head && at < words.length - tail && !kept.has(at - head));
  return [runs(a, inA), runs(b, inB)];
}

/**
 * Finds a longest common subsequence of two lists of words.
 * @param {string[]} a
 * @param {string[]} b
 * @returns {[Set<number>, Set<number>]} the indices of its words in `a` and in `b`
 */
function common(a, b) {
  /** @type {[Set<number>, Set<number>]} */
  const kept = [new Set(), new Set()];
  if (a.length * b.length > MOST_PAIRS) return kept;
  const longest = commonLengths(a, b);
  for (let i = 0, j = 0; i < a.length && j < b.length; ) {
    if (a[i] === b[j]) {
      kept[0].add(i++);
      kept[1].add(j++);
    } else if (longest(i + 1, j) >= longest(i, j + 1)) i++;
    else j++;
  }
  return kept;
}

/**
 * Fills the dynamic-programming table for common().
 * @param {string[]} a
 * @param {string[]} b
 * @returns {(i: number, j: number) => number} the best score for a[i..] against b[j..]
 */
function commonLengths(a, b) {
  const table = new Uint32Array((a.length + 1) * (b.length + 1));
  /** @type {(i: number, j: number) => number} */
  const longest = (i, j) => table[i * (b.length + 1) + j] ?? 0;
  for (let i = a.length - 1; i >= 0; i--) {
    // A word scores more than white space. Otherwise the spaces would be matched, not the words.
    const weight = a[i]?.trim() ? 4 : 1;
    for (let j = b.length - 1; j >= 0; j--) {
      const matched = a[i] === b[j] ? weight + longest(i + 1, j + 1) : 0;
      table[i * (b.length + 1) + j] = Math.max(matched, longest(i + 1, j), longest(i, j + 1));
    }
  }
  return longest;
}

/**
 * Joins neighbouring words into runs. White space between two changed words counts as changed.
 * @param {string[]} words
 * @param {(index: number) => boolean} isChanged
 */
function toRuns(words, isChanged) {
  /** @type {Run[]} */
  const runs = [];
  for (const [at, text] of words.entries()) {
    const changed = isChanged(at) || (!text.trim() && isChanged(at - 1) && isChanged(at + 1));
    const last = runs.at(-1);
    if (last?.changed === changed) last.text += text;
    else runs.push({ text, changed });
  }
  return runs;
}
