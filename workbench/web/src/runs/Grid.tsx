// The grid of tasks by variants, with one mark for each trial.

import { bounds, count, decimal, rounded } from "#report/numbers.js";
import { useMemo, useState } from "preact/hooks";
import type { RunSummary, Trial } from "../host/extension";
import { adjust, adjusted, go, href, route, sessionHref, sessionUri } from "../route";
import { Button, Empty, Search, Select, toneOf } from "../ui/controls";
import { VirtualList } from "../ui/VirtualList";
import { gradersOf } from "./Scores";
import type { Table } from "./trials";

const COLUMNS_AT_ONCE = 24;
const MARKS_IN_A_CELL = 100;
const ROW_HEIGHT = 28;
/** With more repeats than this, a mark is a sliver with only its colour. */
const MOST_LABELLED = 10;
const SIGNS: Partial<Record<string, string>> = {
  completed: "✓",
  errored: "!",
  waiting: "?",
  paused: "‖",
  cancelled: "×",
};
const MOVES: Partial<Record<string, [rows: number, marks: number]>> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
};

/** Where a variant's name may be broken. */
const wordsOf = (name: string) => name.split(/(?<=[,=])/);

export function Grid({ table, summary }: { table: Table; summary: RunSummary }) {
  const graders = gradersOf(summary);
  const { grader = graders[0], search = "", show = "", from = "0" } = route.value.query;
  const [picked, setPicked] = useState<string[]>();
  const variants = summary.variants.slice(+from, +from + COLUMNS_AT_ONCE);
  const tasks = useMemo(
    () =>
      table.tasks.filter((task) => {
        const trials = () => [...(table.cells.get(task)?.values() ?? [])].flat();
        if (!task.toLowerCase().includes(search.toLowerCase())) return false;
        if (show === "differing")
          return (
            new Set(
              trials()
                .map((trial) => trial.scores[grader])
                .filter((score) => score != null),
            ).size > 1
          );
        return (
          !show || trials().some((trial) => (show === "low" ? (trial.scores[grader] ?? 1) < 1 : trial.status === show))
        );
      }),
    [table, search, show, grader],
  );
  const repeats = Math.min(
    MARKS_IN_A_CELL,
    Math.ceil(Math.max(...variants.map(({ trials }) => trials.total)) / table.tasks.length),
  );
  const isDense = repeats > MOST_LABELLED;
  const longestTask = useMemo(() => table.tasks.reduce((most, task) => Math.max(most, task.length), 0), [table]);
  const longestWord = Math.max(...variants.flatMap(({ name }) => wordsOf(name).map((word) => word.length)));
  const sizes = {
    "--columns": variants.length,
    "--column": `${Math.max(124, Math.min(240, longestWord * 9), repeats * (isDense ? 8 : 30))}px`,
    "--tasks": `clamp(110px, ${longestTask * 7.5 + 24}px, 22vw)`,
  };
  const pick = (event: Event, id: string) => {
    event.preventDefault();
    if (picked?.length === 1 && picked[0] !== id) go(href(["compare", picked[0], id]));
    else setPicked(picked?.length ? [] : [id]);
  };
  const mark = ({ id, task, variant, repeat, status, stage, scores }: Trial) => {
    const score = scores[grader];
    const about = `Task ${task}, ${variant}, repeat ${repeat}: ${status}${score == null ? "" : `, ${grader} ${rounded(score)}`}`;
    return (
      <a
        key={id}
        href={sessionHref(sessionUri(id))}
        tabIndex={-1}
        title={about}
        aria-label={about}
        class={`mark ${score == null ? toneOf(status) : "scored"} ${picked?.includes(id) ? "picked" : ""}`}
        style={{ "--share": Math.max(0, Math.min(1, score ?? 0)) }}
        onClick={(event) => picked && pick(event, id)}
        onKeyDown={(event) => event.key === " " && pick(event, id)}
      >
        {score == null ? (SIGNS[status] ?? (repeats < 3 && stage ? stage : "…")) : rounded(score)}
      </a>
    );
  };
  const row = (task: string) => (
    <div class="grid-row">
      <span title={task}>
        <bdi>{task}</bdi>
      </span>
      {variants.map(({ name }) => {
        const trials = (table.cells.get(task)?.get(name) ?? [])
          .toSorted((a, b) => a.repeat - b.repeat)
          .slice(0, MARKS_IN_A_CELL);
        return (
          <div>
            {trials.map(mark)}
            {Array.from({ length: repeats - trials.length }, () => (
              <i class="mark" />
            ))}
          </div>
        );
      })}
    </div>
  );
  const head = (
    <div class="grid-row head">
      <span>Task</span>
      {variants.map(({ name, scores }) => (
        <div title={name}>
          <b>{wordsOf(name).map((word) => [word, <wbr />])}</b>
          {grader in scores && (
            <small>
              {decimal(scores[grader].mean)} {bounds(scores[grader])}
            </small>
          )}
        </div>
      ))}
    </div>
  );
  const pages = summary.variants.flatMap((_, at): [string, string][] =>
    at % COLUMNS_AT_ONCE ? [] : [[`${at}`, `Variants from ${at + 1}`]],
  );
  return (
    <div class="fill" style={sizes}>
      <div class="row toolbar">
        <Search label="Find a task" value={search} search={(search) => adjust({ search })} />
        <Select
          label="Show"
          value={show}
          choose={(show) => adjust({ show })}
          options={[
            ["", "All tasks"],
            ["low", "Scored below 1"],
            ["differing", "Scores differ"],
            ["errored", "Errored"],
            ["running", "Running"],
            ["waiting", "Waiting"],
          ]}
        />
        {graders.length > 1 && (
          <Select label="Grader" value={grader} options={graders} choose={(grader) => adjust({ grader })} />
        )}
        {pages.length > 1 && (
          <Select label="Variants" value={from} options={pages} choose={(from) => adjust({ from })} />
        )}
        <span class="faint grow" role="status">
          {picked ? `Choose ${picked.length ? "a second trial" : "two trials"}` : count(tasks.length, "task")}
        </span>
        <Button aria-pressed={!!picked} act={() => setPicked(picked ? undefined : [])}>
          Compare two
        </Button>
      </div>
      {tasks.length === 0 ? (
        <Empty title="No task matches" />
      ) : (
        <VirtualList
          class={isDense ? "grid dense" : "grid"}
          label="Trials"
          name={adjusted({})}
          items={tasks}
          row={row}
          head={head}
          height={ROW_HEIGHT}
          onKeyDown={move}
        />
      )}
    </div>
  );
}

/** The grid is one stop for Tab, and the arrows go from mark to mark. */
function move(event: KeyboardEvent) {
  const [step, grid, from] = [MOVES[event.key], event.currentTarget as HTMLElement, event.target as HTMLElement];
  if (!step) return;
  event.preventDefault();
  const marksIn = (index: number) => [...grid.querySelectorAll<HTMLElement>(`[data-index="${index}"] a`)];
  const index = from.closest<HTMLElement>("[data-index]")?.dataset.index;
  if (index === undefined)
    return marksIn(Math.ceil(grid.scrollTop / ROW_HEIGHT))
      .at(0)
      ?.focus();
  const marks = marksIn(+index + step[0]);
  marks.at(Math.max(0, Math.min(marks.length - 1, marksIn(+index).indexOf(from) + step[1])))?.focus();
}
