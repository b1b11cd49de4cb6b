// The tab's chats and what is in the message box, as plain data that outlives a reload.

/** @import { Chat, History } from "./types.js" */
import { salt } from "./server.js";
import { keep, recall } from "./storage.js";

const NAME = `chats ${salt ?? ""}`;
const TITLE_LENGTH = 48;

/** @returns {History} */
export function recallHistory() {
  const kept = /** @type {History | null} */ (recall(NAME));
  return kept ?? { open: { system: "", turns: [] }, others: [], draft: "", edit: null };
}

/**
 * @param {History} history
 * @returns {boolean} false if the browser has no room for it
 */
export function keepHistory(history) {
  return keep(NAME, history);
}

/**
 * The chat that was open goes among the others, unless it has no messages.
 * @param {History} history
 * @param {Chat} chat one of the others, or a new one
 */
export function openChat(history, chat) {
  const left = history.open.turns.length > 0 ? [history.open] : [];
  history.others = [...left, ...history.others.filter((other) => other !== chat)];
  history.open = chat;
}

/** @param {Chat} chat */
export function title({ turns }) {
  const characters = [...(turns[0]?.content ?? "").slice(0, 4 * TITLE_LENGTH)];
  return characters.slice(0, TITLE_LENGTH).join("") + (characters.length > TITLE_LENGTH ? "…" : "");
}
