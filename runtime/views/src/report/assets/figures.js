// The sections that plot the run: scores, paired differences, cost against score, and each axis.

import { comparisonsOf, graders, judgedBy, perTrial, run, summary } from "./data.js";
import { html } from "./dom.js";
import { breakable, figure, paged, table } from "./layout.js";
import { bounds, count, decimal, pValue, signed, whole } from "./numbers.js";
import { intervalPlot, tradeOffPlot } from "./plots.js";

const ROWS_IN_A_PLOT = 30;
const PAIRED = "Paired by task, with unadjusted 95% intervals and Holm-adjusted p. Filled points have p < 0.05.";

/** Scores from 0 to 1 get that whole range, so that a small gap looks small.
 * @param {import("./data.js").Mean[]} means */
const scoreRange = (means) => (means.every(({ mean }) => mean === null || (mean >= 0 && mean <= 1)) ? [0, 1] : [0]);

/** @param {string} grader @param {(import("./data.js").Mean & {name: string})[]} means */
function meanPlot(grader, means) {
  const rows = means.map((mean) => ({
    ...mean,
    label: mean.name,
    value: mean.mean,
    strong: true,
    notes: [decimal(mean.mean), bounds(mean), mean.tasks === undefined ? "" : count(mean.tasks, "task")],
  }));
  const reference = run.require[grader];
  const include = [...scoreRange(means), ...means.flatMap(({ low, high }) => [low ?? 0, high ?? 0]), reference ?? 0];
  return paged(rows, ROWS_IN_A_PLOT, (page) => intervalPlot(page, { title: `Mean ${grader}`, include, reference }));
}

/** @param {string} grader @param {import("./data.js").Comparison[]} comparisons */
function differencePlot(grader, comparisons) {
  const isShort = comparisons.some((pair) => pair.tasks_needed);
  const rows = comparisons.map((pair) => ({
    ...pair,
    // A long label breaks after the sign.
    label: `${pair.b}\u00a0− ${pair.a}`,
    value: pair.difference,
    strong: pair.winner !== null,
    notes: [
      signed(pair.difference),
      bounds(pair),
      pValue(pair.p_adjusted),
      count(pair.tasks, "task"),
      ...(isShort ? [pair.tasks_needed ? `needs ${whole(pair.tasks_needed)}` : ""] : []),
    ],
  }));
  // Every page of a long list has the same axis.
  const include = [0, ...rows.flatMap(({ value, low, high }) => [low ?? value, high ?? value])];
  const axis = { title: `Difference in ${grader}`, include, reference: 0 };
  return paged(rows, ROWS_IN_A_PLOT, (page) => intervalPlot(page, axis));
}

export function scoreFigures() {
  return graders.flatMap((grader) => {
    const means = judgedBy(grader).map(({ variant, score }) => ({ ...score, name: variant.name }));
    const pairs = comparisonsOf(grader);
    const required = run.require[grader] === undefined ? "" : " The dashed line is the required mean.";
    const caption = `Means with 95% intervals. A task's repeats are averaged first, and count once.${required}`;
    return [
      html("h3", {}, grader),
      figure(meanPlot(grader, means), caption),
      pairs.length > 0 && figure(differencePlot(grader, pairs), PAIRED),
      furtherMeasures(grader),
      categories(grader),
    ];
  });
}

/** The measures that only some runs have. @param {string} grader */
function furtherMeasures(grader) {
  const rows = judgedBy(grader).map(({ variant, score }) => {
    /** @type {Map<string, string>} */
    const cells = new Map();
    for (const [k, share] of Object.entries(score.pass_at_k ?? {})) cells.set(`pass@${k}`, decimal(share));
    for (const [k, share] of Object.entries(score.pass_hat_k ?? {})) cells.set(`pass^${k}`, decimal(share));
    // It is pass@1 again.
    cells.delete("pass^1");
    if (score.at_equal_cost != null) cells.set("At equal cost", decimal(score.at_equal_cost));
    if (score.pareto != null) cells.set("Pareto front", score.pareto ? "yes" : "no");
    return { name: variant.name, cells };
  });
  const heads = [...new Set(rows.flatMap((row) => [...row.cells.keys()]))];
  /** @param {typeof rows} page */
  const draw = (page) =>
    table(
      ["Variant", ...heads],
      page.map(({ name, cells }) => [breakable(name), ...heads.map((h) => cells.get(h) ?? "–")]),
    );
  const meanings = [
    heads.some((head) => head.startsWith("pass")) &&
      "pass@k is the chance that any of k trials passes, and pass^k that all do.",
    heads.includes("At equal cost") &&
      "At equal cost, each has the cheapest variant's budget, and tasks that it cannot pay for score 0.",
  ];
  return heads.length > 0 && figure(paged(rows, ROWS_IN_A_PLOT, draw), meanings.filter(Boolean).join(" "));
}

/** @param {string} grader */
function categories(grader) {
  const means = judgedBy(grader).flatMap(({ variant, score }) =>
    Object.entries(score.groups ?? {}).map(([group, mean]) => ({ ...mean, group, name: `${group}: ${variant.name}` })),
  );
  means.sort((a, b) => a.group.localeCompare(b.group, "en", { numeric: true }));
  return (
    means.length > 0 && figure(meanPlot(grader, means), `Means with 95% intervals, by the tasks' ${run.group_by}.`)
  );
}

export function costFigures() {
  const costs = summary.variants
    .filter(({ trials }) => trials.completed > 0)
    .map((variant) => perTrial(variant, "dollars"));
  const isPriced = !costs.includes(null) && costs.some((cost) => cost);
  const costTitle = isPriced ? "Cost per trial (US dollars)" : "Tokens per trial";
  const caption =
    "Means with 95% intervals. Filled points are on the Pareto front of the means: no other variant is both as cheap and as good. " +
    (isPriced ? "" : "Tokens stand in for a cost that is unknown or zero.");
  return graders.map((grader) => {
    const judged = judgedBy(grader);
    const points = judged.flatMap(({ variant, score }) => {
      const cost = perTrial(variant, isPriced ? "dollars" : "tokens") ?? 0;
      return score.mean === null ? [] : [{ ...score, label: variant.name, value: score.mean, cost }];
    });
    const axes = { costTitle, valueTitle: `Mean ${grader}`, include: scoreRange(judged.map(({ score }) => score)) };
    return points.length > 1 && figure(tradeOffPlot(points, axes), caption);
  });
}

export function axisFigures() {
  return run.axes.flatMap(({ axis, grader, values, comparisons }) => [
    html("h3", {}, `${grader}, by ${axis}`),
    figure(meanPlot(grader, values), "Means over the other axes, with 95% intervals."),
    comparisons.length > 0 && figure(differencePlot(grader, comparisons), `The other axes are held equal. ${PAIRED}`),
  ]);
}
