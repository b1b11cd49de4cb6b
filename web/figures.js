// Shows the server's totals, and how much of each cache tier's budget is in use.

/** @import { CacheState, State } from "./types.js" */
import { bar, byId, html, setText } from "./dom.js";
import { count, duration, number, size, TIERS } from "./format.js";

const budgets = byId("budgets", HTMLUListElement);

/** @param {State} state */
export function showTotals({ totals }) {
  const prompts = totals.reused + totals.read;
  setText("saved", duration(totals.seconds_saved));
  setText("reused", prompts > 0 ? `${((100 * totals.reused) / prompts).toFixed(1)}%` : "–");
  setText("from-disk", number(totals.reused_from_disk));
  setText("from-other", number(totals.reused_from_other));
  setText("reread", number(totals.reread));
  setText("count", number(totals.requests));
}

/** @param {CacheState} state */
export function showBudgets({ homes, context, token_bytes, checkpoint_bytes }) {
  const rows = Object.entries(homes).map(([home, { bytes, budget }]) => {
    const limited = budget > 0 && Number.isSafeInteger(budget);
    const use = limited ? `${size(bytes)} of ${size(budget)}` : size(bytes);
    const label = html("div", "row", TIERS[home] ?? home, html("span", "quiet", use));
    return html("li", "", label, limited ? bar({ [home]: bytes }, budget) : "");
  });
  // The rows are replaced only when their text changes, so that a selection survives a poll.
  if (budgets.textContent !== rows.map((row) => row.textContent).join("")) {
    budgets.replaceChildren(...rows);
  }

  const costs = [
    `Context: ${count(context, "token")}.`,
    token_bytes > 0 ? `A token takes ${size(token_bytes)}.` : "",
    checkpoint_bytes > 0 ? `A checkpoint takes ${size(checkpoint_bytes)}.` : "",
  ];
  setText("costs", costs.join(" "));
}
