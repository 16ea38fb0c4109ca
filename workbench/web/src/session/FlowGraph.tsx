// The flow's graph, with how far the last turn has come through it.

import type { Step } from "../host/extension";
import { noteOf, type Row } from "./rows";

const [WIDTH, HEIGHT, GAP, LANE, TOP] = [140, 42, 30, 52, 6];
const LONGEST_LABEL = 20;

type Point = { x: number; y: number };
type Standing = { state: string; round: number };

/** The host tells of a step's end only if others go on. Otherwise it runs until a step that needs it starts. */
function standings(flow: Step[], rows: Row[]) {
  const [last, steps] = [rows.at(-1), new Map<string, Standing>()];
  const open = new Set<string>();
  for (const { part, place } of rows.slice(rows.findLastIndex((row) => !row.part && !row.isEnd))) {
    const [note, call] = [noteOf(part), part?.kind === "toolCall" ? part.toolCall : undefined];
    if (!place) continue;
    let state = "done";
    if (note?.kind === "verdict" && note.verdict) state = note.verdict === "Approve" ? "approved" : "revise";
    if (note?.kind === "verdict" && part && "content" in part && part.content.endsWith(": skipped")) state = "skipped";
    if (call?.status === "pending-confirmation") state = "waiting";
    if (call?.toolName === "approve" && call.reason === "denied") state = "denied";
    steps.set(place.step, { state, round: place.round });
    flow.find(({ name }) => name === place.step)?.needs.forEach((need) => open.delete(need));
    const hasEnded =
      note?.kind === "verdict" || (call?.status === "completed" && ["run", "approve"].includes(call.toolName));
    open[hasEnded ? "delete" : "add"](place.step);
  }
  const ending = last?.isEnd ? last.turn.state : undefined;
  for (const [name, standing] of steps)
    if (open.has(name) && standing.state === "done" && ending !== "complete")
      standing.state = ending
        ? { error: open.size > 1 ? "stopped" : "failed", cancelled: "stopped" }[ending]
        : "running";
  return steps;
}

/** Each step is one column to the right of the last that it needs. */
function layOut(flow: Step[]) {
  const [columns, lanes] = [new Map<string, number>(), [] as number[]];
  const columnOf = (name: string): number => {
    const needs = flow.find((step) => step.name === name)?.needs ?? [];
    if (!columns.has(name)) columns.set(name, Math.max(-1, ...needs.map(columnOf)) + 1);
    return columns.get(name) ?? 0;
  };
  return new Map(
    flow.map((step) => {
      const column = columnOf(step.name);
      lanes[column] = (lanes[column] ?? -1) + 1;
      return [step.name, { step, x: 1 + column * (WIDTH + GAP), y: TOP + lanes[column] * LANE }];
    }),
  );
}

/** An edge that passes a column runs between the lanes, so that it does not seem to end at a step there. */
function edge(from: Point, to: Point) {
  const bend = (x: number, y: number, toY: number) => `C${x + GAP / 2},${y} ${x},${toY} ${x + GAP},${toY}`;
  const [x, y, toY, between] = [from.x + WIDTH, from.y + HEIGHT / 2, to.y + HEIGHT / 2, from.y + (HEIGHT + LANE) / 2];
  const way =
    to.x - x > GAP ? `${bend(x, y, between)} H${to.x - GAP} ${bend(to.x - GAP, between, toY)}` : bend(x, y, toY);
  return `M${x},${y} ${way} m-6,-4 l5,4 l-5,4`;
}

/** `text` is cut to leave room for all of `end`. */
function short(text: string, end: string) {
  const room = LONGEST_LABEL - end.length;
  return (text.length > room ? `${text.slice(0, room - 1)}…` : text) + end;
}

export function FlowGraph({ flow, rows }: { flow: Step[]; rows: Row[] }) {
  const [places, steps] = [layOut(flow), standings(flow, rows)];
  const nodes = [...places.values()];
  const [width, height] = [
    Math.max(...nodes.map(({ x }) => x)) + WIDTH + 2,
    Math.max(...nodes.map(({ y }) => y)) + HEIGHT + 18,
  ];
  const edges = nodes.flatMap(({ step, x, y }) => {
    const implied = step.needs.flatMap((need) => places.get(need)?.step.needs ?? []);
    const back = places.get(step.revises ?? "");
    return [
      ...step.needs
        .filter((need) => !implied.includes(need))
        .flatMap((need) => places.get(need) ?? [])
        .map((from) => <path d={edge(from, { x, y })} />),
      back && (
        <path
          class="back"
          d={`M${x + WIDTH / 2},${y + HEIGHT} V${height - 5} H${back.x + WIDTH / 2} V${back.y + HEIGHT}`}
        >
          <title>A revision goes back here</title>
        </path>
      ),
    ];
  });
  return (
    <div class="flow">
      <svg
        viewBox={`0 0 ${width} ${height}`}
        style={{ maxWidth: width, minWidth: width * 0.7 }}
        role="list"
        aria-label="Flow"
      >
        {edges}
        {nodes.map(({ step: { name, stage, by }, x, y }) => {
          const { state = "pending", round = 1 } = steps.get(name) ?? {};
          return (
            <g role="listitem" aria-label={`${name}: ${state}`} class={state} transform={`translate(${x} ${y})`}>
              <title>{`${name}${stage ? `, in the stage ${stage}` : ""}: ${by}`}</title>
              <rect width={WIDTH} height={HEIGHT} rx={7} />
              <text x={10} y={17} class="name">
                {short(stage && stage !== name ? `${name} (${stage})` : name, round > 1 ? ` ×${round}` : "")}
              </text>
              <text x={10} y={33}>
                {short(by, state === "pending" ? "" : ` · ${state}`)}
              </text>
            </g>
          );
        })}
      </svg>
    </div>
  );
}
