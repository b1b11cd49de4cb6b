// Shows the open chat's messages. A message that was edited, or in which the latest prompt forked
// from the cached one, gets a note that shows the change.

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
   * Shows the chat's turns. Leading elements that have not changed stay in place.
   * @param {Chat} chat
   * @param {Turn | undefined} editing the turn that is being edited, if any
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
   * Runs `change`, and then scrolls to the end unless the user had scrolled away from it.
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
   * Makes a link that names the message in which a reply's prompt forked, and scrolls to it.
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

  /**
   * Adds a note at the latest reply's fork if no edit explains it, as when the template has dropped
   * earlier reasoning.
   */
  #noteFork() {
    this.#forkNote.remove();
    const { cache, forkTurn = -1 } = this.#turns.at(-1) ?? {};
    const turn = this.#turns[forkTurn];
    if (!cache?.fork || !turn || turn.was !== undefined) return;
    // Many templates drop an empty block of reasoning at every turn. That changes no word, so it
    // gets no note.
    if (cache.cause === "reasoning_dropped" && !turn.reasoning_content) return;
    const title = html("p", "quiet", "The latest prompt forked here.");
    this.#forkNote.replaceChildren(title, forkChanges(cache.fork));
    this.#view(turn).element.append(this.#forkNote);
  }
}
