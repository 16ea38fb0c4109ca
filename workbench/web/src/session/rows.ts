// A turn as the rows of a transcript.

import type { Part, Turn } from "../host/protocol";

export interface Row {
  key: string;
  turn: Turn;
  /** Without one, the row is the turn's message or, if `isEnd`, its last line. */
  part?: Part;
  isEnd?: boolean;
  /** Who it is from, where that is not the agent of the row above. */
  speaker?: string;
  /** Its step, and which of that step's rounds in this turn. The host counts rounds across all turns. */
  place?: { step: string; round: number };
}
type PartRow = Row & { part: Part };

export const noteOf = (part?: Part) => (part?.kind === "systemNotification" ? part._meta.troupe : undefined);

export const isWaiting = (part: Part) =>
  part.kind === "toolCall"
    ? part.toolCall.status === "pending-confirmation"
    : part.kind === "inputRequest" && !part.response;

/** The key of the agent's turn that a part belongs to, if it belongs to one. */
function ownerOf(part: Part) {
  const note = noteOf(part);
  if (note?.kind === "turn") return note.key;
  const id =
    part.kind === "toolCall"
      ? part.toolCall.toolCallId
      : part.kind === "inputRequest"
        ? part.request.id
        : "id" in part
          ? part.id
          : "";
  return id.slice(0, id.lastIndexOf("/"));
}

function placed(turn: Turn) {
  const firstRounds = new Map<string, number>();
  const questions = new Set(
    turn.responseParts.flatMap((part) => (part.kind === "inputRequest" ? part.request.id : [])),
  );
  return turn.responseParts.flatMap((part, index): PartRow | [] => {
    // A question stands for the call that asked it.
    if (part.kind === "toolCall" && questions.has(part.toolCall.toolCallId)) return [];
    const note = noteOf(part);
    const at =
      note?.kind === "turn" || note?.kind === "verdict"
        ? note
        : part.kind === "toolCall"
          ? part.toolCall._meta?.troupe
          : undefined;
    if (at && !firstRounds.has(at.step)) firstRounds.set(at.step, at.round);
    const place = at && { step: at.step, round: at.round - (firstRounds.get(at.step) ?? 1) + 1 };
    return { key: `${turn.id}/${index}`, turn, part, place };
  });
}

/**
 * Agents that work at once send their parts interleaved. This puts each part under its own agent's heading, a delegate
 * among the parts of its parent, and whatever waits for a person last.
 */
function gathered(rows: PartRow[]) {
  const [groups, waiting, parents]: [PartRow[][], PartRow[], PartRow[][]] = [[], [], []];
  const owned = new Map<string, PartRow[]>();
  let last: PartRow[] | undefined;
  for (const row of rows) {
    const { part, turn } = row;
    const [note, owner] = [noteOf(part), ownerOf(part)];
    if (!turn.state && isWaiting(part)) {
      waiting.push(row);
      continue;
    }
    // What is resumed after an error goes below it.
    if (part.kind === "error") owned.clear();
    if (note?.kind === "turn") last = note.isDelegate ? parents.shift() : undefined;
    else if (note?.kind !== "note") last = owned.get(owner);
    if (!last) groups.push((last = []));
    last.push(row);
    if (owner) owned.set(owner, last);
    if (part.kind === "toolCall" && part.toolCall.toolName === "delegate" && part.toolCall.success !== false)
      parents.push(last);
  }
  return [...groups.flat(), ...waiting];
}

function attributed(rows: PartRow[]) {
  const agents = new Map<string, string>();
  let above = "";
  for (const row of rows) {
    const [note, owner] = [noteOf(row.part), ownerOf(row.part)];
    if (note?.kind === "turn") agents.set(owner, note.agent);
    else if (owner !== above) row.speaker = agents.get(owner);
    above = owner || above;
  }
  return rows;
}

const known = new WeakMap<Turn, Row[]>();

export function rowsOf(turn: Turn) {
  const rows = known.get(turn) ?? [
    { key: turn.id, turn },
    ...attributed(gathered(placed(turn))),
    { key: `${turn.id}/end`, turn, isEnd: true },
  ];
  known.set(turn, rows);
  return rows;
}
