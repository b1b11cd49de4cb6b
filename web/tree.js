// Draws the cache's trees, one for memory and one for the disk. Each conversation is a horizontal
// line of tokens, coloured by tier, with a ring at each checkpoint. Horizontal lengths are
// percentages, so resizing the window needs no redrawing.

/** @import { CacheState, TreeNode } from "./types.js" */
/** @import { Path, Placed } from "./layout.js" */
import { byId, html, svg } from "./dom.js";
import { count, number, TIERS } from "./format.js";
import { toPaths, toRows } from "./layout.js";

const ROW_HEIGHT = 18;
// As shares of the width: the shortest path that gets a label, and the room that a label takes.
const SHORTEST_LABELLED = 0.02;
const LABEL_ROOM = 0.32;

/** @type {string | null} */
let highlightedRequest = null;
/** @type {CacheState | null} */
let shown = null;

/** One tree with its caption. It is redrawn only when its content changes. */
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
    const hasHighlight = nodes.some((node) =>
      node.requests.some((id) => id === highlightedRequest),
    );
    const wanted = JSON.stringify([nodes, scale, hasHighlight && highlightedRequest]);
    if (wanted === this.#drawn) return;
    this.#drawn = wanted;

    /** @param {Path} path */
    const margin = (path) => scale * (isLong(path, scale) ? LABEL_ROOM : SHORTEST_LABELLED);
    const { placed, rows } = toRows(toPaths(nodes), margin);
    const summary = nodes.length > 0 ? summarise(nodes, placed.length) : "nothing yet";
    this.#summary.textContent = summary;
    const drawing = svg("svg", { height: rows * ROW_HEIGHT, role: "img", "aria-label": summary });
    drawing.classList.toggle("has-mark", hasHighlight);
    // Forks first, so that they lie beneath the paths that they leave.
    for (const one of placed.toReversed()) drawing.append(drawPath(one, scale));
    this.#paths.replaceChildren(drawing);
  }
}

const memory = new Figure("memory-tree", "In memory");
const disk = new Figure("disk-tree", "On disk");

/** @param {(id: string) => void} onPick gets the request of a path that was clicked */
export function startTrees(onPick) {
  memory.element.addEventListener("click", ({ target }) => {
    const id = target instanceof SVGElement && target.dataset.request;
    if (id) onPick(id);
  });
}

/** @param {string | null} id the request whose path to highlight, or null for none */
export function highlightPath(id) {
  highlightedRequest = id;
  if (shown) showTrees(shown);
}

/** @param {CacheState} state */
export function showTrees(state) {
  shown = state;
  const { trees, homes } = state;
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
  return path.to - path.from >= SHORTEST_LABELLED * scale;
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
  for (const { from, to, home, requests } of path.nodes) {
    const title = svg("title", {}, `${TIERS[home]}: tokens ${number(from)} to ${number(to)}`);
    if (requests.length > 0) title.append(`\n${usedBy(requests)}`);
    const line = { x1: x(from), x2: x(to), y1: y, y2: y };
    group.append(svg("line", { ...line, ...requestAttributes(requests, `span ${home}`) }, title));
  }
  for (const { checkpoints, requests } of path.nodes) {
    for (const position of checkpoints) {
      const title = svg("title", {}, `Checkpoint at token ${number(position)}`);
      const ring = { cx: x(position), cy: y, r: 3 };
      group.append(svg("circle", { ...ring, ...requestAttributes(requests, "ring") }, title));
    }
  }
  if (row === parentRow || isLong(path, scale)) {
    const own = lastRequest(path);
    const label = [number(path.to), ...own].join(" · ");
    group.append(
      svg("text", { x: x(path.to), dx: 9, y, ...requestAttributes(own, "label") }, label),
    );
  }
  return group;
}

/**
 * The request that went furthest along `path` without leaving it at a fork, as a list of one or
 * none.
 * @param {Path} path
 */
function lastRequest({ nodes, forks }) {
  const left = new Set(forks.flatMap((fork) => fork.nodes[0]?.requests ?? []));
  return nodes
    .toReversed()
    .flatMap((node) => node.requests.filter((id) => !left.has(id)))
    .slice(0, 1);
}

/**
 * @param {string[]} requests
 * @param {string} className
 * @returns {Record<string, string>} attributes that highlight an element and name its request
 */
function requestAttributes(requests, className) {
  const highlight = requests.some((id) => id === highlightedRequest) ? " marked" : "";
  return { class: className + highlight, ...(requests[0] && { "data-request": requests[0] }) };
}

/** @param {string[]} requests */
function usedBy(requests) {
  const more = requests.length > 3 ? ` and ${requests.length - 3} more` : "";
  return `Used by request ${requests.slice(0, 3).join(", ")}${more}`;
}
