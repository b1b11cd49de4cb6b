// The API key, or the owner's token in its place. All that the tab keeps belongs to one key.

import { forgetAll, keep, recall } from "./storage.js";

let key = `${recall("key") ?? ""}`;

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

/**
 * Changes nothing that is kept, so that a mistyped key costs no chat.
 * @param {string} text
 */
export function tryKey(text) {
  // A header's characters stand for bytes, and the server compares UTF-8.
  key = String.fromCharCode(...new TextEncoder().encode(text.trim()));
}

/** Call it once the server has accepted the key, and before anything else is recalled. */
export function keepKey() {
  const earlier = recall("key");
  if (earlier && earlier !== key) forgetAll();
  keep("key", key);
}
