// Helpers that build and update elements. Strings only ever become text nodes, so the text of a
// prompt can never be interpreted as HTML.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function html(tag, className = "", ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  element.append(...children);
  return element;
}

/**
 * Returns the element with this id, and throws if it is missing or of another class.
 * @template {HTMLElement} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 */
export function byId(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof kind)) throw new Error(`the page has no ${kind.name} #${id}`);
  return element;
}

/**
 * Sets an element's text only if it differs, so that a selection survives a poll and a screen
 * reader does not announce the text again.
 * @param {string | HTMLElement} target an element or its id
 * @param {string} text
 */
export function setText(target, text) {
  const element = typeof target === "string" ? byId(target, HTMLElement) : target;
  if (element.textContent !== text) element.textContent = text;
}

/**
 * @param {string} className
 * @param {string} label
 * @param {() => void} onClick
 */
export function button(className, label, onClick) {
  const element = html("button", className, label);
  element.addEventListener("click", onClick);
  return element;
}

/**
 * Replaces a list's options only if they differ, so that a poll does not close an open list.
 * @param {HTMLSelectElement} select
 * @param {Map<string, string>} labels by value
 * @param {string} selected
 */
export function showOptions(select, labels, selected) {
  const shown = [...select.options].map((option) => [option.value, option.textContent]);
  if (JSON.stringify(shown) !== JSON.stringify([...labels])) {
    select.replaceChildren(...[...labels].map(([value, label]) => new Option(label, value)));
  }
  if (select.value !== selected) select.value = selected;
}

/**
 * A horizontal bar of coloured parts, each as wide as its share of `whole`.
 * @param {Record<string, number>} parts their sizes, by class name
 * @param {number} whole
 */
export function bar(parts, whole) {
  const element = html("span", "bar");
  for (const [name, size] of Object.entries(parts)) {
    if (size <= 0) continue;
    element.appendChild(html("span", name)).style.width = `${(100 * size) / whole}%`;
  }
  return element;
}
