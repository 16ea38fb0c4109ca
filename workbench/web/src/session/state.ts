// A session as its views need it: its chat as a flat list of rows, and what the host says about it.

import { useMemo } from "preact/hooks";
import { runChanges, useAnswer, useChannel } from "../host/hooks";
import type { Part, Turn } from "../host/protocol";
import { reduceChat, reduceSession } from "../host/reducers";

export interface Row {
  key: string;
  turn: Turn;
  /** Without one, the row is the turn's message or, if `isEnd`, its last line. */
  part?: Part;
  isEnd?: boolean;
  /** Who it is from, where that is not the agent of the heading above. */
  speaker?: string;
  /** Its step, and which of that step's rounds in this turn. The host counts rounds across all turns. */
  place?: { step: string; round: number };
}

export const noteOf = (part?: Part) => (part?.kind === "systemNotification" ? part._meta.troupe : undefined);

const known = new WeakMap<Turn, Row[]>();

function rowsOf(turn: Turn) {
  const cached = known.get(turn);
  if (cached) return cached;
  const agents = new Map<string, string>();
  const firstRounds = new Map<string, number>();
  let above = "";
  const parts = turn.responseParts.map((part, index): Row => {
    const note = noteOf(part);
    if (note?.kind === "turn") agents.set((above = note.key), note.agent);
    const id = part.kind === "toolCall" ? part.toolCall.toolCallId : "id" in part ? part.id : "";
    const owner = id.slice(0, id.lastIndexOf("/"));
    const at =
      note?.kind === "turn" || note?.kind === "verdict"
        ? note
        : part.kind === "toolCall"
          ? part.toolCall._meta?.troupe
          : undefined;
    if (at && !firstRounds.has(at.step)) firstRounds.set(at.step, at.round);
    const place = at && { step: at.step, round: at.round - (firstRounds.get(at.step) ?? 1) + 1 };
    return { key: `${turn.id}/${index}`, turn, part, place, speaker: owner === above ? undefined : agents.get(owner) };
  });
  const rows = [{ key: turn.id, turn }, ...parts, { key: `${turn.id}/end`, turn, isEnd: true }];
  known.set(turn, rows);
  return rows;
}

export function useSession(uri: string) {
  const session = useChannel(uri, reduceSession);
  const chat = useChannel(session.value?.defaultChat, reduceChat);
  const { turns, activeTurn } = chat.value ?? {};
  const past = useMemo(() => turns?.flatMap(rowsOf) ?? [], [turns]);
  const rows = useMemo(() => (activeTurn ? past.concat(rowsOf(activeTurn)) : past), [past, activeTurn]);
  // Words that stream in change nothing but the transcript.
  const inspection = useAnswer(
    "troupe/inspect",
    chat.value && { session: uri },
    `${runChanges.value} ${rows.at(-2)?.key} ${!activeTurn}`,
  );
  return { title: session.value?.title, chat: session.error ? { error: session.error } : chat, rows, inspection };
}
