// Every run, the newest first, and the way to start one.

import { dollars, whole } from "#report/numbers.js";
import { command } from "../host/connection";
import type { RunEntry } from "../host/extension";
import { runChanges, useAnswer } from "../host/hooks";
import { go, href, route } from "../route";
import { Await, Button, Empty, Field, Header, Status } from "../ui/controls";
import { openDialog, SettingsField, settingsOf } from "../ui/dialog";
import { PagedTable } from "../ui/PagedTable";
import { ago, baseName } from "../ui/text";

export const spent = (run: RunEntry) =>
  run.unpriced === 0 ? dollars(run.dollars) : run.dollars > 0 ? `over ${dollars(run.dollars)}` : "unknown";

export const Progress = ({ run }: { run: RunEntry }) => (
  <span class="progress">
    <progress aria-label="Trials that have ended" value={run.completed + run.errored} max={run.total} />
    {whole(run.completed + run.errored)} of {whole(run.total)}
  </span>
);

export function ScenarioField({ hint }: { hint?: string }) {
  const files = useAnswer("troupe/library", {}).value?.scenarios ?? [];
  return (
    <Field label="Scenario file" hint={hint}>
      <input
        name="file"
        list="scenarios"
        class="mono"
        required={!hint}
        autocomplete="off"
        placeholder={files[0] && baseName(files[0])}
      />
      <datalist id="scenarios">
        {files.map((file) => (
          <option value={file} />
        ))}
      </datalist>
    </Field>
  );
}

const start = () =>
  openDialog({
    title: "Start a run",
    verb: "Start",
    body: (
      <>
        <ScenarioField />
        <SettingsField example="limits.max_cost=5" />
      </>
    ),
    submit: async ({ file, sets }) =>
      go(href(["runs", (await command("troupe/start", { file, sets: settingsOf(sets) })).run])),
  });

export function Runs() {
  const runs = useAnswer("troupe/runs", { cursor: route.value.query.cursor, limit: 200 }, runChanges.value);
  return (
    <>
      <Header title="Runs">
        <Button class="primary" act={start}>
          Start a run
        </Button>
      </Header>
      <div class="page">
        <Await for={runs}>
          {({ items, nextCursor }) => (
            <PagedTable
              items={items}
              next={nextCursor}
              keyOf={({ run }) => run}
              columns={{
                Run: ({ run, name }) => (
                  <>
                    <a href={href(["runs", run])}>{name}</a> <small class="mono">{run}</small>
                  </>
                ),
                Status: (run) => <Status of={run.status} />,
                Trials: (run) => <Progress run={run} />,
                Project: (run) => baseName(run.project),
              }}
              numbers={{ Errors: (run) => run.errored || "–", Cost: spent, Started: (run) => ago(run.startedMs) }}
            >
              <Empty title="No runs yet">
                <p>
                  A run takes each task of a scenario through each of its variants. <code>troupe init</code> writes a
                  scenario to start from.
                </p>
                <a href="#/compose">Or talk to a team</a>
              </Empty>
            </PagedTable>
          )}
        </Await>
      </div>
    </>
  );
}
