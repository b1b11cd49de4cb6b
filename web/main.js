// Asks the server for its state once a second, while the page is visible, and shows it.

/** @import { State } from "./types.js" */
import { startChat } from "./chat.js";
import { byId, setText } from "./dom.js";
import { showBudgets, showTotals } from "./figures.js";
import { showRequests } from "./requests.js";
import { fetchState, hasKey, KeyRefused, setKey } from "./server.js";
import { showTrees } from "./tree.js";

const POLL_MILLISECONDS = 1000;

const main = byId("main", HTMLElement);
const keyForm = byId("key-form", HTMLFormElement);
const key = byId("key", HTMLInputElement);

let timer = 0;
let asking = false;

async function poll() {
  clearTimeout(timer);
  if (asking || document.hidden) return;
  asking = true;
  try {
    show(await fetchState());
  } catch (error) {
    if (error instanceof KeyRefused) return askForKey();
    setText("status", /** @type {Error} */ (error).message);
    main.classList.add("stale");
  } finally {
    asking = false;
  }
  timer = setTimeout(poll, POLL_MILLISECONDS);
}

/** @param {State} state */
function show(state) {
  const waiting = state.waiting > 0 ? `, ${state.waiting} waiting` : "";
  setText(
    "status",
    state.running + state.waiting > 0 ? `${state.running} running${waiting}` : "Idle",
  );
  setText("model", state.model);
  showTotals(state);
  showBudgets(state);
  showTrees(state);
  showRequests(state.requests);
  keyForm.hidden = true;
  main.hidden = false;
  main.classList.remove("stale");
}

function askForKey() {
  setText("status", "Locked");
  setText("key-error", hasKey() ? "The server does not accept that key." : "");
  main.hidden = true;
  keyForm.hidden = false;
  key.focus();
}

keyForm.addEventListener("submit", (event) => {
  event.preventDefault();
  setKey(key.value);
  keyForm.reset();
  void poll();
});
document.addEventListener("visibilitychange", poll);
startChat(poll);
void poll();
