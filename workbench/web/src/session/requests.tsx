// What waits for a person: an approval, or a question. The transcript and the inbox both show them.

import { useState } from "preact/hooks";
import { dispatch } from "../host/connection";
import type { Option, Question, ToolCall } from "../host/protocol";
import { Button } from "../ui/controls";
import { Markdown } from "../ui/Markdown";
import { complain } from "../ui/toasts";
import { ToolInput } from "./ToolUse";

/** An answer takes away the control that has the focus, so the focus goes on to the message, if there is one. */
const respond = (chat: string, action: object) =>
  dispatch(chat, action).finally(() => {
    if (document.activeElement?.matches("body, .asking *"))
      document.querySelector<HTMLElement>(".draft textarea")?.focus();
  });

function Words({
  label,
  hint,
  value,
  set,
  enter,
}: {
  label: string;
  hint: string;
  value: string;
  set: (value: string) => void;
  enter?: () => Promise<unknown>;
}) {
  return (
    <input
      class="grow"
      aria-label={label}
      placeholder={hint}
      value={value}
      onKeyDown={(event) =>
        event.key === "Enter" && !event.isComposing && !event.repeat && void enter?.().catch(complain)
      }
      onInput={(event) => set(event.currentTarget.value)}
    />
  );
}

export function Approval({ chat, turnId, call }: { chat: string; turnId: string; call: ToolCall }) {
  const [note, setNote] = useState("");
  const answer = ({ id, kind }: Option) =>
    respond(chat, {
      type: "chat/toolCallConfirmed",
      turnId,
      toolCallId: call.toolCallId,
      approved: kind === "approve",
      selectedOptionId: id,
      reasonMessage: note || undefined,
    });
  return (
    <div class="card asking" role="group" aria-label="Approval">
      <div class="row">
        <b>{call.confirmationTitle}</b>
      </div>
      <ToolInput call={call} />
      <div class="row">
        <Words label="Note" hint="A note to go with your answer" value={note} set={setNote} />
        {call.options?.map((option) => (
          <Button class={option.id === "once" ? "primary" : ""} act={() => answer(option)}>
            {call.toolName === "approve" && option.id === "once" ? "Approve" : option.label}
          </Button>
        ))}
      </div>
    </div>
  );
}

export function Inquiry({ chat, question, isOver }: { chat: string; question: Question; isOver?: boolean }) {
  const [value, setValue] = useState("");
  const answer = (response: string) =>
    respond(chat, {
      type: "chat/inputCompleted",
      requestId: question.id,
      response,
      answers: { answer: { state: "submitted", value: { kind: "text", value: response === "accept" ? value : "" } } },
    });
  return (
    <div class={isOver ? "card" : "card asking"} role="group" aria-label="Question">
      <Markdown text={question.message} />
      {isOver ? (
        <pre class="output">{question.answers?.answer?.value.value || "No answer was given."}</pre>
      ) : (
        <div class="row">
          <Words
            label="Answer"
            hint="Your answer"
            value={value}
            set={setValue}
            enter={value.trim() ? () => answer("accept") : undefined}
          />
          <Button class="primary" disabled={!value.trim()} act={() => answer("accept")}>
            Answer
          </Button>
          <Button act={() => answer("decline")}>Decline</Button>
        </div>
      )}
    </div>
  );
}
