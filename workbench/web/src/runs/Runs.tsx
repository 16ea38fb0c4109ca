// Every run, the newest first, and the way to start one.

import { dollars, whole } from "#report/numbers.js";
import { command } from "../host/connection";
import type { RunEntry } from "../host/extension";
import { runChanges, useAnswer } from "../host/hooks";
import { go, href, route } from "../route";
import { Await, Button, Empty, Field, Header, Status } from "../ui/controls";
import { openDialog, SettingsField, settingsOf } from "../ui/dialog";
import { Pager } from "../ui/Pager";
import { ago, baseName } from "../ui/text";

export function statusOf(run: RunEntry) {
  if (run.isCancelled) return "cancelled";
  if (run.isLive) return "running";
  if (run.waiting > 0) return "waiting";
  if (run.completed + run.errored < run.total) return "paused";
  return run.errored > 0 ? "errored" : "completed";
}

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
  const shown = runs.value?.items.filter((run) => !run.session) ?? [];
  return (
    <>
      <Header title="Runs">
        <Button class="primary" act={start}>
          Start a run
        </Button>
      </Header>
      <div class="page">
        <Await for={runs}>
          {({ nextCursor }) => (
            <>
              {shown.length === 0 ? (
                <Empty title="No runs yet">
                  <p>
                    A run takes each task of a scenario through each of its variants. <code>troupe init</code> writes a
                    scenario to start from.
                  </p>
                  <a href="#/compose">Or talk to a team</a>
                </Empty>
              ) : (
                <table class="table">
                  <thead>
                    <tr>
                      <th>Run</th>
                      <th>Status</th>
                      <th>Trials</th>
                      <th>Project</th>
                      <th class="number">Errors</th>
                      <th class="number">Cost</th>
                      <th class="number">Started</th>
                    </tr>
                  </thead>
                  <tbody>
                    {shown.map((run) => (
                      <tr key={run.run}>
                        <td>
                          <a href={href(["runs", run.run])}>{run.name}</a> <small class="mono">{run.run}</small>
                        </td>
                        <td>
                          <Status of={statusOf(run)} />
                        </td>
                        <td>
                          <Progress run={run} />
                        </td>
                        <td>{baseName(run.project)}</td>
                        <td class="number">{run.errored || "–"}</td>
                        <td class="number">{spent(run)}</td>
                        <td class="number">{ago(run.startedMs)}</td>
                      </tr>
                    ))}
                  </tbody>
                </table>
              )}
              <Pager next={nextCursor} />
            </>
          )}
        </Await>
      </div>
    </>
  );
}
