// Sends one user message and collects its streamed reply. chat.js makes an Exchange for each
// message. It changes no stored chat and touches no element: the caller applies `after` when it
// ends.

/** @import { Chat, Chunk, Message, Turn } from "./types.js" */
import { streamChat } from "./server.js";

export class Exchange {
  #controller = new AbortController();
  /** @type {Message[]} */
  #messages;
  #model;
  #chatId;
  /** @type {"stop" | "length"} */
  #finish = "stop";

  /**
   * @param {Chat} before the chat as it is before this message
   * @param {string} text
   * @param {number | null} editing the turn that the text replaces, with all that follows it
   * @param {string} model
   */
  constructor(before, text, editing, model) {
    this.#model = model;
    this.#chatId = before.id;
    /** @type {Turn} */
    this.reply = { role: "assistant", content: "", model };
    this.text = text;
    this.editing = editing;
    const replaced = editing === null ? undefined : before.turns[editing]?.content;
    /** @type {Turn} */
    const message = { role: "user", content: text, was: replaced === text ? undefined : replaced };
    const turns = [...before.turns.slice(0, editing ?? undefined), message];
    const sentSystem = before.system.trim() ? before.system : "";
    const { sentSystem: earlier = sentSystem } = before;
    /**
     * What the chat becomes if a reply comes.
     * @type {Omit<Chat, "id" | "system">}
     */
    this.after = {
      time: Date.now(),
      turns: [...turns, this.reply],
      sentSystem,
      systemChange: earlier === sentSystem ? undefined : [earlier, sentSystem],
    };
    // Replies are sent back with their reasoning, so that the template decides whether to keep it.
    this.#messages = turns.map(({ role, content, reasoning_content }) => {
      return { role, content, reasoning_content };
    });
    if (sentSystem) this.#messages.unshift({ role: "system", content: sentSystem });
  }

  /** Whether there is a reply to keep, whole or not. */
  get isAnswered() {
    const { content, reasoning_content, ending } = this.reply;
    return Boolean(content || reasoning_content) || ending === this.#finish;
  }

  stop() {
    this.#controller.abort();
  }

  /**
   * Sends the request and fills in `reply` as chunks arrive. `reply.ending` is set last.
   * @param {() => void} onChunk
   * @returns {Promise<Error | null>} the error, or null if the reply ended or was stopped
   */
  async run(onChunk) {
    const { signal } = this.#controller;
    try {
      const { requestId, chunks } = await streamChat(
        this.#model,
        this.#chatId,
        this.#messages,
        signal,
      );
      this.reply.request_id = requestId;
      for await (const chunk of chunks) {
        this.#add(chunk);
        onChunk();
      }
      this.reply.ending = this.#finish;
      return null;
    } catch (error) {
      this.reply.ending = signal.aborted ? "stopped" : "broken";
      return signal.aborted ? null : /** @type {Error} */ (error);
    }
  }

  /** @param {Chunk} chunk */
  #add({ choices, cache }) {
    const { reply } = this;
    const { content, reasoning_content: thought } = choices?.[0]?.delta ?? {};
    if (thought) reply.reasoning_content = (reply.reasoning_content ?? "") + thought;
    if (content) reply.content += content;
    if (choices?.[0]?.finish_reason === "length") this.#finish = "length";
    reply.cache ??= cache;
    // The server counts the system prompt as a message, and `turns` does not.
    const forked = cache?.fork?.message;
    if (typeof forked === "number") reply.forkTurn = forked - (this.after.sentSystem ? 1 : 0);
  }
}
