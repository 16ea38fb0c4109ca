// What can be done with the record of a run or of one session: export it, and check that it replays.

import { count } from "#report/numbers.js";
import { ask } from "../host/connection";
import { useAnswer } from "../host/hooks";
import { Await, Field, Problem } from "../ui/controls";
import { openDialog } from "../ui/dialog";
import { download } from "../ui/text";

type Target = { run: string } | { session: string };

const FORMATS: Record<string, [label: string, ending: string]> = {
  html: ["HTML report", "html"],
  jsonl: ["JSON Lines", "jsonl"],
  csv: ["CSV", "csv"],
  junit: ["JUnit XML", "xml"],
  atif: ["ATIF trajectories", "atif.jsonl"],
};

export const exportRecord = (target: Target, name: string) =>
  openDialog({
    title: "Export",
    verb: "Download",
    body: (
      <Field label="Format">
        <select name="format" aria-label="Format">
          {Object.entries(FORMATS).map(([format, [label]]) => (
            <option value={format}>{label}</option>
          ))}
        </select>
      </Field>
    ),
    submit: async ({ format }) =>
      download(`${name}.${FORMATS[format][1]}`, (await ask("troupe/export", { ...target, format })).text),
  });

export const verifyReplay = (target: Target) =>
  openDialog({ title: "Verify the replay", body: <Verdict target={target} /> });

const Verdict = ({ target }: { target: Target }) => (
  <Await for={useAnswer("troupe/replay", target)}>
    {({ trials, calls, differing, first }) => (
      <>
        <p>
          Played {count(trials, "trial")} again from {count(calls, "recorded call")}, with no model or tool called.
        </p>
        {first ? (
          <>
            <Problem>
              {count(differing, "trial")} went another way. The first is task {first.task}: {first.what}
            </Problem>
            <h3>Recorded</h3>
            <pre>{first.recorded}</pre>
            <h3>Replayed</h3>
            <pre>{first.replayed}</pre>
          </>
        ) : (
          <p class="good">The replay matches the record.</p>
        )}
      </>
    )}
  </Await>
);
