// One trial in full, read from the page only when it is opened.

import { embedded, summary, tasks } from "./data.js";
import { button, html } from "./dom.js";
import { aside, switched, table } from "./layout.js";
import { count, decimal, dollars, duration, whole } from "./numbers.js";

/**
 * @typedef {{name: string, arguments: string, result: {output: string, failed: boolean} | null}} ToolUse
 * @typedef {{kind: "reply", model: string, text: string, reasoning: string, calls: ToolUse[], duration_ms: number,
 *   usage: {input: number, output: number} | null}} Reply
 * @typedef {Reply | {kind: "prompt", text: string, attachments: string[]} | {kind: "note", title: string, text: string}} Entry
 * @typedef {{step: string, round: number, copy: number, session: number, agent: string | null, phase: string | null,
 *   sparks: string[], is_grading: boolean, entries: Entry[]}} Turn
 * @typedef {{outcome: string | null, output: string | null, error: string | null, scores: Record<string, number>,
 *   reasons: Record<string, string>, fields: Record<string, unknown>, model_calls: number, input_tokens: number,
 *   output_tokens: number, cost_usd: number | null, duration_ms: number}} Line
 */

/** Shows the repeats of one variant on one task. @param {import("./data.js").Trial[]} repeats */
export function openTrials(repeats) {
  const title = `${summary.variants[repeats[0].variant].name} · task ${tasks[repeats[0].task].id}`;
  const names = repeats.map(
    (trial) => `Repeat ${trial.repeat}${trial.status === "completed" ? "" : `, ${trial.status}`}`,
  );
  const dialog = html("dialog", { "aria-label": title });
  dialog.append(
    html(
      "header",
      {},
      html("h2", {}, title),
      button("Close", () => dialog.close()),
    ),
    switched(names, (index) => trialView(repeats[index])),
  );
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}

/** @param {import("./data.js").Trial} trial */
function trialView(trial) {
  /** @type {{line: Line, turns: Turn[], diff: string} | null} */
  const transcript = embedded(`trial-${trial.id}`);
  if (!transcript) {
    const command = `troupe show ${summary.run} --trial ${trial.id}`;
    return [
      scoreTable(trial.scores, {}),
      ...passage("This transcript is left out of the report. To read it:", command),
    ];
  }
  const { line, turns, diff } = transcript;
  const facts = [
    `Trial ${trial.id}`,
    line.outcome ?? trial.status,
    count(line.model_calls, "model call"),
    count(line.input_tokens + line.output_tokens, "token"),
    `cost ${dollars(line.cost_usd)}`,
    duration(line.duration_ms),
  ];
  const fields = Object.entries(line.fields).flatMap(([name, value]) =>
    passage(name, typeof value === "string" ? value : JSON.stringify(value)),
  );
  return [
    html("p", { class: "aside" }, facts.join(" · ")),
    line.error !== null && html("p", { class: "finding warning" }, line.error),
    scoreTable(line.scores, line.reasons),
    html("details", {}, html("summary", { class: "aside" }, "The task's fields"), fields),
    ...(line.output ? [html("h3", {}, "Output"), html("pre", {}, line.output)] : []),
    html("h3", {}, "Transcript"),
    ...turns.map(turnView),
    ...(diff ? [html("h3", {}, "Changes to the workspace"), diffView(diff)] : []),
  ];
}

/** @param {Record<string, number>} scores @param {Record<string, string>} reasons */
function scoreTable(scores, reasons) {
  const rows = Object.keys({ ...scores, ...reasons }).map((name) => [name, decimal(scores[name]), reasons[name]]);
  return rows.length > 0 && html("figure", {}, table(["Grader", "Score", "Reason"], rows, "prose"));
}

/** @param {string} title @param {string} text @param {boolean} isFault */
function passage(title, text, isFault = false) {
  return [html("div", { class: isFault ? "aside warning" : "aside" }, title), text !== "" && html("pre", {}, text)];
}

/** @param {Turn} turn */
function turnView(turn) {
  const title = [turn.is_grading && "grading", turn.step, turn.agent].filter(Boolean).join(" · ");
  const details = [
    turn.round > 1 && `round ${turn.round}`,
    turn.copy > 0 && `copy ${turn.copy + 1}`,
    turn.session > 0 && "delegated",
    turn.phase && `phase: ${turn.phase}`,
    turn.sparks.length > 0 && `sparks: ${turn.sparks.join(", ")}`,
  ];
  const heading = title && html("h4", {}, `${title} `, aside(details.filter(Boolean).join(" · ")));
  return html("div", { class: "turn" }, heading, turn.entries.flatMap(entryView));
}

/** @param {Entry} entry */
function entryView(entry) {
  if (entry.kind === "note") return passage(entry.title, entry.text);
  if (entry.kind === "prompt") return passage(["Prompt", ...entry.attachments].join(" · "), entry.text);
  const usage = entry.usage ? ` · ${whole(entry.usage.input)} tokens in, ${whole(entry.usage.output)} out` : "";
  return [
    ...passage(`${entry.model}${usage} · ${duration(entry.duration_ms)}`, entry.text),
    entry.reasoning &&
      html("details", {}, html("summary", { class: "aside" }, "Reasoning"), html("pre", {}, entry.reasoning)),
    ...entry.calls.flatMap(({ name, arguments: given, result }) => [
      ...passage(`Calls ${name}`, given),
      ...passage(
        result ? (result.failed ? "It failed" : "It returned") : "No result",
        result?.output ?? "",
        result?.failed,
      ),
    ]),
  ];
}

/** @param {string} diff */
function diffView(diff) {
  /** @type {Record<string, string>} */
  const kinds = { "+": "added", "-": "removed" };
  return html(
    "pre",
    {},
    diff.split(/^/m).map((line) => (kinds[line[0]] ? html("span", { class: kinds[line[0]] }, line) : line)),
  );
}
