// The chat's controls. Sending an edited message replaces it and all that followed it.

/** @import { Chat, History, State, Turn } from "./types.js" */
import { byId, setText, showOptions } from "./dom.js";
import { Exchange } from "./exchange.js";
import { keepHistory, openChat, recallHistory, title } from "./history.js";
import { chosenModel } from "./models.js";
import { NoAnswer } from "./server.js";
import { Transcript } from "./transcript.js";

// Each drawing parses the whole reply, so one for each token would freeze the page.
const DRAW_MILLISECONDS = 60;

const system = byId("system", HTMLTextAreaElement);
const composer = byId("composer", HTMLFormElement);
const draft = byId("draft", HTMLTextAreaElement);
const others = byId("other-chats", HTMLSelectElement);
const remove = byId("remove", HTMLButtonElement);
const restart = byId("restart", HTMLButtonElement);
const cancel = byId("cancel", HTMLButtonElement);
const stop = byId("stop", HTMLButtonElement);
const send = byId("send", HTMLButtonElement);
const transcript = new Transcript(startEdit);

/** @type {History} */
let history;
/** @type {Exchange | null} */
let running = null;
let errorIsNoAnswer = false;

/** @param {() => void} onReply called when a reply has ended */
export function startChat(onReply) {
  history = recallHistory();
  composer.addEventListener("submit", (event) => {
    event.preventDefault();
    if (!running && draft.value.trim()) void submit().then(onReply);
  });
  draft.addEventListener("keydown", (event) => {
    if (event.isComposing || event.key !== "Enter" || event.shiftKey) return;
    event.preventDefault();
    composer.requestSubmit();
  });
  draft.addEventListener("input", () => {
    (history.edit ?? history).draft = draft.value;
    save();
  });
  system.addEventListener("input", () => {
    history.open.system = system.value;
    save();
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || event.isComposing) return;
    if (running) running.stop();
    else if (history.edit) cancelEdit();
  });
  // Cancel takes the place of Stop when an edit is stopped, so it ignores a second click.
  cancel.addEventListener("click", (event) => event.detail > 1 || cancelEdit());
  stop.addEventListener("click", () => running?.stop());
  restart.addEventListener("click", () => switchTo({ system: system.value, turns: [] }));
  others.addEventListener("change", () => {
    const chat = history.others[Number.parseInt(others.value, 10)];
    if (chat) switchTo(chat);
  });
  remove.addEventListener("click", () => {
    if (!confirm("Delete this chat?")) return;
    history.open = { system: system.value, turns: [] };
    switchTo(history.open);
  });
  // Else the browser would break the connection first, which looks like the server's fault.
  addEventListener("beforeunload", () => running?.stop());
  addEventListener("pagehide", save);
  show();
  transcript.scrollToEnd();
}

/** @param {State} state */
export function showServerInChat({ active, status }) {
  if (errorIsNoAnswer) showError(null);
  if (!running) return;
  const { reply } = running;
  const request = active?.find(({ request_id }) => request_id === reply.request_id);
  transcript.following(() => transcript.replyOf(reply)?.showProgress(request, status === "loaded"));
}

function show() {
  const { open, edit } = history;
  transcript.show({ ...open, ...running?.after }, edit ? open.turns[edit.turn] : undefined);
  // Assigning even the same text would move the caret.
  if (draft.value !== (edit ?? history).draft) draft.value = (edit ?? history).draft;
  if (system.value !== open.system) system.value = open.system;

  const titles = history.others.map((chat, at) => /** @type {const} */ ([`${at}`, title(chat)]));
  showOptions(others, new Map([["", "Other chats"], ...titles]), "");
  others.hidden = titles.length === 0;
  remove.hidden = open.turns.length === 0;
  // Send stays in its place, or the second half of a double click would land on Stop.
  for (const control of [send, restart, remove, others]) control.disabled = !!running;
  stop.hidden = !running;
  cancel.hidden = !edit;
  const hint = edit ? "This replaces what follows." : "Shift+Enter adds a line.";
  setText("hint", running ? "Escape stops it." : hint);
  save();
}

// A reload hangs up, so a running reply is kept as if it had been stopped.
function save() {
  const kept = keepHistory(running ? settled(running) : history);
  byId("chat-full", HTMLElement).hidden = kept;
}

/**
 * A message that got no reply goes back into the box, and the conversation is as it was.
 * @param {Exchange} exchange
 * @returns {History}
 */
function settled({ isAnswered, after, reply, text, editing }) {
  if (isAnswered) {
    /** @type {Turn} */
    const last = reply.ending ? reply : { ...reply, ending: "stopped" };
    const open = { ...history.open, ...after, turns: after.turns.with(-1, last) };
    return { ...history, open };
  }
  if (editing !== null) return { ...history, edit: { turn: editing, draft: text } };
  return { ...history, draft: history.draft ? `${text}\n${history.draft}` : text };
}

/** @param {Error | null} error */
function showError(error) {
  errorIsNoAnswer = error instanceof NoAnswer;
  setText("chat-error", error?.message ?? "");
  setText("chat-notice", "");
}

/** @param {Turn} turn */
function startEdit(turn) {
  history.edit = { turn: history.open.turns.indexOf(turn), draft: turn.content };
  show();
  draft.focus();
}

function cancelEdit() {
  history.edit = null;
  show();
  draft.focus();
}

/** @param {Chat} chat */
function switchTo(chat) {
  openChat(history, chat);
  showError(null);
  cancelEdit();
  transcript.scrollToEnd();
}

async function submit() {
  const exchange = new Exchange(history.open, draft.value, history.edit?.turn ?? null);
  running = exchange;
  if (!history.edit) history.draft = "";
  showError(null);
  cancelEdit();
  transcript.scrollToEnd();

  const draw = () => transcript.replyOf(exchange.reply)?.update();
  let timer = 0;
  const error = await exchange.run(chosenModel(), () => {
    timer ||= setTimeout(() => {
      timer = 0;
      transcript.following(draw);
    }, DRAW_MILLISECONDS);
  });
  clearTimeout(timer);

  history = settled(exchange);
  running = null;
  if (document.activeElement === stop) draft.focus();
  transcript.following(() => {
    draw();
    showError(error);
    if (!error && !exchange.isAnswered) {
      setText("chat-notice", "Stopped before the reply began. Your message is back in the box.");
    }
    show();
  });
}
