// A run's scores, drawn by the report's plots.

import { bounds, count, decimal, pValue, signed } from "#report/numbers.js";
import { intervalPlot, tradeOffPlot } from "#report/plots.js";
import type { RunSummary } from "../host/extension";
import { Empty } from "../ui/controls";

const ROWS_IN_A_PLOT = 100;

export const gradersOf = (summary: RunSummary) => [
  ...new Set(summary.variants.flatMap(({ scores }) => Object.keys(scores))),
];

const Figure = ({ plot, caption }: { plot: Element; caption: string }) => (
  <figure>
    <div ref={(holder) => holder?.replaceChildren(plot)} />
    <figcaption>{caption}</figcaption>
  </figure>
);

export function Scores({ summary }: { summary: RunSummary }) {
  const graders = gradersOf(summary);
  if (graders.length === 0)
    return (
      <Empty title="This run has no graders">
        <p>Add some to its scenario, and extend the run to score the trials that it has.</p>
      </Empty>
    );
  return (
    <div class="page">
      {graders.map((grader) => (
        <Grader key={grader} grader={grader} summary={summary} />
      ))}
    </div>
  );
}

function Grader({ grader, summary }: { grader: string; summary: RunSummary }) {
  const judged = summary.variants.filter(({ scores }) => grader in scores);
  const isPriced = judged.every(({ cost_usd }) => cost_usd);
  const means = judged
    .map(({ name, scores: { [grader]: score }, trials, cost_usd, input_tokens, output_tokens }) => ({
      ...score,
      label: name,
      value: score.mean,
      strong: true,
      notes: [decimal(score.mean), bounds(score), count(score.tasks ?? 0, "task")],
      cost:
        (isPriced ? (cost_usd ?? 0) : input_tokens + output_tokens) / Math.max(1, trials.completed + trials.errored),
    }))
    .slice(0, ROWS_IN_A_PLOT);
  const pairs = summary.comparisons
    .filter((pair) => pair.grader === grader)
    .slice(0, ROWS_IN_A_PLOT)
    .map((pair) => ({
      ...pair,
      label: `${pair.b} − ${pair.a}`,
      value: pair.difference,
      strong: pair.winner !== null,
      notes: [signed(pair.difference), bounds(pair), pValue(pair.p_adjusted)],
    }));
  const points = means.flatMap(({ value, ...rest }) => (value === null ? [] : [{ ...rest, value }]));
  const [title, include] = [`Mean ${grader}`, [0, 1]];
  const costTitle = isPriced ? "US dollars for a trial" : "Tokens for a trial";
  return (
    <section>
      <h2>{grader}</h2>
      {judged.length > ROWS_IN_A_PLOT && (
        <p class="faint">These are the first {ROWS_IN_A_PLOT} variants. The HTML export has all of them.</p>
      )}
      <Figure
        plot={intervalPlot(means, { title, include })}
        caption="Means with 95% intervals, which narrow as trials end."
      />
      {pairs.length > 0 && (
        <Figure
          plot={intervalPlot(pairs, { title: `Difference in ${grader}`, include: [0], reference: 0 })}
          caption="Paired by task. A filled point is a difference beyond chance, after Holm's adjustment."
        />
      )}
      {points.length > 1 && (
        <Figure
          plot={tradeOffPlot(points, { costTitle, valueTitle: title, include })}
          caption="A filled point is beaten by no other on both score and cost."
        />
      )}
    </section>
  );
}
