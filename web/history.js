// Stores the chats in the browser. All tabs share the chats, and each tab has its own state: which
// chat is open, and the unsent text. Each chat has its own key and is written only by a tab that
// changed it, so one tab never undoes another's changes.

/** @import { Chat, History } from "./types.js" */
import { salt } from "./server.js";
import { browser, tab } from "./storage.js";

/** @typedef {Pick<Chat, "id" | "system"> & Pick<History, "draft" | "edit">} TabState */

// The keys include the cache salt, so pages with different salts have separate chats.
const CHAT_KEY_PREFIX = `chat ${JSON.stringify(salt)} `;
const TAB_STATE_KEY = `place ${JSON.stringify(salt)}`;
const TITLE_LENGTH = 48;

/** @type {Map<string, string>} */
const stored = new Map(); // each chat's JSON as this tab last read or wrote it, by id

export function newId() {
  return crypto.getRandomValues(new Uint32Array(2)).join("-");
}

/**
 * @param {string} system
 * @returns {Chat}
 */
export function newChat(system) {
  return { id: newId(), time: 0, system, turns: [] };
}

/**
 * Loads the chats and this tab's state. A new tab opens the latest chat.
 * @returns {History}
 */
export function recallHistory() {
  const names = browser.names().filter((name) => name.startsWith(CHAT_KEY_PREFIX));
  const chats = latestFirst(names.flatMap((name) => recallChat(name) ?? []));
  const place = /** @type {TabState | null} */ (tab.recall(TAB_STATE_KEY));
  const kept = place ? chats.find(({ id }) => id === place.id) : chats[0];
  const open = kept ?? newChat(place?.system ?? "");
  const others = chats.filter((chat) => chat !== open);
  return { open, others, draft: place?.draft ?? "", edit: place?.edit ?? null };
}

/**
 * Stores the chats that have changed, and this tab's state.
 * @param {History} history
 * @returns {boolean} false if the browser has no room for all of it
 */
export function keepHistory({ open, others, draft, edit }) {
  const chatsFit = [open, ...others].map(keepChat).every(Boolean);
  return tab.keep(TAB_STATE_KEY, { id: open.id, system: open.system, draft, edit }) && chatsFit;
}

/** @param {Chat} chat */
export function forgetChat({ id }) {
  stored.delete(id);
  browser.forget(CHAT_KEY_PREFIX + id);
}

/** @param {(id: string, chat: Chat | null) => void} onChange gets null for a deleted chat */
export function watchOtherTabs(onChange) {
  browser.watch((name) => {
    if (name.startsWith(CHAT_KEY_PREFIX))
      onChange(name.slice(CHAT_KEY_PREFIX.length), recallChat(name));
  });
}

/**
 * Opens `chat`. The chat that was open joins the others, unless it has no messages.
 * @param {History} history
 * @param {Chat} chat one of the others, or a new one
 */
export function openChat(history, chat) {
  const { open, others } = history;
  history.others = latestFirst([open, ...others].filter((one) => one !== chat && one.turns.length));
  history.open = chat;
}

/**
 * Replaces or adds one of the other chats.
 * @param {History} history
 * @param {string} id of a chat that is not open
 * @param {Chat | null} chat its new version, or null to remove it
 */
export function replaceOther(history, id, chat) {
  const rest = history.others.filter((other) => other.id !== id);
  history.others = latestFirst(chat ? [chat, ...rest] : rest);
}

/**
 * The start of the chat's first message.
 * @param {Chat} chat
 */
export function title({ turns }) {
  const characters = [...(turns[0]?.content ?? "").slice(0, 4 * TITLE_LENGTH)];
  return characters.slice(0, TITLE_LENGTH).join("") + (characters.length > TITLE_LENGTH ? "…" : "");
}

/** @param {Chat[]} chats */
function latestFirst(chats) {
  return chats.toSorted((a, b) => b.time - a.time);
}

/** @param {string} name */
function recallChat(name) {
  const chat = /** @type {Chat | null} */ (browser.recall(name));
  if (chat) stored.set(chat.id, JSON.stringify(chat));
  return chat;
}

/**
 * Stores a chat unless it is empty or unchanged. Returns false if the browser has no room.
 * @param {Chat} chat
 */
function keepChat(chat) {
  const text = JSON.stringify(chat);
  if (chat.turns.length === 0 || text === stored.get(chat.id)) return true;
  const fits = browser.keep(CHAT_KEY_PREFIX + chat.id, chat);
  if (fits) stored.set(chat.id, text);
  return fits;
}
