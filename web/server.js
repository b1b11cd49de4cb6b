// Calls to the server. URLs are relative, since a proxy may put a prefix before them.

/** @import { Chunk, Message, State } from "./types.js" */

const KEY_ITEM = "reprise-api-key";
const salt = new URLSearchParams(location.search).get("cache_salt");

// The address in the server's log carries its token, which then serves as the key.
const address = new URL(location.href);
const token = address.searchParams.get("token");
if (token) {
  setKey(token);
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
}

export class KeyRefused extends Error {}

export function hasKey() {
  return Boolean(sessionStorage.getItem(KEY_ITEM));
}

/** @param {string} key */
export function setKey(key) {
  // A header's characters stand for bytes, and the server compares UTF-8.
  sessionStorage.setItem(KEY_ITEM, String.fromCharCode(...new TextEncoder().encode(key.trim())));
}

/**
 * Throws the server's own message unless the call succeeds.
 * @param {string} path
 * @param {RequestInit} options
 */
async function call(path, options) {
  const headers = new Headers(options.headers);
  if (hasKey()) headers.set("Authorization", `Bearer ${sessionStorage.getItem(KEY_ITEM)}`);
  const response = await fetch(path, { ...options, headers }).catch(() => {
    throw new Error("The server does not answer");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  const message = body?.error?.message ?? `The server answered with status ${response.status}`;
  throw response.status === 401 ? new KeyRefused(message) : new Error(message);
}

/** @returns {Promise<State>} */
export async function fetchState() {
  const query = salt ? `?${new URLSearchParams({ cache_salt: salt })}` : "";
  return (await call(`cache/state${query}`, { signal: AbortSignal.timeout(120_000) })).json();
}

/**
 * The chunks of a reply as they arrive. Throws if the stream ends early.
 * @param {Message[]} messages
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Chunk>}
 */
export async function* streamChat(messages, signal) {
  const response = await call("v1/chat/completions", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ messages, stream: true, cache_salt: salt ?? undefined }),
    signal,
  });
  for await (const line of lines(response)) {
    if (line === "data: [DONE]") return;
    if (!line.startsWith("data: ")) continue;
    /** @type {Chunk} */
    const chunk = JSON.parse(line.slice("data: ".length));
    if (chunk.error) throw new Error(chunk.error.message);
    yield chunk;
  }
  throw new Error("The reply broke off");
}

/** @param {Response} response */
async function* lines(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  while (reader) {
    const { done, value } = await reader.read();
    if (done) return;
    const parts = (rest + value).split("\n");
    rest = parts.pop() ?? "";
    yield* parts;
  }
}
