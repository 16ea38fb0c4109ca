// A unified diff, file by file and with its line numbers.

import { count } from "#report/numbers.js";
import { useMemo, useState } from "preact/hooks";
import { Button } from "./controls";
import { visible } from "./text";

interface Line {
  kind: "added" | "removed" | "same" | "hunk";
  text: string;
  old?: number;
  now?: number;
}
interface File {
  path: string;
  lines: Line[];
}

const LINES_AT_ONCE = 300;
const FILES_AT_ONCE = 30;

/** A name may hold " b/", so the first pattern is for the usual case of one name said twice. */
const UNIFIED_HEADERS = [
  /^diff --git ("?)a\/(.*)\1 \1b\/\2\1$/,
  /^(?:diff --git .* (?="?b\/)|The binary file (?="?b\/)|--- |\+\+\+ )("?)(?:[ab]\/)?(.*?)\1(?:\t| has changed)?$/,
];
const ENVELOPE_HEADERS = [/^\*\*\* \w+ File: ()(.*)$/];
const ESCAPES: Partial<Record<string, string>> = { a: "\x07", b: "\b", t: "\t", n: "\n", v: "\v", f: "\f", r: "\r" };
const KINDS: Partial<Record<string, Line["kind"]>> = { "+": "added", "-": "removed", " ": "same" };

/** Git quotes an unusual name as C would, with its bytes in octal. */
const unquoted = (name: string) =>
  name.replace(/(?:\\[0-7]{3})+|\\(.)/g, (octal, letter?: string) =>
    letter
      ? (ESCAPES[letter] ?? letter)
      : new TextDecoder().decode(Uint8Array.from(octal.split("\\").slice(1), (byte) => parseInt(byte, 8))),
  );

function pathIn(line: string, headers: RegExp[]) {
  const [, quote, name] = headers.map((header) => header.exec(line)).find(Boolean) ?? [];
  return quote && name ? unquoted(name) : name;
}

function parse(patch: string) {
  const headers = patch.startsWith("*** Begin Patch") ? ENVELOPE_HEADERS : UNIFIED_HEADERS;
  const files: File[] = [{ path: "", lines: [] }];
  // While a hunk has lines left, none of them is a header, whatever it starts with.
  let [old, now, left] = [0, 0, 0];
  for (const text of patch.replace(/\n$/, "").split("\n")) {
    const path = left > 0 ? undefined : pathIn(text, headers);
    if (path && path !== "/dev/null" && path !== files.at(-1)?.path) files.push({ path, lines: [] });
    if (
      left <= 0 &&
      (/^(index |\*\*\* (Begin|End) Patch)/.test(text) || (path && /^(diff|---|\+\+\+|\*\*\* Update)/.test(text)))
    )
      continue;
    const line: Line = { kind: KINDS[text[0]] ?? "hunk", text };
    if (left > 0 && /^[- ]/.test(text)) [line.old, left] = [old++, left - 1];
    if (left > 0 && /^[+ ]/.test(text)) [line.now, left] = [now++, left - 1];
    const hunk = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/.exec(text);
    if (hunk) [old, now, left] = [+hunk[1], +hunk[3], +(hunk[2] ?? 1) + +(hunk[4] ?? 1)];
    files.at(-1)?.lines.push(line);
  }
  return files.filter(({ path, lines }) => path || lines.length > 0);
}

type Opener = { open?: (path: string) => string };

export function Diff({ patch, open }: { patch: string } & Opener) {
  const files = useMemo(() => parse(patch), [patch]);
  const [limit, setLimit] = useState(FILES_AT_ONCE);
  if (!patch.trim()) return <p class="faint">No differences.</p>;
  return (
    <div class="diff">
      {files.slice(0, limit).map((file) => (
        <FileDiff key={file.path} file={file} open={open} />
      ))}
      {files.length > limit && (
        <Button act={() => setLimit(limit + FILES_AT_ONCE)}>{count(files.length - limit, "more file")}</Button>
      )}
    </div>
  );
}

function FileDiff({ file: { path, lines }, open }: { file: File } & Opener) {
  const [limit, setLimit] = useState(LINES_AT_ONCE);
  const tally = (kind: Line["kind"]) => lines.filter((line) => line.kind === kind).length;
  return (
    <details open>
      <summary>
        <b>{visible(path)}</b> <span class="good">+{tally("added")}</span> <span class="bad">−{tally("removed")}</span>
        {open && <a href={open(path)}>View file</a>}
      </summary>
      {lines.slice(0, limit).map(({ kind, text, old, now }) => (
        <div class={`line ${kind}`}>
          <i>{old}</i>
          <i>{now}</i>
          <span>{visible(text)}</span>
        </div>
      ))}
      {lines.length > limit && (
        <Button act={() => setLimit(limit * 4)}>{count(lines.length - limit, "more line")}</Button>
      )}
    </details>
  );
}
