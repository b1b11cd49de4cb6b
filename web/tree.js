// Draws the cache's trees. Horizontal lengths are percentages, so a resize needs no redrawing.

/** @import { State, TreeNode } from "./types.js" */
/** @import { Path, Placed } from "./layout.js" */
import { byId, html, svg } from "./dom.js";
import { count, HOMES, number } from "./format.js";
import { toPaths, toRows } from "./layout.js";

const ROW_HEIGHT = 18;
// As shares of the width: the shortest path that gets a label, and the room that a label takes.
const LABELLED = 0.02;
const LABEL_ROOM = 0.2;

class Figure {
  #summary = html("span", "quiet");
  #paths = html("div", "paths");
  #drawn = "";

  /**
   * @param {string} id
   * @param {string} title
   */
  constructor(id, title) {
    this.element = byId(id, HTMLElement);
    this.element.append(html("figcaption", "", title, this.#summary), this.#paths);
  }

  /**
   * @param {TreeNode[]} nodes
   * @param {number} scale the position at the right edge
   */
  show(nodes, scale) {
    const wanted = JSON.stringify([nodes, scale]);
    if (wanted === this.#drawn) return;
    this.#drawn = wanted;

    /** @param {Path} path */
    const margin = (path) => scale * (isLong(path, scale) ? LABEL_ROOM : LABELLED);
    const { placed, rows } = toRows(toPaths(nodes), margin);
    const summary = nodes.length > 0 ? summarise(nodes, placed.length) : "nothing yet";
    this.#summary.textContent = summary;
    const drawing = svg("svg", { height: rows * ROW_HEIGHT, role: "img", "aria-label": summary });
    // Forks first, so that they lie beneath the paths that they leave.
    for (const one of placed.toReversed()) drawing.append(drawPath(one, scale));
    this.#paths.replaceChildren(drawing);
  }
}

const memory = new Figure("memory-tree", "In memory");
const disk = new Figure("disk-tree", "On disk");

/** @param {State} state */
export function showTrees({ trees, homes }) {
  const scale = Math.max(1, ...[...trees.memory, ...trees.disk].map((node) => node.to));
  memory.show(trees.memory, scale);
  disk.show(trees.disk, scale);
  disk.element.hidden = !homes.disk;
}

/**
 * @param {Path} path
 * @param {number} scale
 */
function isLong(path, scale) {
  return path.to - path.from >= LABELLED * scale;
}

/**
 * @param {TreeNode[]} nodes
 * @param {number} paths
 */
function summarise(nodes, paths) {
  const tokens = nodes.reduce((sum, node) => sum + node.to - node.from, 0);
  const checkpoints = nodes.reduce((sum, node) => sum + node.checkpoints.length, 0);
  return `${count(paths, "path")}, ${count(tokens, "token")}, ${count(checkpoints, "checkpoint")}`;
}

/**
 * @param {Placed} placed
 * @param {number} scale
 */
function drawPath({ path, row, parentRow }, scale) {
  /** @param {number} position */
  const x = (position) => `${(100 * position) / scale}%`;
  const y = (row + 0.5) * ROW_HEIGHT;
  const start = x(path.from);
  const group = svg("g", {});
  if (row > parentRow) {
    const top = (parentRow + 0.5) * ROW_HEIGHT;
    group.append(svg("line", { class: "fork", x1: start, x2: start, y1: top, y2: y }));
  }
  for (const { from, to, home } of path.nodes) {
    const title = svg("title", {}, `${HOMES[home]}: tokens ${number(from)} to ${number(to)}`);
    group.append(
      svg("line", { class: `span ${home}`, x1: x(from), x2: x(to), y1: y, y2: y }, title),
    );
  }
  for (const position of path.nodes.flatMap((node) => node.checkpoints)) {
    const title = svg("title", {}, `Checkpoint at token ${number(position)}`);
    group.append(svg("circle", { cx: x(position), cy: y, r: 3 }, title));
  }
  if (row === parentRow || isLong(path, scale)) {
    group.append(svg("text", { x: x(path.to), dx: 9, y }, number(path.to)));
  }
  return group;
}
