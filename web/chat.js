// A small chat. Sending an edited message replaces it and all that followed it.

/** @import { Message } from "./types.js" */
import { byId, html, setText } from "./dom.js";
import { Reply } from "./reply.js";
import { streamChat } from "./server.js";

/** @typedef {{message: Message, element: HTMLElement}} Turn */

const list = byId("messages", HTMLOListElement);
const system = byId("system", HTMLTextAreaElement);
const composer = byId("composer", HTMLFormElement);
const draft = byId("draft", HTMLTextAreaElement);
const restart = byId("restart", HTMLButtonElement);
const cancel = byId("cancel", HTMLButtonElement);
const stop = byId("stop", HTMLButtonElement);
const send = byId("send", HTMLButtonElement);

/** @type {Turn[]} */
let turns = [];
/** @type {Turn | null} */
let editing = null;
let draftBeforeEdit = "";
/** @type {AbortController | null} */
let running = null;
let frameIsDue = false;

/** @param {() => void} onReply called when a reply has ended */
export function startChat(onReply) {
  composer.addEventListener("submit", (event) => {
    event.preventDefault();
    if (!running) void submit().then(onReply);
  });
  draft.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    if (event.key === "Escape") {
      running?.abort();
      edit(null);
    }
    if (event.key !== "Enter" || event.shiftKey) return;
    event.preventDefault();
    composer.requestSubmit();
  });
  cancel.addEventListener("click", () => edit(null));
  stop.addEventListener("click", () => {
    running?.abort();
    draft.focus();
  });
  restart.addEventListener("click", () => {
    edit(null);
    setTurns([]);
    setText("chat-error", "");
  });
  showControls();
}

function showControls() {
  for (const button of [restart, ...list.querySelectorAll("button")]) button.disabled = !!running;
  stop.hidden = !running;
  send.hidden = !!running;
  cancel.hidden = !editing;
  list.ariaBusy = `${!!running}`;
  setText("hint", editing ? "This replaces what follows." : "Shift+Enter adds a line.");
}

/** @param {Turn[]} next */
function setTurns(next) {
  turns = next;
  list.replaceChildren(...turns.map((turn) => turn.element));
}

/** @param {Turn | null} turn */
function edit(turn) {
  if (!editing) draftBeforeEdit = draft.value;
  editing?.element.classList.remove("editing");
  editing = turn;
  editing?.element.classList.add("editing");
  draft.value = turn?.message.content ?? draftBeforeEdit;
  draft.focus();
  showControls();
}

/** @param {string} content */
function userTurn(content) {
  const button = html("button", "plain", "Edit");
  /** @type {Turn} */
  const turn = {
    message: { role: "user", content },
    element: html("li", "user", html("p", "text", content), button),
  };
  button.addEventListener("click", () => edit(turn));
  return turn;
}

// Keeps the end in view, unless the user has scrolled away. Measuring lays the page out, and doing
// that for every token of a fast model would freeze it.
function followGrowth() {
  if (frameIsDue) return;
  frameIsDue = true;
  const atEnd = list.scrollHeight - list.scrollTop - list.clientHeight < 24;
  requestAnimationFrame(() => {
    frameIsDue = false;
    if (atEnd) list.scrollTop = list.scrollHeight;
  });
}

// A message that gets no reply goes back into the box, and the conversation is as it was.
async function submit() {
  const before = { turns, editing, text: draft.value };
  if (!editing) draft.value = "";
  edit(null);
  const kept = before.editing ? turns.slice(0, turns.indexOf(before.editing)) : turns;
  setTurns([...kept, userTurn(before.text)]);

  const reply = new Reply();
  list.append(reply.element);
  list.scrollTop = list.scrollHeight;
  if ((await receive(reply)) || !reply.isEmpty) {
    turns.push({ message: reply.message, element: reply.element });
    return;
  }
  setTurns(before.turns);
  edit(before.editing);
  draft.value = editing || !draft.value ? before.text : `${before.text}\n${draft.value}`;
}

/**
 * @param {Reply} reply
 * @returns {Promise<boolean>} whether it came to its end
 */
async function receive(reply) {
  const messages = turns.map((turn) => turn.message);
  if (system.value.trim()) messages.unshift({ role: "system", content: system.value });
  running = new AbortController();
  setText("chat-error", "");
  showControls();
  try {
    for await (const chunk of streamChat(messages, running.signal)) {
      followGrowth();
      reply.add(chunk);
    }
    return true;
  } catch (error) {
    if (!running.signal.aborted) setText("chat-error", /** @type {Error} */ (error).message);
    return false;
  } finally {
    running = null;
    if (document.activeElement === stop) draft.focus();
    showControls();
  }
}
