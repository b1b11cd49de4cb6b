// Shows the server's models and their states, and tracks the chosen model. The cache's cards and
// the chat are all about the chosen model.

/** @import { Model } from "./types.js" */
import { button, byId, html, setText, showOptions } from "./dom.js";
import { Notice } from "./notice.js";
import { changeModel } from "./server.js";
import { tab } from "./storage.js";

const choice = byId("model-choice", HTMLSelectElement);
const card = byId("models-card", HTMLElement);
const list = byId("models", HTMLUListElement);
const notice = new Notice("models-error");

let chosen = `${tab.recall("model") ?? ""}`;
/** @type {string[]} */
let listed = [];
let onChange = () => {};
/** @type {Map<string, Row>} */
let rows = new Map();

/** @param {() => void} changed called when the user has chosen, loaded or unloaded a model */
export function startModels(changed) {
  onChange = changed;
  choice.addEventListener("change", () => choose(choice.value));
}

export function chosenModel() {
  return chosen;
}

/** @param {string | undefined} id the model to choose; ignored unless the server has it */
export function choose(id) {
  if (id === undefined || !listed.includes(id)) return;
  chosen = id;
  tab.keep("model", id);
  notice.clear();
  onChange();
}

/** @param {Model} model */
export function statusOf({ status }) {
  return status?.value ?? "loaded";
}

/**
 * Takes the server's current list, and chooses a model from it: the one chosen before if it is
 * still there, or else one that is in use, or else the first.
 * @param {Model[]} models
 */
export function chooseAmong(models) {
  const model =
    models.find(({ id }) => id === chosen) ??
    models.find((one) => statusOf(one) !== "unloaded") ??
    models[0];
  chosen = model?.id ?? "";
  listed = models.map(({ id }) => id);
  return model;
}

/**
 * @param {Model[]} models
 * @param {boolean} isRouter
 */
export function showModels(models, isRouter) {
  const current = models.find(({ id }) => id === chosen);
  setText("model", models.length > 1 ? "" : chosen);
  if (current) showStatus(byId("model-status", HTMLElement), current);
  showOptions(choice, new Map(models.map(({ id }) => [id, id])), chosen);
  choice.hidden = models.length < 2;
  card.hidden = !isRouter;

  if (`${[...rows.keys()]}` !== `${listed}`) {
    rows = new Map(models.map(({ id }) => [id, new Row(id)]));
    list.replaceChildren(...[...rows.values()].map((row) => row.element));
  }
  for (const model of models) rows.get(model.id)?.show(model);
  notice.clearIfRecovered(true);
}

/**
 * @param {HTMLElement} element
 * @param {Model} model
 */
function showStatus(element, model) {
  const failed = model.status?.failed && statusOf(model) === "unloaded";
  const word = failed ? "failed" : statusOf(model);
  const code = failed && model.status?.exit_code;
  element.className = `model-status ${word}`;
  setText(element, code ? `${word}, exit code ${code}` : word);
}

/** One model in a router's list, with a button that loads or unloads it. */
class Row {
  /** @type {"load" | "unload"} */
  #action = "load";
  #status = html("span");
  #name;
  #change;

  /** @param {string} id */
  constructor(id) {
    this.#name = button("name", id, () => choose(id));
    this.#change = button("change", "", async () => {
      notice.clear();
      await changeModel(this.#action, id).catch((error) => notice.show(error));
      onChange();
    });
    this.element = html("li", "", this.#name, this.#status, this.#change);
  }

  /** @param {Model} model */
  show(model) {
    const action = statusOf(model) === "unloaded" ? "load" : "unload";
    if (action !== this.#action) notice.clear();
    this.#action = action;
    this.#name.ariaCurrent = `${model.id === chosen}`;
    showStatus(this.#status, model);
    setText(this.#change, this.#action === "load" ? "Load" : "Unload");
  }
}
