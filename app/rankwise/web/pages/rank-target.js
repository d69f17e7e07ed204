// What to do when the target lies above the ranks that the model keeps.

import { may } from "../access.js";
import { relabel } from "../api.js";
import { html } from "../dom.js";
import { bytes, milliseconds, number, percent } from "../format.js";
import { actionButton } from "../parts/actions.js";
import { card, stats } from "../parts/blocks.js";
import { LABELS } from "./settings-fields.js";

export const RANK_SETTINGS = { items: "item_neighbor_rank", users: "user_neighbor_rank" };

/** `onChosen` is called before a choice made here is saved. */
export async function missedTarget(dataset, report, onChosen) {
  const { axis, target, target_met: met, suggested_max_rank: enough, needed_rank: needed, ranks } = report;
  const best = Math.max(...ranks.map((row) => row.precision));
  if (met || !best) return null;
  const [row] = enough ? (await dataset.get("/precision", { axis, ranks: enough })).ranks : [];
  const reachable = Math.floor(best * 100) / 100;

  async function keepMoreRanks() {
    onChosen();
    await dataset.change("PUT", "", { json: { max_rank: enough } });
    return "Saved. This page follows the refit.";
  }

  /** Users and items share the target, so the other axis has its rank fixed, or that would fall too. */
  async function lowerTarget() {
    onChosen();
    const other = axis === "items" ? "users" : "items";
    const setting = RANK_SETTINGS[other];
    const otherRank = dataset.state[setting] ?? dataset.state.neighbor_rank ?? (await dataset.get("/precision", { axis: other })).recommended_rank;
    await dataset.change("PUT", "", { json: { target_precision: reachable, [setting]: otherRank } }).catch(relabel(LABELS));
    return `The target is ${percent(reachable, 0)}. Similar ${other} stay at rank ${otherRank}, which is now fixed.`;
  }

  const choices = () => dataset.state.max_rank >= (enough ?? Infinity)
    ? html("p.hint", `The next model will keep ${dataset.state.max_rank} ranks.`, dataset.state.pinned && " Release the pin under Models to serve it.")
    : html("div.inline",
      enough && actionButton(`Keep ${enough} ranks and refit`, keepMoreRanks, { class: "primary" }),
      reachable > 0 && actionButton(`Lower the target to ${percent(reachable, 0)}`, lowerTarget));

  return card("The target is above the kept ranks",
    `The model keeps ${ranks.length} ranks, which reach ${percent(best)}. The target is ${number(100 * target)}%.`,
    row && stats(
      ["Rank needed", `about ${number(needed)}`, enough > needed && `${enough} allows for the estimate’s error`],
      [`Precision at ${enough}`, percent(row.estimated_precision), `estimated, ± ${percent(row.estimated_margin)}`],
      ["Memory for vectors", bytes(row.bytes), `now ${bytes(ranks.at(-1).bytes)}`],
      ["One search", milliseconds(row.search_ms), `now ${milliseconds(ranks.at(-1).search_ms)}`]),
    may("admin") ? choices() : html("p.hint", "Keeping more ranks, or lowering the target, needs an admin key."));
}
