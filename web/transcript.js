// The open chat's messages, with what changed in one shown beside it.

/** @import { Chat, Turn } from "./types.js" */
import { changes, forkChanges } from "./changes.js";
import { button, byId, html } from "./dom.js";
import { Reply } from "./reply.js";

const list = byId("messages", HTMLOListElement);
const scroller = byId("transcript", HTMLElement);
const systemBox = byId("system-box", HTMLDetailsElement);
const systemChanges = byId("system-changes", HTMLElement);

export class Transcript {
  /** @type {WeakMap<Turn, Reply | {element: HTMLElement}>} */
  #views = new WeakMap();
  /** @type {Turn[]} */
  #turns = [];
  #forkNote = html("div", "note");
  #onEdit;

  /** @param {(turn: Turn) => void} onEdit */
  constructor(onEdit) {
    this.#onEdit = onEdit;
  }

  /**
   * @param {Chat} chat
   * @param {Turn | undefined} editing
   */
  show({ turns, systemChange }, editing) {
    this.#turns = turns;
    const elements = turns.map((turn) => this.#view(turn).element);
    let same = 0;
    while (same < elements.length && elements[same] === list.children[same]) same++;
    for (const element of [...list.children].slice(same)) element.remove();
    list.append(...elements.slice(same));

    const busy = turns.some((turn) => turn.role === "assistant" && !turn.ending);
    list.ariaBusy = `${busy}`;
    for (const edit of list.querySelectorAll("button.edit")) edit.toggleAttribute("disabled", busy);
    for (const [at, element] of elements.entries()) {
      element.classList.toggle("editing", turns[at] === editing);
    }
    systemChanges.replaceChildren(systemChange ? changes(...systemChange) : "");
    this.#noteFork();
  }

  /** @param {Turn} turn */
  replyOf(turn) {
    const view = this.#view(turn);
    return view instanceof Reply ? view : undefined;
  }

  scrollToEnd() {
    scroller.scrollTop = scroller.scrollHeight;
  }

  /**
   * Keeps the end in view, unless the user has scrolled away.
   * @param {() => void} change
   */
  keepingEndInView(change) {
    const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 24;
    change();
    if (atEnd) this.scrollToEnd();
  }

  /** @param {Turn} turn */
  #view(turn) {
    const view =
      this.#views.get(turn) ??
      (turn.role === "user"
        ? { element: this.#userMessage(turn) }
        : new Reply(turn, () => this.#forkLink(turn)));
    this.#views.set(turn, view);
    return view;
  }

  /** @param {Turn} turn */
  #userMessage(turn) {
    const { content, was } = turn;
    const edit = button("plain edit", "Edit", () => this.#onEdit(turn));
    const note = was === undefined ? "" : html("div", "note", changes(was, content));
    return html("li", "user", html("p", "text", content), edit, note);
  }

  /**
   * Names the message in which a reply's prompt forked, and leads to it.
   * @param {Turn} reply
   */
  #forkLink({ forkTurn }) {
    if (forkTurn === undefined) return undefined;
    const turn = this.#turns[forkTurn];
    const nth = Math.floor(forkTurn / 2) + 1;
    const name = turn?.role === "user" ? `your message ${nth}` : `reply ${nth}`;
    return button("link", turn ? name : "the system prompt", () => {
      const element = turn ? this.#view(turn).element : systemBox;
      systemBox.open ||= !turn;
      element.tabIndex = -1;
      element.scrollIntoView({ block: "nearest" });
      element.focus({ preventScroll: true });
    });
  }

  // The latest fork that no edit explains, such as reasoning that the template left out.
  #noteFork() {
    this.#forkNote.remove();
    const { cache, forkTurn = -1 } = this.#turns.at(-1) ?? {};
    const turn = this.#turns[forkTurn];
    if (!cache?.fork || !turn || turn.was !== undefined) return;
    // Many templates drop an empty block of reasoning at every turn, which changes no word.
    if (cache.cause === "reasoning_dropped" && !turn.reasoning_content) return;
    const title = html("p", "quiet", "The latest prompt forked here.");
    this.#forkNote.replaceChildren(title, forkChanges(cache.fork));
    this.#view(turn).element.append(this.#forkNote);
  }
}
