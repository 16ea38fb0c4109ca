// Beside a session: its result and its team, or the timeline of its calls.

import { count, dollars, duration, rounded, whole } from "#report/numbers.js";
import { useMemo } from "preact/hooks";
import type { Call, Inspection } from "../host/extension";
import type { Loaded } from "../host/hooks";
import { adjusted, route } from "../route";
import { Await, Chip, Empty, Facts, Problem, Tabs } from "../ui/controls";
import { VirtualList } from "../ui/VirtualList";

export function Inspector({ inspection }: { inspection: Loaded<Inspection> }) {
  const { inspect = "overview" } = route.value.query;
  return (
    <aside class="inspector" aria-label="Inspector">
      <Tabs
        label="Parts of the inspector"
        current={inspect}
        tabs={["overview", "timeline"]}
        to={(inspect) => adjusted({ inspect })}
      />
      <Await for={inspection}>
        {(about) => (inspect === "timeline" ? <Timeline calls={about.calls} /> : <Overview about={about} />)}
      </Await>
    </aside>
  );
}

function Overview({ about: { result, agents, calls } }: { about: Inspection }) {
  const graders = Object.keys({ ...result?.scores, ...result?.reasons });
  return (
    <div class="scroll padded">
      {result && (
        <>
          <h2>Totals</h2>
          <Facts
            of={{
              Outcome: result.outcome,
              Cost: dollars(result.cost_usd),
              "Tokens in": whole(result.input_tokens),
              "Tokens out": whole(result.output_tokens),
              Calls: whole(calls.length),
              "Working time": duration(result.duration_ms),
            }}
          />
          {result.error && <Problem>{result.error}</Problem>}
        </>
      )}
      {graders.length > 0 && <h2>Scores</h2>}
      {graders.map((grader) => {
        const score = result?.scores[grader];
        return (
          <div class="member">
            <Facts of={{ [grader]: <b>{score === undefined ? "no score" : rounded(score)}</b> }} />
            <p>{result?.reasons[grader]}</p>
          </div>
        );
      })}
      <h2>Team</h2>
      {agents.map(({ name, model, cli, sparks, tools, mode, toolbox }) => (
        <div class="member">
          <div class="row">
            <b>{name}</b>
            {cli && <Chip>CLI</Chip>}
          </div>
          <div class="mono faint">{model}</div>
          <Facts
            of={{
              Sparks: sparks.join(", ") || null,
              Tools: (!cli && tools.join(", ")) || null,
              Mode: mode,
              Toolbox: toolbox,
            }}
          />
        </div>
      ))}
    </div>
  );
}

/** The bars leave out the time in which no call ran, since a person's pause would dwarf all else. */
function spans(calls: Call[]) {
  const starts = new Map<Call, number>();
  let [idle, reached] = [0, 0];
  for (const call of calls.toSorted((a, b) => a.endedMs - a.durationMs - (b.endedMs - b.durationMs))) {
    idle += Math.max(0, call.endedMs - call.durationMs - reached);
    reached = Math.max(reached, call.endedMs);
    starts.set(call, call.endedMs - call.durationMs - idle);
  }
  return { starts, total: Math.max(1, reached - idle) };
}

function Timeline({ calls }: { calls: Call[] }) {
  const { starts, total } = useMemo(() => spans(calls), [calls]);
  if (calls.length === 0) return <Empty title="No calls yet" />;
  const row = (call: Call) => (
    <div class={`call ${call.kind}`} title={new Date(call.endedMs - call.durationMs).toLocaleString()}>
      <div>
        <span class="mono">{call.name}</span>
        <span>{duration(call.durationMs)}</span>
      </div>
      <small>
        <span>{call.step}</span>
        {call.kind === "model" && (
          <span>
            {call.inputTokens !== null && `${whole(call.inputTokens)} in · ${whole(call.outputTokens ?? 0)} out · `}
            {call.dollars === null ? "no price" : dollars(call.dollars)}
          </span>
        )}
      </small>
      <i
        style={{
          marginLeft: `${(99 * (starts.get(call) ?? 0)) / total}%`,
          width: `${(99 * call.durationMs) / total}%`,
        }}
      />
    </div>
  );
  return (
    <>
      <small class="padded">
        {count(calls.length, "call")} in {duration(total)}, without waits
      </small>
      <VirtualList label="Calls" items={calls} row={row} height={60} />
    </>
  );
}
