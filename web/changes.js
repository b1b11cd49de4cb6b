// Shows an earlier text above a later one, with the changed words marked.

/** @import { Run } from "./diff.js" */
/** @import { Fork } from "./types.js" */
import { diff } from "./diff.js";
import { html } from "./dom.js";

// How many unchanged characters stay on either side of a change.
const CONTEXT = 36;
// How the common chat templates end a message.
const MESSAGE_END = /<[|｜][^<>\s]*>|<\w+\|>|<(?:start|end)_of_turn>|<\/s>|\[\/?INST\]/;
const HIDDEN = "Hidden. Open the page as ?token=TOKEN. The server's log says where that is.";

/**
 * Of two whole texts.
 * @param {string} was
 * @param {string} now
 */
export function changes(was, now) {
  const [before, after] = diff(was, now);
  return table(highlighted(before, "del", "(empty)"), highlighted(after, "ins", "(empty)"));
}

/**
 * Of the server's excerpts, as far as the end of the message.
 * @param {Fork} fork
 */
export function forkChanges({ was, now }) {
  if (was === undefined || now === undefined) {
    return table([HIDDEN], [now === undefined ? HIDDEN : readableText(now)]);
  }
  // Where only the template's markers differ, they are what there is to show.
  const sides =
    readableText(was) === readableText(now)
      ? diff(was, now)
      : diff(readableText(was), readableText(now));
  if (!MESSAGE_END.test(now)) dropUnmatchedTail(sides[0]);
  if (!MESSAGE_END.test(was)) dropUnmatchedTail(sides[1]);
  const ends = "(the message ends here)";
  return table(highlighted(sides[0], "del", ends), highlighted(sides[1], "ins", ends));
}

/** @param {string} excerpt */
function readableText(excerpt) {
  return (excerpt.split(MESSAGE_END)[0] ?? "")
    .replace(/<think>\s*<\/think>\s*/, "(empty reasoning) ")
    .replace(/<think>\s*/, "(reasoning) ")
    .replace(/\s*<\/think>\s*/, " (end of reasoning) ");
}

/**
 * Where the other excerpt was cut short, what follows a long stretch in common is no change.
 * @param {Run[]} runs
 */
function dropUnmatchedTail(runs) {
  const [common, last] = runs.slice(-2);
  if (common && last?.changed && common.text.length > CONTEXT / 3) runs.pop();
}

/**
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
