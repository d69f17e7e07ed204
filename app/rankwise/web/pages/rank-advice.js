// Which rank to use. The report's own advice names the API's settings, so the page words its own.

import { may } from "../access.js";
import { html } from "../dom.js";
import { number, percent } from "../format.js";
import { actionButton } from "../parts/actions.js";

const MOSTLY_TIED = 0.5;

/** `apply(rank)` puts a rank in use. */
export function rankAdvice(report, inUse, apply) {
  const { axis, triplets, tied_share: tied, better_rank: better, cheaper_rank: cheaper } = report;
  if (!triplets) return html("p.advice", `There are too few distinct ${axis} to compare, so any rank will do.`);

  // The cheaper rank is within noise of the best, so whoever uses it has no reason to switch.
  const advised = cheaper === inUse ? cheaper : (better ?? cheaper);
  const merit = advised === better ? "finds better neighbours" : "finds as good neighbours for less work";
  const alternative = advised === inUse ? ` Rank ${advised}, which is in use, ${merit}.` : ` Rank ${advised} ${merit}.`;
  return html("div.spread",
    html("div",
      html("p.advice", finding(report), advised && alternative),
      tied > MOSTLY_TIED && html("p.hint", `${percent(tied, 0)} of comparisons are ties, and precision speaks only for the rest.`)),
    advised && advised !== inUse && may("admin") && actionButton(`Switch to rank ${advised}`, () => apply(advised)));
}

function finding({ axis, target, target_met: met, needed_rank: needed }) {
  const goal = `${number(100 * target)}% precision among ${axis}`;
  if (met) return `Rank ${needed} is the smallest that keeps ${goal}.`;
  return needed ? `Keeping ${goal} would take about rank ${number(needed)}.` : `No rank keeps ${goal}.`;
}
