// The sections that lead to trials: the task-by-variant grid, its disagreements, and the errors.

import { graders, run, summary, tasks, trials } from "./data.js";
import { button, html } from "./dom.js";
import { aside, breakable, figure, paged, switched, table } from "./layout.js";
import { count, decimal, whole } from "./numbers.js";
import { openTrials } from "./transcript.js";

/** @typedef {import("./data.js").Trial[]} Repeats */
/** @typedef {{task: number, means: (number | null)[], spread: number}} GridRow */

/** By task, then by variant. @type {Map<number, Repeats>[]} */
const cells = tasks.map(() => new Map());
for (const trial of trials) {
  const repeats = cells[trial.task].get(trial.variant) ?? [];
  cells[trial.task].set(trial.variant, repeats);
  repeats.push(trial);
}

/** @param {string} grader @returns {GridRow[]} */
function gridRows(grader) {
  return cells.map((byVariant, task) => {
    const means = summary.variants.map((_, variant) => {
      const scores = (byVariant.get(variant) ?? []).flatMap((trial) => trial.scores[grader] ?? []);
      return scores.length > 0 ? scores.reduce((a, b) => a + b) / scores.length : null;
    });
    const known = means.filter((mean) => mean !== null);
    return { task, means, spread: known.length > 1 ? Math.max(...known) - Math.min(...known) : 0 };
  });
}

/** @param {Repeats} repeats @param {number | null} mean @param {(mean: number) => number} shade */
function gridCell(repeats, mean, shade) {
  const errors = repeats.filter((trial) => trial.status === "errored").length;
  const label = errors === repeats.length ? "error" : `${decimal(mean)}${errors ? " !" : ""}`;
  const title = repeats.map((trial) => `Repeat ${trial.repeat}: ${trial.error ?? trial.status}`).join("\n");
  const cell = button(label, () => openTrials(repeats), { class: errors ? "errored" : "", title });
  if (mean !== null) cell.style.setProperty("--share", String(shade(mean)));
  return cell;
}

/** @param {GridRow[]} rows @param {number} size */
function gridTable(rows, size) {
  const means = rows.flatMap((row) => row.means).filter((mean) => mean !== null);
  const [least, most] = [means.reduce((a, b) => Math.min(a, b), 0), means.reduce((a, b) => Math.max(a, b), 1)];
  /** @param {GridRow} row */
  const draw = ({ task, means }) => [
    html("span", { title: tasks[task].excerpt }, `${tasks[task].id}\u2002`, aside(tasks[task].excerpt)),
    ...means.map((mean, variant) => {
      const repeats = cells[task].get(variant);
      return repeats && gridCell(repeats, mean, (value) => (value - least) / (most - least));
    }),
  ];
  return paged(rows, size, (page) =>
    table(["Task", ...summary.variants.map((variant) => breakable(variant.name))], page.map(draw), "grid"),
  );
}

export function disagreements() {
  if (summary.variants.length < 2 || graders.length === 0) return [];
  const view = switched(graders, (index) => {
    // The margin is for rounding in the means.
    const rows = gridRows(graders[index]).filter((row) => row.spread > 1e-9);
    if (rows.length === 0) return html("p", {}, `The variants have the same ${graders[index]} on every task.`);
    const caption = `The score differs on ${whole(rows.length)} of ${count(tasks.length, "task")}. The widest gaps come first.`;
    return figure(
      gridTable(
        rows.sort((a, b) => b.spread - a.spread),
        10,
      ),
      caption,
    );
  });
  return [view];
}

export function taskGrid() {
  if (trials.length === 0) return [];
  const { held, chosen, max_bytes } = run.transcripts;
  const reasons = [
    chosen < trials.length && `A filter chose ${whole(chosen)}.`,
    held < chosen &&
      `It takes up to ${max_bytes / 1e6} MB of them: errored trials first, then those with a score below 1.`,
  ];
  const notice = [
    `This report holds the transcripts of ${whole(held)} of ${count(trials.length, "trial")}.`,
    ...reasons,
  ];
  const view = switched(graders, (index) => {
    const shown =
      graders.length > 0 ? `Mean ${graders[index]} over each task's repeats; ! marks an errored repeat. ` : "";
    return figure(gridTable(gridRows(graders[index]), 25), `${shown}Click a cell for its transcripts.`);
  });
  return [held < trials.length && html("p", { class: "finding warning" }, notice.filter(Boolean).join(" ")), view];
}

export function erroredTrials() {
  const errored = trials.filter((trial) => trial.status === "errored");
  /** @param {import("./data.js").Trial} trial */
  const row = (trial) => [
    breakable(summary.variants[trial.variant].name),
    tasks[trial.task].id,
    String(trial.repeat),
    trial.error,
    button("Open", () => openTrials([trial])),
  ];
  const heads = ["Variant", "Task", "Repeat", "Error", ""];
  return [errored.length > 0 && paged(errored, 10, (page) => table(heads, page.map(row), "prose"))];
}
