// The top of the report: what the run found, in words, and the table of variants.

import { comparisonsOf, graders, judgedBy, perTrial, summary } from "./data.js";
import { html } from "./dom.js";
import { aside, breakable, figure, paged, table } from "./layout.js";
import { bounds, count, decimal, dollars, duration, pValue, whole } from "./numbers.js";

/** @typedef {import("./data.js").Comparison} Pair */

export function verdict() {
  const { total, errored, paused, cancelled, unfinished } = summary.trials;
  const lost = Object.entries({ errored, paused, cancelled, unfinished }).filter(([, number]) => number > 0);
  const losses = lost.map(([status, number]) => `${whole(number)} ${status}`).join(", ");
  const warnings = [
    ...(losses
      ? [`Of ${count(total, "trial")}, ${losses}. These have no score, and are in no mean or comparison.`]
      : []),
    ...summary.unmet.map((text) => `Not met: ${text}.`),
    ...Object.entries(summary.not_applied).map(([model, settings]) => `${model} did not take ${settings.join(", ")}.`),
  ];
  return [
    graders.length === 0 && html("p", { class: "finding" }, "The scenario has no graders, so nothing is compared."),
    ...graders.map((grader) => {
      const [headline, detail] = finding(grader);
      return html("p", { class: "finding" }, html("strong", {}, `${grader}: ${headline}`), ` ${detail}`);
    }),
    ...warnings.map((text) => html("p", { class: "finding warning" }, text)),
  ];
}

/** @param {Pair[]} pairs @param {(pair: Pair) => number} size */
const largest = (pairs, size) => pairs.reduce((a, b) => (size(b) > size(a) ? b : a));

/** @param {Pair} pair */
function lead({ a, b, difference, tasks, p_adjusted }) {
  const [ahead, behind] = difference > 0 ? [b, a] : [a, b];
  const gap = difference === 0 ? `${a} and ${b} tie` : `${ahead} leads ${behind} by ${decimal(Math.abs(difference))}`;
  return `${gap} on ${count(tasks, "task")} (adjusted ${pValue(p_adjusted)})`;
}

/** A headline, and the evidence for it. @param {string} grader */
function finding(grader) {
  const pairs = comparisonsOf(grader);
  if (pairs.length === 0) {
    const [only, ...others] = judgedBy(grader).filter(({ score }) => score.mean !== null);
    if (!only) return ["no scores.", ""];
    if (others.length > 0) return ["nothing to compare.", "No two rival variants finished the same task."];
    return [`${decimal(only.score.mean)} ${bounds(only.score)}`, `over ${count(only.score.n, "trial")}.`];
  }
  const decided = pairs.filter((pair) => pair.winner !== null);
  if (decided.length === 0) {
    const widest = largest(pairs, (pair) => Math.abs(pair.difference));
    const more = widest.tasks_needed ? ` About ${count(widest.tasks_needed, "task")} would decide that.` : "";
    return ["inconclusive.", `No difference is beyond chance. At the widest, ${lead(widest)}.${more}`];
  }
  const names = [...new Set(pairs.flatMap((pair) => [pair.a, pair.b]))];
  for (const name of names) {
    const wins = decided.filter((pair) => pair.winner === name);
    if (wins.length < names.length - 1) continue;
    const closest = largest(wins, (pair) => -Math.abs(pair.difference));
    return [`${name} wins.`, `${wins.length > 1 ? "It beats every rival. At the closest, " : ""}${lead(closest)}.`];
  }
  const share = `${whole(decided.length)} of ${count(pairs.length, "difference")}`;
  const headline = summary.baseline
    ? `${share} from ${summary.baseline} decided.`
    : `no single winner, with ${share} decided.`;
  return [headline, `At the widest, ${lead(largest(decided, (pair) => Math.abs(pair.difference)))}.`];
}

export function variantTable() {
  const heads = ["Variant", ...graders, "Completed", "Errored", "Cost", "Tokens", "Time"];
  /** @param {import("./data.js").Variant} variant */
  const row = (variant) => [
    breakable(variant.name),
    ...graders.map((grader) => {
      const score = variant.scores[grader];
      return score ? [`${decimal(score.mean)} `, aside(bounds(score))] : "–";
    }),
    `${whole(variant.trials.completed)} / ${whole(variant.trials.total)}`,
    variant.trials.errored ? html("strong", { class: "warning" }, whole(variant.trials.errored)) : "0",
    ...(variant.trials.completed === 0
      ? ["–", "–", "–"]
      : [
          dollars(perTrial(variant, "dollars")),
          whole(perTrial(variant, "tokens") ?? 0),
          duration(perTrial(variant, "ms") ?? 0),
        ]),
  ];
  const caption =
    "Mean scores with 95% intervals. Cost, tokens and time are means over completed trials, without judges." +
    (summary.variants.some((variant) => variant.reserved_usd > 0)
      ? " Cost includes what was reserved for calls whose bill never came."
      : "");
  return [
    figure(
      paged(summary.variants, 50, (page) => table(heads, page.map(row))),
      caption,
    ),
  ];
}
