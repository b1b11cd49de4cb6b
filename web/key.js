// The API key, or the owner's token in its place. It is kept until the tab closes.

import { tab } from "./storage.js";

let key = `${tab.recall("key") ?? ""}`;

// The address that the server prints to a terminal carries its token.
const address = new URL(location.href);
const token = address.searchParams.get("token");
if (token) {
  tryKey(token);
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
}

/** Empty if there is none. */
export function currentKey() {
  return key;
}

/** @param {string} text */
export function tryKey(text) {
  // A header's characters stand for bytes, and the server compares UTF-8.
  key = String.fromCharCode(...new TextEncoder().encode(text.trim()));
}

/** Call it once the server has accepted the key. */
export function keepKey() {
  tab.keep("key", key);
}
