// A tool call: what it was asked to do, as a command or a diff where it is one, and what came of it.

import type { ToolCall } from "../host/protocol";
import { Status, type Children } from "../ui/controls";
import { Diff } from "../ui/Diff";
import { Markdown } from "../ui/Markdown";
import { visible } from "../ui/text";

function argumentsOf(input: string): Record<string, unknown> {
  try {
    return { ...(JSON.parse(input) as object) };
  } catch {
    return {};
  }
}

const signed = (sign: string, text: string) =>
  text
    .replace(/\n$/, "")
    .split("\n")
    .map((line) => `${sign}${line}\n`)
    .join("");

function quoted(word: string) {
  if (/^[\w@%+=:,./-]+$/.test(word)) return word;
  return word.includes("'") && !/["$`\\!]/.test(word) ? `"${word}"` : `'${word.replaceAll("'", "'\\''")}'`;
}

export function ToolInput({ call: { toolName, toolInput, invocationMessage } }: { call: ToolCall }) {
  const input = toolInput || invocationMessage || "";
  const { path, content, old, new: replacement, all, patch, argv, command, agent, task } = argumentsOf(input);
  const change = (lines: string) => (
    <Diff patch={`*** Begin Patch\n*** Update File: ${JSON.stringify(path).slice(1, -1)}\n${lines}`} />
  );
  if (toolName === "approve") return <Markdown text={input} />;
  if (toolName === "write_file" && typeof path === "string" && typeof content === "string")
    return change(`@@ the whole file\n${signed("+", content)}`);
  if (
    toolName === "edit_file" &&
    typeof path === "string" &&
    typeof old === "string" &&
    typeof replacement === "string"
  )
    return change(`${all ? "@@ wherever it occurs\n" : ""}${signed("-", old)}${signed("+", replacement)}`);
  if (toolName === "delegate" && typeof agent === "string" && typeof task === "string")
    return <pre>{visible(`To ${agent}: ${task}`)}</pre>;
  if (toolName === "apply_patch" && typeof patch === "string") return <Diff patch={patch} />;
  if (toolName === "run_command" && Array.isArray(argv))
    return <pre>$ {visible(argv.map(String).map(quoted).join(" "))}</pre>;
  if (toolName === "execute" && typeof command === "string") return <pre>$ {visible(command)}</pre>;
  return input && input !== toolName ? <pre>{visible(input)}</pre> : null;
}

function statusOf({ status, success, reason, toolName }: ToolCall) {
  if (status === "cancelled") return reason ?? "cancelled";
  if (status !== "completed") return "running";
  return success ? (toolName === "approve" ? "approved" : "done") : "failed";
}

export function ToolUse({ call, children }: Children & { call: ToolCall }) {
  const output = call.content?.map(({ text }) => text).join("\n") || call.reasonMessage;
  return (
    <div class="card">
      <div class="row">
        <b class="mono">{call.toolName}</b>
        <Status of={statusOf(call)} />
        <small class="grow">
          {call.toolName !== "approve" && call.confirmed === "user-action" && "allowed by a person"}
        </small>
        {children}
      </div>
      {call.toolName === "approve" ? (
        <details>
          <summary class="faint">What was shown</summary>
          <ToolInput call={call} />
        </details>
      ) : (
        <ToolInput call={call} />
      )}
      {output && <pre class="output">{visible(output)}</pre>}
    </div>
  );
}
