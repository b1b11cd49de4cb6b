// The page's entry point. It polls the server's state twice a second while the page is visible, and
// passes that state to the other modules. If the server wants an API key, it asks for one.

/** @import { Model, State } from "./types.js" */
import { showActive } from "./active.js";
import { showServerInChat, startChat } from "./chat.js";
import { byId, setText } from "./dom.js";
import { showBudgets, showTotals } from "./figures.js";
import { currentKey, keepKey, tryKey } from "./key.js";
import { chooseAmong, showModels, startModels, statusOf } from "./models.js";
import { revealRequest, showRequests, startRequests } from "./requests.js";
import { fetchModels, fetchState, isRouter, KeyRefused } from "./server.js";
import { forgetAllAndReload } from "./storage.js";
import { highlightPath, showTrees, startTrees } from "./tree.js";

const POLL_MILLISECONDS = 500;
const NO_CACHE = {
  loaded: "This model only embeds or ranks texts, so it has no cache.",
  loading: "This model is loading.",
  sleeping: "This model is asleep. A message or any other request wakes it.",
  unloaded: "This model is not loaded. A message or any other request for it loads it.",
};

const main = byId("main", HTMLElement);
const keyForm = byId("key-form", HTMLFormElement);
const key = byId("key", HTMLInputElement);
const forget = byId("forget", HTMLButtonElement);
const panes = byId("panes", HTMLFormElement);

let timer = 0;
let asking = false;
/**
 * Whether the server is a router of several models, or null if that is not known yet.
 * @type {boolean | null}
 */
let router = null;

/** Refreshes the page now, and schedules the next poll. Polling stops while a key is asked for. */
async function poll() {
  clearTimeout(timer);
  if (asking || document.hidden) return;
  asking = true;
  try {
    await refresh();
  } catch (error) {
    if (error instanceof KeyRefused) return askForKey();
    router = null; // the server that comes back may be a different one
    setText("status", /** @type {Error} */ (error).message);
    document.body.classList.add("stale");
    showActive([]);
    showServerInChat(null);
  } finally {
    asking = false;
  }
  timer = setTimeout(poll, POLL_MILLISECONDS);
}

async function refresh() {
  const models = await fetchModels();
  // isRouter() is not called if the only model is asleep, since that request could wake it.
  if (models.some(({ status }) => status && status.value !== "sleeping")) {
    router ??= await isRouter();
  }
  const chosen = chooseAmong(models);
  if (!chosen) throw new Error("The server has no models");
  const others = models.filter((model) => model !== chosen && statusOf(model) === "loaded");
  const [state, ...rest] = await Promise.all([
    fetchState(chosen.id),
    ...others.map((model) => fetchState(model.id)),
  ]);
  if (main.hidden) startPage();
  document.body.classList.remove("stale");
  showModels(models, router === true);
  showActivity(models, [state, ...rest]);
  showCache(state);
  showServerInChat(state);
}

/** Shows the page and starts its modules, once the server has first answered. */
function startPage() {
  keepKey();
  keyForm.hidden = true;
  main.hidden = panes.hidden = false;
  forget.hidden = !currentKey();
  startModels(poll);
  startRequests(highlightPath);
  startTrees(revealRequest);
  startChat(poll);
}

/**
 * Shows the status line and the active requests, for all loaded models together.
 * @param {Model[]} models
 * @param {State[]} states
 */
function showActivity(models, states) {
  const running = states.reduce((sum, state) => sum + (state.running ?? 0), 0);
  const waiting = states.reduce((sum, state) => sum + (state.waiting ?? 0), 0);
  const parts = [
    running > 0 && `${running} running`,
    waiting > 0 && `${waiting} waiting`,
    models.some((model) => statusOf(model) === "loading") && "Loading a model",
  ];
  setText("status", parts.filter(Boolean).join(", ") || "Idle");
  showActive(
    states.flatMap(({ active = [], model }) =>
      active.map((request) => ({ ...request, model: models.length > 1 ? model : undefined })),
    ),
  );
}

/** @param {State} state */
function showCache(state) {
  const hasCache = "trees" in state;
  setText("no-cache", hasCache ? "" : NO_CACHE[state.status]);
  for (const id of ["tree-card", "budgets-card"]) byId(id, HTMLElement).hidden = !hasCache;
  showTotals(state);
  showRequests(state.model, state.requests);
  if (!hasCache) return;
  showBudgets(state);
  showTrees(state);
}

function askForKey() {
  // A page that is already open is reloaded, so that nothing fetched with the old key stays on it.
  if (!main.hidden) return location.reload();
  setText("status", "Locked");
  setText("key-error", currentKey() ? "The server does not accept that key." : "");
  forget.hidden = !currentKey();
  keyForm.hidden = false;
  key.focus();
}

keyForm.addEventListener("submit", (event) => {
  event.preventDefault();
  if (asking) return; // the pending answer would be mistaken for the new key's
  tryKey(key.value);
  keyForm.reset();
  void poll();
});
key.addEventListener("input", () => setText("key-error", ""));
forget.addEventListener("click", () => {
  if (confirm("Forget the key, and delete the chats that this browser keeps?"))
    forgetAllAndReload();
});
document.addEventListener("visibilitychange", poll);
void poll();
