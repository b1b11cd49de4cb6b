// Holds the API key that the page sends, or the owner's token in its place. It is kept until the
// tab closes.

import { tab } from "./storage.js";

let key = `${tab.recall("key") ?? ""}`;

// The address that the server prints to a terminal includes its token. The token is taken from
// there, and removed from the address bar.
const address = new URL(location.href);
const token = address.searchParams.get("token");
if (token) {
  tryKey(token);
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
}

/** The key to send, or "" if there is none. */
export function currentKey() {
  return key;
}

/**
 * Uses `text` as the key from now on, without storing it yet.
 * @param {string} text
 */
export function tryKey(text) {
  // A header's characters each stand for one byte, and the server compares the key as UTF-8.
  key = String.fromCharCode(...new TextEncoder().encode(text.trim()));
}

/** Stores the key for reloads of this tab. Call it once the server has accepted the key. */
export function keepKey() {
  tab.keep("key", key);
}
