// Lays out the cache's tree for tree.js. The horizontal axis is the token position. toPaths() joins
// the nodes into paths, each of which is one horizontal line, and toRows() gives each path a row.

/** @import { TreeNode } from "./types.js" */

/**
 * A run of consecutive nodes, from the root or a fork to a leaf.
 * @typedef {object} Path
 * @property {TreeNode[]} nodes each with all the requests whose paths include it
 * @property {number} from
 * @property {number} to
 * @property {Path[]} forks the paths that branch off this one; none of them ends after it
 */

/** @typedef {{path: Path, row: number, parentRow: number}} Placed */

/**
 * Splits each node where a child forks from it, so that every child begins at its parent's end.
 * @param {TreeNode[]} nodes parents before their children
 */
function cutAtForks(nodes) {
  const ends = nodes.map((node) => new Set([node.to]));
  for (const { parent, from } of nodes) if (parent !== null) ends[parent]?.add(from);

  /** @type {TreeNode[]} */
  const parts = [];
  /** @type {Map<string, number>} */
  const partEnding = new Map(); // by its node's index and its end
  for (const [index, node] of nodes.entries()) {
    let parent = partEnding.get(`${node.parent} ${node.from}`) ?? null;
    let from = node.from;
    for (const to of [...(ends[index] ?? [])].sort((a, b) => a - b)) {
      const checkpoints = node.checkpoints.filter((at) => from < at && at <= to);
      const requests = to === node.to ? node.requests : [];
      parent = parts.push({ parent, from, to, home: node.home, checkpoints, requests }) - 1;
      partEnding.set(`${index} ${to}`, parent);
      from = to;
    }
  }
  return parts;
}

/**
 * Adds to each part's requests those of its descendants, since their paths pass through it.
 * @param {TreeNode[]} parts parents before their children
 */
function withPassingRequests(parts) {
  for (const part of parts.toReversed()) {
    const parent = parts[part.parent ?? -1];
    if (parent) parent.requests = parent.requests.concat(part.requests);
  }
  return parts;
}

/**
 * Joins nodes into paths. At each fork a path continues into the child that reaches furthest. So a
 * long conversation is one line, however many abandoned endings fork from it.
 * @param {TreeNode[]} nodes parents before their children
 * @returns {Path[]} the paths that start at the root
 */
export function toPaths(nodes) {
  /** @type {Map<number | null, Path[]>} */
  const children = new Map();
  for (const [index, node] of [...withPassingRequests(cutAtForks(nodes)).entries()].reverse()) {
    const [next, ...forks] = (children.get(index) ?? []).toSorted((a, b) => b.to - a.to);
    children.delete(index);
    const path = {
      nodes: [node, ...(next?.nodes ?? [])],
      from: node.from,
      to: next?.to ?? node.to,
      forks: [...(next?.forks ?? []), ...forks],
    };
    children.set(node.parent, [path, ...(children.get(node.parent) ?? [])]);
  }
  return children.get(null) ?? [];
}

/**
 * Gives each path a row. Forks are placed from right to left, each in the first row under its
 * parent and under everything that would be in its way. So short forks share a row, and no lines
 * cross.
 * @param {Path[]} roots
 * @param {(path: Path) => number} margin the room that a path needs beyond its end
 */
export function toRows(roots, margin) {
  /** @type {Placed[]} */
  const placed = [];
  /** @type {number[]} */
  const leftmost = []; // for each row, the first position that is occupied

  /** @type {(path: Path, row: number, parentRow: number) => void} */
  const place = (path, row, parentRow) => {
    placed.push({ path, row, parentRow });
    for (let passed = parentRow; passed <= row; passed++) {
      leftmost[passed] = Math.min(leftmost[passed] ?? Infinity, path.from);
    }
    for (const fork of path.forks.toSorted((a, b) => b.from - a.from)) {
      const lowestInTheWay = leftmost.findLastIndex((left) => left < fork.to + margin(fork));
      place(fork, Math.max(row, lowestInTheWay) + 1, row);
    }
  };
  for (const root of roots) place(root, leftmost.length, leftmost.length);
  return { placed, rows: leftmost.length };
}
