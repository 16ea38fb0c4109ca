// Puts the report together, leaving out the sections that have nothing to show.

import { run, summary, tasks } from "./data.js";
import { html } from "./dom.js";
import { axisFigures, costFigures, scoreFigures } from "./figures.js";
import { disagreements, erroredTrials, taskGrid } from "./grid.js";
import { count, dollars } from "./numbers.js";
import { variantTable, verdict } from "./verdict.js";

const sections = [
  { id: "verdict", title: "Verdict", content: verdict() },
  { id: "variants", title: "Variants", content: variantTable() },
  { id: "scores", title: "Scores", content: scoreFigures() },
  { id: "cost", title: "Cost against score", content: costFigures() },
  { id: "axes", title: "Along each axis", content: axisFigures() },
  { id: "errors", title: "Errored trials", content: erroredTrials() },
  { id: "disagreements", title: "Where variants disagree", content: disagreements() },
  { id: "grid", title: "Every task", content: taskGrid() },
].filter(({ content }) => content.some(Boolean));

const overview = [
  `Run ${summary.run}`,
  `${new Date(run.started_ms).toISOString().slice(0, 16).replace("T", " ")} UTC`,
  count(summary.variants.length, "variant"),
  count(tasks.length, "task"),
  count(summary.trials.total, "trial"),
  `cost ${dollars(summary.cost_usd)}`,
  summary.judge_cost_usd !== undefined && summary.judge_cost_usd !== 0 && `judges ${dollars(summary.judge_cost_usd)}`,
  `troupe ${run.version}`,
];

document.title = `${summary.name} · troupe report`;
document.body.prepend(
  html(
    "header",
    {},
    html("h1", {}, summary.name),
    html("p", { class: "aside" }, overview.filter(Boolean).join(" · ")),
    html(
      "nav",
      {},
      sections.map(({ id, title }) => html("a", { href: `#${id}` }, title)),
    ),
  ),
  html(
    "main",
    {},
    sections.map(({ id, title, content }) => html("section", { id }, html("h2", {}, title), content)),
  ),
);
