// The chat's controls: the message box, the buttons and the list of other chats. Sending an edited
// message replaces that message and all that followed it. "Draft" here is the unsent text in the
// box.

/** @import { Chat, History, State, Turn } from "./types.js" */
import { byId, setText, showOptions } from "./dom.js";
import { Exchange } from "./exchange.js";
import {
  forgetChat,
  keepHistory,
  newChat,
  newId,
  openChat,
  recallHistory,
  replaceOther,
  title,
  watchOtherTabs,
} from "./history.js";
import { choose, chosenModel } from "./models.js";
import { Notice } from "./notice.js";
import { Transcript } from "./transcript.js";

// The least time between two renders of a streaming reply. Each render parses the whole reply as
// Markdown, so one for each token would freeze the page.
const RENDER_MILLISECONDS = 60;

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
const failure = new Notice("chat-error");

/** @type {History} */
let history;
/**
 * The exchange whose reply is streaming, if any.
 * @type {Exchange | null}
 */
let running = null;
let shownModel = "";

/**
 * Restores the stored chats and attaches the listeners. Call it once.
 * @param {() => void} onReply called when a reply has ended
 */
export function startChat(onReply) {
  history = recallHistory();
  watchOtherTabs(followOtherTab);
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
    clearNotices();
    save();
  });
  system.addEventListener("input", () => {
    history.open.system = system.value;
    clearNotices();
    save();
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || event.isComposing) return;
    if (running) running.stop();
    else if (history.edit && !editedText()) cancelEdit();
  });
  // When an edited message is stopped, Cancel appears where Stop was. So Cancel ignores the second
  // click of a double click.
  cancel.addEventListener("click", (event) => event.detail > 1 || cancelEdit());
  stop.addEventListener("click", () => running?.stop());
  restart.addEventListener("click", () => switchTo(newChat(system.value)));
  others.addEventListener("change", () => {
    const chat = history.others.find(({ id }) => id === others.value);
    if (chat) switchTo(chat);
  });
  remove.addEventListener("click", () => {
    if (!confirm("Delete this chat?")) return;
    leaveEdit();
    forgetChat(history.open);
    history.open = newChat(system.value);
    switchTo(history.open);
  });
  // Without this the browser would break the connection first, which looks like the server's fault.
  addEventListener("beforeunload", () => running?.stop());
  addEventListener("pagehide", save);
  choose(latestReplyModel());
  show();
  transcript.scrollToEnd();
}

/**
 * Updates the chat after each poll of the server: its error notice and a running reply's progress.
 * @param {State | null} state null while the server does not answer
 */
export function showServerInChat(state) {
  failure.clearIfRecovered(
    state !== null,
    state?.status === "loaded" || state?.status === "sleeping",
  );
  if (!state) return;
  followChosenModel();
  if (!running) return;
  const { active, status } = state;
  const { reply } = running;
  const request = active?.find(({ request_id }) => request_id === reply.request_id);
  transcript.keepingEndInView(() =>
    transcript.replyOf(reply)?.showProgress(request, status === "loaded"),
  );
}

/**
 * Brings the transcript and all controls in line with `history` and `running`, and saves the chats.
 */
function show() {
  const { open, edit } = history;
  transcript.show({ ...open, ...running?.after }, edit ? open.turns[edit.turn] : undefined);
  // Assigning even the same text would move the caret.
  if (draft.value !== (edit ?? history).draft) draft.value = (edit ?? history).draft;
  if (system.value !== open.system) system.value = open.system;

  const titles = history.others.map((chat) => /** @type {const} */ ([chat.id, title(chat)]));
  showOptions(others, new Map([["", "Other chats"], ...titles]), "");
  others.hidden = titles.length === 0;
  remove.hidden = open.turns.length === 0;
  // Send is disabled and not hidden, or the second click of a double click would land on Stop.
  for (const control of [send, restart, remove, others]) control.disabled = !!running;
  stop.hidden = !running;
  cancel.hidden = !edit;
  setText("hint", hint());
  save();
}

function hint() {
  if (running) return "Escape stops it.";
  if (history.edit) return "This replaces what follows.";
  const changesModel = (latestReplyModel() ?? chosenModel()) !== chosenModel();
  return changesModel ? `The next reply is from ${chosenModel()}.` : "Shift+Enter adds a line.";
}

/** The model that generated the open chat's latest reply. */
function latestReplyModel() {
  return history.open.turns.at(-1)?.model;
}

/** Clears the notices when another model is chosen, since they were about the previous one. */
function followChosenModel() {
  if (shownModel !== chosenModel()) clearNotices();
  shownModel = chosenModel();
  setText("hint", hint());
}

/** Stores the chats. A reload would end a running reply, so that reply is stored as stopped. */
function save() {
  const kept = keepHistory(running ? historyAfter(running) : history);
  byId("chat-full", HTMLElement).hidden = kept;
}

/**
 * Returns the history as it is if `exchange` ends now. If no reply has come, the message goes back
 * into the box and the conversation stays as it was.
 * @param {Exchange} exchange
 * @returns {History}
 */
function historyAfter({ isAnswered, after, reply, text, editing }) {
  if (isAnswered) {
    /** @type {Turn} */
    const last = reply.ending ? reply : { ...reply, ending: "stopped" };
    const open = { ...history.open, ...after, turns: after.turns.with(-1, last) };
    return { ...history, open };
  }
  if (editing !== null) return { ...history, edit: { turn: editing, draft: text } };
  return { ...history, draft: prependedToDraft(text) };
}

/** @param {string} text */
function prependedToDraft(text) {
  return [text, history.draft].filter(Boolean).join("\n");
}

function clearNotices() {
  failure.clear();
  setText("chat-notice", "");
}

/**
 * The new text of the message that is being edited, or "" if it is unchanged or there is no edit.
 */
function editedText() {
  const { open, edit } = history;
  return edit && edit.draft !== open.turns[edit.turn]?.content ? edit.draft : "";
}

/** @param {Turn} turn */
function startEdit(turn) {
  const at = history.open.turns.indexOf(turn);
  if (history.edit?.turn !== at) leaveEdit();
  history.edit ??= { turn: at, draft: turn.content };
  clearNotices();
  show();
  draft.focus();
}

/** Ends an edit, and keeps its changed text in the box. Only Cancel discards what was typed. */
function leaveEdit() {
  history.draft = prependedToDraft(editedText());
  history.edit = null;
}

function cancelEdit() {
  history.edit = null;
  clearNotices();
  show();
  draft.focus();
}

/** @param {Chat} chat */
function switchTo(chat) {
  leaveEdit();
  openChat(history, chat);
  choose(latestReplyModel());
  clearNotices();
  show();
  draft.focus();
  transcript.scrollToEnd();
}

/**
 * Applies a change that another tab made to the chat `id`, where null means that it was deleted. If
 * a reply to that chat is running here, this tab's copy gets a new id, so that both versions
 * survive.
 * @param {string} id
 * @param {Chat | null} chat
 */
function followOtherTab(id, chat) {
  if (running && id === history.open.id) history.open.id = newId();
  if (id === history.open.id) {
    leaveEdit();
    history.open = chat ?? newChat(system.value);
  } else {
    replaceOther(history, id, chat);
  }
  transcript.keepingEndInView(show);
}

/** Sends the text in the box, streams the reply into the transcript, and stores the result. */
async function submit() {
  followChosenModel();
  const editing = history.edit?.turn ?? null;
  const exchange = new Exchange(history.open, draft.value, editing, chosenModel());
  running = exchange;
  if (!history.edit) history.draft = "";
  cancelEdit();
  transcript.scrollToEnd();

  const render = () => transcript.replyOf(exchange.reply)?.update();
  let timer = 0;
  const error = await exchange.run(() => {
    timer ||= setTimeout(() => {
      timer = 0;
      transcript.keepingEndInView(render);
    }, RENDER_MILLISECONDS);
  });
  clearTimeout(timer);

  history = historyAfter(exchange);
  running = null;
  if (document.activeElement === stop) draft.focus();
  transcript.keepingEndInView(() => {
    render();
    if (error) failure.show(error);
    else if (!exchange.isAnswered) {
      setText("chat-notice", "Stopped before the reply began. Your message is back in the box.");
    }
    show();
  });
}
