// The conversation, row by row.

import { duration, rounded, whole } from "#report/numbers.js";
import { ask, command, dispatch } from "../host/connection";
import type { Chat, Heading, Note, Part, Turn } from "../host/protocol";
import { go, href, sessionHref } from "../route";
import { Button, Chip, Problem, Status } from "../ui/controls";
import { openDialog, SettingsField, settingsOf } from "../ui/dialog";
import { Diff } from "../ui/Diff";
import { Markdown } from "../ui/Markdown";
import { complain } from "../ui/toasts";
import { VirtualList } from "../ui/VirtualList";
import { Approval, Inquiry } from "./requests";
import { isWaiting, noteOf, type Row } from "./rows";
import { ToolUse } from "./ToolUse";

const loading = new Set<string>();

export async function loadEarlier({ resource: channel, turnsNextCursor: cursor }: Chat) {
  if (!cursor || loading.has(channel + cursor)) return;
  loading.add(channel + cursor);
  await ask("fetchTurns", { channel, cursor }).catch(complain);
  loading.delete(channel + cursor);
}

interface Context {
  session: string;
  chat: Chat;
}

export function Transcript({ rows, reveal, ...context }: Context & { rows: Row[]; reveal?: number }) {
  const row = ({ turn, part, isEnd, speaker, place }: Row) => (
    <div class="entry">
      {speaker && <small>{speaker}</small>}
      {part ? (
        <Piece part={part} turn={turn} round={place?.round} {...context} />
      ) : isEnd ? (
        <Ending turn={turn} />
      ) : (
        <Request turn={turn} />
      )}
    </div>
  );
  return (
    <VirtualList
      class="transcript"
      label="Conversation"
      items={rows}
      row={row}
      height={52}
      keyOf={(row) => row.key}
      reveal={reveal}
      latest={rows.at(-1)?.turn.id}
      onTop={() => void loadEarlier(context.chat)}
    />
  );
}

const Request = ({ turn: { message, startedAt } }: { turn: Turn }) => (
  <div class="request" title={new Date(startedAt).toLocaleString()}>
    <div>{message.text}</div>
    {message.attachments && (
      <div class="row">
        {message.attachments.map(({ label }) => (
          <Chip label="attached">{label}</Chip>
        ))}
      </div>
    )}
  </div>
);

function Ending({ turn: { state, duration: ms = 0, usage, responseParts } }: { turn: Turn }) {
  if (!state)
    return (
      <div class="ending">
        <Status of={responseParts.some(isWaiting) ? "waiting" : "running"} />
      </div>
    );
  return (
    <small class="ending">
      {state === "cancelled" && "Stopped · "}
      {duration(ms)} · {whole(usage?.inputTokens ?? 0)} tokens in, {whole(usage?.outputTokens ?? 0)} out
    </small>
  );
}

function Piece({ part, turn, round = 1, session, chat }: Context & { part: Part; turn: Turn; round?: number }) {
  const isLast = turn === (chat.activeTurn ?? chat.turns.at(-1));
  switch (part.kind) {
    case "markdown":
      return <Markdown text={part.content} />;
    case "reasoning":
      return (
        <details class="faint">
          <summary>Reasoning</summary>
          <Markdown text={part.content} />
        </details>
      );
    case "inputRequest":
      return <Inquiry chat={chat.resource} question={part.request} isOver={!!(part.response ?? turn.state)} />;
    case "toolCall": {
      const call = part.toolCall;
      if (call.status === "pending-confirmation") return <Approval chat={chat.resource} turnId={turn.id} call={call} />;
      const place = call._meta?.troupe;
      const isStep = ["approve", "run"].includes(call.toolName) && !turn.message.text.startsWith("!");
      return <ToolUse call={call}>{isStep && place && <Fork session={session} {...place} />}</ToolUse>;
    }
    case "error":
      return (
        <Problem>
          <span>{part.error.message}</span>
          {part.resumable && isLast && turn.state && part === turn.responseParts.at(-1) && (
            <Button act={() => dispatch(chat.resource, { type: "chat/turnResume", turnId: turn.id })}>Resume</Button>
          )}
        </Problem>
      );
    case "systemNotification": {
      const note = noteOf(part);
      return note?.kind === "turn" ? (
        <Speaker heading={note} nth={round} session={session} />
      ) : (
        <Notice note={note} text={part.content} session={session} />
      );
    }
  }
}

function Speaker({
  heading: { agent, step, round, pass, phase, sparks, prompt, isDelegate },
  nth,
  session,
}: {
  heading: Heading;
  nth: number;
  session: string;
}) {
  const showPrompt = () =>
    openDialog({
      title: `The prompt to ${agent}`,
      body: (
        <>
          <p class="faint">
            In the phase {phase}, with {sparks.join(", ") || "no sparks"}.
          </p>
          <pre>{prompt}</pre>
        </>
      ),
    });
  return (
    <div class="row speaker">
      <b>{agent}</b>
      <span class="faint">
        {step}
        {nth > 1 && `, round ${nth}`}
        {pass > 0 && `, exchange ${pass + 1}`}
        {isDelegate && ", as a delegate"}
      </span>
      {sparks.map((spark) => (
        <Chip label="spark">{spark}</Chip>
      ))}
      <span class="grow" />
      <Button class="plain" act={showPrompt}>
        Prompt
      </Button>
      <Fork session={session} step={step} round={round} />
    </div>
  );
}

function Fork({ session, step, round }: { session: string; step: string; round: number }) {
  const fork = () =>
    openDialog({
      title: `Fork before ${step}`,
      verb: "Fork",
      body: (
        <>
          <p>
            The fork has the conversations as they were before this step, and goes on from there. Nothing before it is
            paid for again.
          </p>
          <SettingsField example="agents.coder.model=openai/gpt-5" />
        </>
      ),
      submit: async ({ sets }) => {
        const made = await command("troupe/fork", { session, step, round, sets: settingsOf(sets) });
        go(made.session ? sessionHref(made.session) : href(["runs", made.run]));
      },
    });
  return (
    <Button class="plain" aria-label={`Fork before ${step}`} act={fork}>
      Fork
    </Button>
  );
}

function Notice({ note, text, session }: { note?: Note; text: string; session: string }) {
  switch (note?.kind) {
    case "diff":
      return <Diff patch={note.diff} open={(path) => sessionHref(session, "files", { path })} />;
    case "score":
      return (
        <div class="notice">
          <Chip label={note.grader}>{note.score === null ? "no score" : rounded(note.score)}</Chip> {note.reason}
        </div>
      );
    case "verdict":
      return <div class={`notice ${note.verdict === "Approve" ? "good" : note.verdict ? "warn" : ""}`}>{text}</div>;
    default:
      return <div class="notice">{text}</div>;
  }
}
