// Shows an earlier text ("Was") above a later one ("Now"), with the changed words highlighted.

/** @import { Run } from "./diff.js" */
/** @import { Fork } from "./types.js" */
import { diff } from "./diff.js";
import { html } from "./dom.js";

// How many unchanged characters stay on either side of a change.
const CONTEXT = 36;
// The markers with which common chat templates end a message, such as <|im_end|>.
const MESSAGE_END = /<[|｜][^<>\s]*>|<\w+\|>|<(?:start|end)_of_turn>|<\/s>|\[\/?INST\]/;
// Shown in place of an excerpt that the server withheld from this caller.
const HIDDEN = "Hidden. Open the page as ?token=TOKEN. The server's log says where that is.";

/**
 * Compares two whole texts, such as a message before and after an edit.
 * @param {string} was
 * @param {string} now
 */
export function changes(was, now) {
  const [before, after] = diff(was, now);
  return table(highlighted(before, "del", "(empty)"), highlighted(after, "ins", "(empty)"));
}

/**
 * Compares the server's two excerpts from the fork, which is where a prompt left the cached one.
 * Each excerpt is shown up to the end of its message.
 * @param {Fork} fork
 */
export function forkChanges({ was, now }) {
  if (was === undefined || now === undefined) {
    return table([HIDDEN], [now === undefined ? HIDDEN : readableText(now)]);
  }
  // If the excerpts differ only in the template's markers, the markers have to be shown.
  const sides =
    readableText(was) === readableText(now)
      ? diff(was, now)
      : diff(readableText(was), readableText(now));
  if (!MESSAGE_END.test(now)) dropUnmatchedTail(sides[0]);
  if (!MESSAGE_END.test(was)) dropUnmatchedTail(sides[1]);
  const ends = "(the message ends here)";
  return table(highlighted(sides[0], "del", ends), highlighted(sides[1], "ins", ends));
}

/**
 * The excerpt up to the end of its message, with think tags replaced by words.
 * @param {string} excerpt
 */
function readableText(excerpt) {
  return (excerpt.split(MESSAGE_END)[0] ?? "")
    .replace(/<think>\s*<\/think>\s*/, "(empty reasoning) ")
    .replace(/<think>\s*/, "(reasoning) ")
    .replace(/\s*<\/think>\s*/, " (end of reasoning) ");
}

/**
 * Called when the other excerpt was cut short. A last changed run that follows a long common one is
 * then only text beyond that excerpt's end, so it is removed.
 * @param {Run[]} runs
 */
function dropUnmatchedTail(runs) {
  const [common, last] = runs.slice(-2);
  if (common && last?.changed && common.text.length > CONTEXT / 3) runs.pop();
}

/**
 * Wraps the changed runs in `tag`, and shortens long unchanged ones to their context.
 * @param {Run[]} runs
 * @param {"del" | "ins"} tag
 * @param {string} ifEmpty
 */
function highlighted(runs, tag, ifEmpty) {
  if (runs.length === 0) return [html("span", "quiet", ifEmpty)];
  return runs.map(({ text, changed }, at) => {
    if (changed) return html(tag, "", text.replaceAll("\n", "↵"));
    const characters = [...text.replaceAll("\n", "↵")];
    if (characters.length <= 2 * CONTEXT) return characters.join("");
    const start = at > 0 || runs.length === 1 ? characters.slice(0, CONTEXT) : [];
    const end = at < runs.length - 1 ? characters.slice(-CONTEXT) : [];
    return [...start, "…", ...end].join("");
  });
}

/**
 * @param {(Node | string)[]} was
 * @param {(Node | string)[]} now
 */
function table(was, now) {
  const cells = [html("dt", "", "Was"), html("dd", "", ...was)];
  return html("dl", "changes", ...cells, html("dt", "", "Now"), html("dd", "", ...now));
}
