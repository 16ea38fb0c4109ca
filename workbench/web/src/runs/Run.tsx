// One run: its controls, its grid or its scores, and what it has spent.

import { count, dollars, whole } from "#report/numbers.js";
import { command } from "../host/connection";
import type { Answers, RunEntry } from "../host/extension";
import { runChanges, useAnswer } from "../host/hooks";
import { href } from "../route";
import { Await, Button, Facts, Header, Problem, Status, Tabs } from "../ui/controls";
import { openDialog, SettingsField, settingsOf } from "../ui/dialog";
import { ago } from "../ui/text";
import { Grid } from "./Grid";
import { exportRecord, verifyReplay } from "./records";
import { Progress, ScenarioField, spent } from "./Runs";
import { Scores } from "./Scores";
import { useTrials } from "./trials";

const VARIANTS_LISTED = 24;

export function Run({ run, tab }: { run: string; tab: string }) {
  const answer = useAnswer("troupe/run", { run }, runChanges.value);
  const trials = useTrials(run, answer.value?.run.total);
  return (
    <Await for={answer} whole="run">
      {(known) => (
        <div class="split">
          <div class="centre">
            <Header
              title={known.run.name}
              about={
                <>
                  <Status of={known.run.status} />
                  <span class="mono">{run}</span>
                  <span>{ago(known.run.startedMs)}</span>
                </>
              }
            >
              <Controls entry={known.run} />
            </Header>
            <Tabs
              label="Parts of the run"
              current={tab}
              tabs={["trials", "scores"]}
              to={(tab) => href(["runs", run, tab])}
            />
            {tab === "scores" ? (
              <Scores summary={known.summary} />
            ) : (
              <Await for={trials}>{(table) => <Grid table={table} summary={known.summary} />}</Await>
            )}
          </div>
          <Standing {...known} />
        </div>
      )}
    </Await>
  );
}

function Controls({ entry }: { entry: RunEntry }) {
  const { run, isLive, isCancelled } = entry;
  const hasWork = !isCancelled && entry.completed < entry.total;
  const resume = () =>
    openDialog({
      title: "Resume the run",
      verb: "Resume",
      body: (
        <>
          <p>No finished call is made again.</p>
          <SettingsField example="limits.max_cost=10" />
        </>
      ),
      submit: ({ sets }) => command("troupe/resume", { run, sets: settingsOf(sets) }),
    });
  const extend = () =>
    openDialog({
      title: "Extend the run",
      verb: "Extend",
      body: (
        <>
          <p>Runs only the variants, tasks and repeats that it lacks.</p>
          <ScenarioField hint="By default, the run's own as it is now." />
          <SettingsField example="repeats=5" />
        </>
      ),
      submit: ({ file, sets }) => command("troupe/extend", { run, file: file || undefined, sets: settingsOf(sets) }),
    });
  const cancel = () =>
    openDialog({
      title: "Cancel the run?",
      verb: "Cancel the run",
      isDestructive: true,
      body: <p>It stops at once, and cannot be resumed. Finished trials are kept.</p>,
      submit: () => command("troupe/cancel", { run }),
    });
  return (
    <>
      {isLive && <Button act={() => command("troupe/pause", { run })}>Pause</Button>}
      {!isLive && hasWork && (
        <Button class="primary" act={resume}>
          Resume
        </Button>
      )}
      {hasWork && <Button act={cancel}>Cancel</Button>}
      {!isLive && !isCancelled && <Button act={extend}>Extend</Button>}
      {!isLive && <Button act={() => verifyReplay({ run })}>Verify replay</Button>}
      <Button act={() => exportRecord({ run }, run)}>Export</Button>
    </>
  );
}

function Standing({ run, summary, maxCost }: Answers["troupe/run"]) {
  const { completed, errored, paused, cancelled, unfinished } = summary.trials;
  const counts = Object.entries({
    Completed: completed,
    Errored: errored,
    Paused: paused,
    Cancelled: cancelled,
    "To go": unfinished,
  });
  const judged = summary.judge_cost_usd ?? 0;
  const total = (summary.cost_usd ?? run.dollars) + judged;
  return (
    <aside class="inspector" aria-label="Inspector">
      <div class="scroll padded">
        <h2>Trials</h2>
        <Progress run={run} />
        <Facts of={Object.fromEntries(counts.map(([name, number]) => [name, number ? whole(number) : null]))} />
        {run.waiting > 0 && <a href="#/inbox">{count(run.waiting, "approval")} in the inbox</a>}
        {summary.unmet.map((unmet) => (
          <Problem>{unmet}</Problem>
        ))}
        {Object.entries(summary.errors).map(([error, trials]) => (
          <Problem>
            {count(trials, "trial")}: {error}
          </Problem>
        ))}
        <h2>Spend</h2>
        <p>
          <b class="figure">{summary.cost_usd === null ? spent(run) : dollars(total)}</b>{" "}
          <span class="faint">{maxCost === null ? "with no cap" : `of ${dollars(maxCost)}`}</span>
        </p>
        {maxCost !== null && (
          <progress
            aria-label="Spend against the cap"
            class={total > 0.8 * maxCost ? "warn" : ""}
            value={total}
            max={maxCost}
          />
        )}
        {judged > 0 && <Facts of={{ Judges: dollars(judged) }} />}
        {summary.comparisons.length > 0 && (
          <>
            <h2>Winner</h2>
            <Facts
              of={Object.fromEntries(
                summary.comparisons.map(({ grader = "" }) => [grader, summary.winners[grader] ?? "none beyond chance"]),
              )}
            />
          </>
        )}
        {summary.variants.length > 1 && (
          <>
            <h2>Spend by variant</h2>
            <Facts
              of={Object.fromEntries(
                summary.variants
                  .slice(0, VARIANTS_LISTED)
                  .map(({ name, cost_usd }) => [name.replaceAll(",", ", "), dollars(cost_usd)]),
              )}
            />
            {summary.variants.length > VARIANTS_LISTED && (
              <small>and {whole(summary.variants.length - VARIANTS_LISTED)} more</small>
            )}
          </>
        )}
      </div>
    </aside>
  );
}
