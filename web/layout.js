// Lays a tree out in rows, with positions along the horizontal axis.

/** @import { Twig } from "./types.js" */

/**
 * Spans that follow one another, from the root or a fork to a leaf.
 * @typedef {object} Path
 * @property {Twig[]} twigs
 * @property {number} from
 * @property {number} to
 * @property {number} reach the furthest end among it and all that forks from it
 * @property {Path[]} forks
 */

/** @typedef {{path: Path, row: number, parentRow: number}} Placed */

/**
 * A path goes on with the child that reaches furthest. Its other children are forks.
 * @param {Twig[]} twigs parents before their children
 * @returns {Path[]} those from the root
 */
export function toPaths(twigs) {
  /** @type {Map<number | null, Path[]>} */
  const children = new Map();
  for (const [index, twig] of [...twigs.entries()].reverse()) {
    const own = (children.get(index) ?? []).toSorted((a, b) => b.reach - a.reach);
    const next = own.find((child) => child.from === twig.to);
    const path = {
      twigs: [twig, ...(next?.twigs ?? [])],
      from: twig.from,
      to: next?.to ?? twig.to,
      reach: Math.max(twig.to, own[0]?.reach ?? 0),
      forks: [...(next?.forks ?? []), ...own.filter((child) => child !== next)],
    };
    children.set(twig.parent, [path, ...(children.get(twig.parent) ?? [])]);
  }
  return children.get(null) ?? [];
}

/**
 * Forks are placed from right to left, each in the highest row with nothing below it in its way.
 * So short forks share a row, and no lines cross.
 * @param {Path[]} roots
 * @param {(path: Path) => number} margin the room that a path needs beyond its reach
 */
export function toRows(roots, margin) {
  /** @type {Placed[]} */
  const placed = [];
  /** @type {number[]} */
  const leftmost = []; // for each row, where what it holds begins

  /** @type {(path: Path, row: number, parentRow: number) => void} */
  const place = (path, row, parentRow) => {
    placed.push({ path, row, parentRow });
    for (let passed = parentRow; passed <= row; passed++) {
      leftmost[passed] = Math.min(leftmost[passed] ?? Infinity, path.from);
    }
    for (const fork of path.forks.toSorted((a, b) => b.from - a.from)) {
      const lowestInTheWay = leftmost.findLastIndex((left) => left < fork.reach + margin(fork));
      place(fork, Math.max(row, lowestInTheWay) + 1, row);
    }
  };
  for (const root of roots) place(root, leftmost.length, leftmost.length);
  return { placed, rows: leftmost.length };
}
