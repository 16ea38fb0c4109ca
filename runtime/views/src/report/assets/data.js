// The data that troupe wrote into the page, and its shapes.

/**
 * @typedef {{mean: number | null, low: number | null, high: number | null, tasks?: number}} Mean
 * @typedef {Record<"total" | "completed" | "errored" | "paused" | "cancelled" | "unfinished", number>} Counts
 *
 * @typedef {object} Extras
 * @property {number} n
 * @property {Record<string, number>} [pass_at_k]
 * @property {Record<string, number>} [pass_hat_k]
 * @property {Record<string, Mean>} [groups]
 * @property {boolean | null} [pareto]
 * @property {number | null} [at_equal_cost]
 *
 * @typedef {object} Variant
 * @property {number} reserved_usd
 * @property {string} name
 * @property {Counts} trials
 * @property {Record<string, Mean & Extras>} scores
 *
 * @typedef {object} Comparison
 * @property {string} [grader]
 * @property {string} a
 * @property {string} b
 * @property {number} tasks
 * @property {number} difference
 * @property {number | null} low
 * @property {number | null} high
 * @property {number} p_adjusted
 * @property {string | null} winner
 * @property {number | null} [tasks_needed]
 *
 * @typedef {object} Summary
 * @property {string} run
 * @property {string} name
 * @property {Counts} trials
 * @property {number | null} cost_usd
 * @property {number | null} [judge_cost_usd]
 * @property {string | null} [baseline]
 * @property {Variant[]} variants
 * @property {Comparison[]} comparisons
 * @property {string[]} unmet
 * @property {Record<string, string[]>} not_applied
 *
 * @typedef {object} Run
 * @property {Summary} summary
 * @property {number} started_ms
 * @property {string} version
 * @property {Record<string, number>} require
 * @property {string | null} group_by
 * @property {{axis: string, grader: string, values: (Mean & {name: string})[], comparisons: Comparison[]}[]} axes
 * @property {{held: number, chosen: number, max_bytes: number}} transcripts
 *
 * @typedef {object} Trial
 * @property {string} id
 * @property {number} variant Its place in `summary.variants`.
 * @property {number} task Its place in `tasks`.
 * @property {number} repeat
 * @property {string} status
 * @property {Record<string, number>} scores
 * @property {Record<"dollars" | "tokens" | "ms", number | null>} spent
 * @property {string | null} error
 */

/** @param {string} id */
export const embedded = (id) => JSON.parse(document.getElementById(id)?.textContent ?? "null");

/** @type {Run} */
export const run = embedded("run");
/** @type {Trial[]} */
export const trials = embedded("trials");
/** @type {{id: string, excerpt: string}[]} */
export const tasks = embedded("tasks");

export const summary = run.summary;
export const graders = [...new Set(summary.variants.flatMap((variant) => Object.keys(variant.scores)))];

/** @type {Map<Variant, Trial[]>} */
const completed = new Map(summary.variants.map((variant) => [variant, []]));
for (const trial of trials)
  if (trial.status === "completed") completed.get(summary.variants[trial.variant])?.push(trial);

/** The mean over completed trials, since one that broke early would make its variant look cheap. Null if unknown.
 * @param {Variant} variant @param {keyof Trial["spent"]} unit */
export function perTrial(variant, unit) {
  const amounts = (completed.get(variant) ?? []).map((trial) => trial.spent[unit]);
  const known = amounts.filter((amount) => amount !== null);
  return known.length === 0 || known.length < amounts.length ? null : known.reduce((a, b) => a + b) / known.length;
}

/** The variants that `grader` judges, each with its score. @param {string} grader */
export const judgedBy = (grader) =>
  summary.variants.flatMap((variant) => (variant.scores[grader] ? [{ variant, score: variant.scores[grader] }] : []));

/** @param {string} grader */
export const comparisonsOf = (grader) => summary.comparisons.filter((comparison) => comparison.grader === grader);
