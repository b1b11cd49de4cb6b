// Renders a reply's Markdown. The library "marked" only parses it, and the elements are built here
// from a fixed set. So HTML in a reply stays text, and nothing in a reply can load or run.

/** @import { Cell, Token } from "./marked.js" */
import { html } from "./dom.js";
import { lexer } from "./marked.js";

const LINK = /^(https?:\/\/|mailto:)/i;
const ENTITY = /&#?\w+;/g;
// The page's own headings take the first two levels.
const HEADINGS = /** @type {const} */ (["h3", "h4", "h5"]);

/**
 * Builds the node for each type of token.
 * @type {Record<string, (token: Token) => Node | string>}
 */
const BUILDERS = {
  blockquote: (token) => html("blockquote", "", ...children(token)),
  br: () => html("br"),
  checkbox: ({ checked }) => (checked ? "☑ " : "☐ "),
  code: ({ text = "" }) => html("pre", "", html("code", "", text)),
  codespan: ({ text = "" }) => html("code", "", text),
  def: () => "",
  del: (token) => html("s", "", ...children(token)),
  em: (token) => html("em", "", ...children(token)),
  escape: ({ text = "" }) => text,
  heading: (token) => html(HEADINGS[(token.depth ?? 1) - 1] ?? "h6", "", ...children(token)),
  hr: () => html("hr"),
  html: ({ raw }) => html("span", "text", raw),
  image: (token) => link(token, [`Image: ${token.text || token.href}`]),
  link: (token) => link(token, token.autolink ? [token.text ?? ""] : children(token)),
  list,
  list_item: (token) => html("li", "", ...children(token)),
  paragraph: (token) => html("p", "", ...children(token)),
  space: () => "",
  strong: (token) => html("strong", "", ...children(token)),
  table,
  text: (token) => (token.tokens ? html("span", "", ...children(token)) : decode(token.raw)),
};

/**
 * Shows a Markdown text that may grow. Blocks that have not changed keep their elements, so a
 * selection in them survives.
 */
export class Markdown {
  element = html("div", "markdown");
  /** @type {string[]} */
  #sources = []; // the source text of each of the element's child nodes

  /** @param {string} text */
  show(text) {
    try {
      this.#showBlocks(text);
    } catch {
      // Thousands of nested quotes overflow the stack. The text is then shown as it is.
      this.#sources = [];
      this.element.replaceChildren(html("p", "text", text));
    }
  }

  /** @param {string} text */
  #showBlocks(text) {
    const blocks = lexer(text, { gfm: true, breaks: true });
    const links = JSON.stringify(blocks.links); // a later link definition changes earlier blocks
    const sources = blocks.map(({ raw }) => raw + links);
    let same = 0;
    while (same < sources.length && sources[same] === this.#sources[same]) same++;
    for (const node of [...this.element.childNodes].slice(same)) node.remove();
    this.element.append(...blocks.slice(same).map(build));
    this.#sources = sources;
  }
}

/** @param {Token} token */
function build(token) {
  return BUILDERS[token.type]?.(token) ?? token.raw;
}

/** @param {{tokens?: Token[]}} parent */
function children({ tokens = [] }) {
  return tokens.map(build);
}

/**
 * Decodes HTML entities. The browser's parser is given one entity at a time, so it never sees a
 * tag.
 * @param {string} text
 */
function decode(text) {
  return text.replace(
    ENTITY,
    (entity) => new DOMParser().parseFromString(`<p>${entity}`, "text/html").body.textContent,
  );
}

/**
 * Builds a link if its address is http, https or mailto. Any other is shown as its source text.
 * @param {Token} token
 * @param {(Node | string)[]} label
 */
function link({ href: rawHref = "", autolink, raw }, label) {
  const href = autolink ? rawHref : decode(rawHref);
  if (!LINK.test(href)) return raw;
  const attributes = { href, title: href, target: "_blank", rel: "noopener noreferrer" };
  return Object.assign(html("a", "", ...label), attributes);
}

/** @param {Token} token */
function list({ ordered, start, items = [] }) {
  if (!ordered) return html("ul", "", ...items.map(build));
  return Object.assign(html("ol", "", ...items.map(build)), { start: Number(start) });
}

/** @param {Token} token */
function table({ header = [], rows = [] }) {
  /** @type {(tag: "th" | "td", cells: Cell[]) => HTMLElement} */
  const row = (tag, cells) =>
    html("tr", "", ...cells.map((cell) => html(tag, cell.align ?? "", ...children(cell))));
  return html("table", "", row("th", header), ...rows.map((cells) => row("td", cells)));
}
