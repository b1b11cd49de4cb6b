// All the page's calls to the server. URLs are relative, since a proxy may put a prefix before
// them.

/** @import { Chunk, Message, Model, State } from "./types.js" */
import { currentKey } from "./key.js";

// How long a poll waits for the server.
const STATUS_MILLISECONDS = 10_000;

/** The `cache_salt` in the page's address, which selects whose cache the page uses and shows. */
export const salt = new URLSearchParams(location.search).get("cache_salt");

export class KeyRefused extends Error {}
export class NoAnswer extends Error {}

/**
 * Fetches `path` with the API key. Throws KeyRefused for a 401, NoAnswer if the server could not be
 * reached, and otherwise an Error with the server's own message.
 * @param {string} path
 * @param {RequestInit} options
 */
async function call(path, options) {
  const headers = new Headers(options.headers);
  if (currentKey()) headers.set("Authorization", `Bearer ${currentKey()}`);
  const response = await fetch(path, { ...options, headers }).catch(() => {
    throw new NoAnswer("The server does not answer");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  const message = body?.error?.message;
  if (response.status === 401) throw new KeyRefused(message);
  // An error without a message in the server's format came from a proxy.
  throw message ? new Error(message) : new NoAnswer(`No answer, but status ${response.status}`);
}

/** @param {string} path */
async function get(path) {
  return (await call(path, { signal: AbortSignal.timeout(STATUS_MILLISECONDS) })).json();
}

/**
 * @param {string} path
 * @param {object} body
 * @param {AbortSignal} [signal]
 */
function post(path, body, signal) {
  const headers = { "Content-Type": "application/json" };
  return call(path, { method: "POST", headers, body: JSON.stringify(body), signal });
}

/** @returns {Promise<Model[]>} */
export async function fetchModels() {
  return (await get("v1/models")).data;
}

/** Whether the server is a router, which can load and unload models. */
export async function isRouter() {
  return (await get("props")).role === "router";
}

/**
 * @param {"load" | "unload"} action
 * @param {string} model
 */
export async function changeModel(action, model) {
  await post(`models/${action}`, { model });
}

/**
 * @param {string} model
 * @returns {Promise<State>}
 */
export function fetchState(model) {
  return get(`cache/state?${new URLSearchParams({ model, ...(salt && { cache_salt: salt }) })}`);
}

/**
 * Requests a streamed reply. Iterating over its chunks throws if the stream ends early.
 * @param {string} model
 * @param {string} chatId lets the server tell a similar new chat from an edit of this one
 * @param {Message[]} messages
 * @param {AbortSignal} signal
 */
export async function streamChat(model, chatId, messages, signal) {
  // With `return_progress`, the response's headers arrive before the prompt has been prefilled.
  const fields = { stream: true, return_progress: true, cache_salt: salt ?? undefined };
  const body = { model, messages, prompt_cache_key: chatId, ...fields };
  const response = await post("v1/chat/completions", body, signal);
  return { requestId: response.headers.get("X-Request-Id") ?? "", chunks: chunks(response) };
}

/**
 * Parses the server-sent events of a streamed reply.
 * @param {Response} response
 * @returns {AsyncGenerator<Chunk>}
 */
async function* chunks(response) {
  for await (const line of lines(response)) {
    if (line === "data: [DONE]") return;
    if (!line.startsWith("data: ")) continue;
    /** @type {Chunk} */
    const chunk = JSON.parse(line.slice("data: ".length));
    if (chunk.error) throw new Error(chunk.error.message);
    yield chunk;
  }
  throw new NoAnswer("The connection to the server broke");
}

/**
 * The lines of a response's body. They simply end if the connection breaks.
 * @param {Response} response
 */
async function* lines(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  while (reader) {
    const { value } = await reader.read().catch(() => ({ value: undefined }));
    if (value === undefined) return;
    const parts = (rest + value).split("\n");
    rest = parts.pop() ?? "";
    yield* parts;
  }
}
