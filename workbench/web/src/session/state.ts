// A session as its views need it: its chat as a flat list of rows, and what the host says about it.

import { useMemo } from "preact/hooks";
import { runChanges, useAnswer, useChannel } from "../host/hooks";
import { reduceChat, reduceSession } from "../host/reducers";
import { rowsOf } from "./rows";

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
