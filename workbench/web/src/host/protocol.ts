// The part of AHP 1.0 that troupe's host speaks.

import type { Trial } from "./extension";

export const ROOT = "ahp-root://";

export interface Attachment {
  type: string;
  label: string;
  contentType?: string;
  data?: string;
}
export interface Message {
  text: string;
  origin: { kind: "user" };
  attachments?: Attachment[];
}
export interface Option {
  id: string;
  label: string;
  kind: "approve" | "deny";
}

export interface ToolCall {
  status: "streaming" | "pending-confirmation" | "running" | "completed" | "cancelled";
  toolCallId: string;
  toolName: string;
  displayName: string;
  _meta?: { troupe: { step: string; round: number } };
  toolInput?: string;
  invocationMessage?: string;
  confirmationTitle?: string;
  options?: Option[];
  confirmed?: string;
  selectedOption?: Option;
  success?: boolean;
  content?: { text?: string }[];
  reason?: string;
  reasonMessage?: string;
}

export interface Question {
  id: string;
  message: string;
  answers?: Partial<Record<string, { state: string; value: { kind: "text"; value: string } }>>;
}

export interface Heading {
  kind: "turn";
  key: string;
  step: string;
  round: number;
  /** Which of the step's own `rounds`, from 0. */
  pass: number;
  stage: string | null;
  agent: string;
  phase: string;
  sparks: string[];
  isDelegate: boolean;
  prompt: string;
}

export type Note =
  | Heading
  | { kind: "verdict"; step: string; round: number; verdict: "Approve" | "Revise" | null }
  | { kind: "diff"; step: string; diff: string }
  | { kind: "score"; grader: string; score: number | null; reason: string | null }
  | { kind: "note" };

export type Part =
  | { kind: "markdown" | "reasoning"; id: string; content: string }
  | { kind: "systemNotification"; content: string; _meta: { troupe: Note } }
  | { kind: "toolCall"; toolCall: ToolCall }
  | { kind: "inputRequest"; request: Question; response?: string }
  | { kind: "error"; error: { message: string }; resumable?: boolean };

export interface Turn {
  id: string;
  startedAt: string;
  message: Message;
  responseParts: Part[];
  usage?: { inputTokens?: number; outputTokens?: number };
  duration?: number;
  state?: "complete" | "cancelled" | "error";
}

export interface Chat {
  resource: string;
  turns: Turn[];
  activeTurn?: Turn;
  turnsNextCursor?: string;
  interactivity?: string;
}

export type Request = { id: string; chat: string } & (
  { kind: "toolConfirmation"; turnId: string; toolCall: ToolCall } | { kind: "chatInput"; request: Question }
);

export interface Session {
  title: string;
  defaultChat: string;
  inputNeeded?: Request[];
}

export interface Summary {
  resource: string;
  title: string;
  provider: string;
  modifiedAt: string;
  project: { uri: string; displayName: string };
  _meta: { troupe: { run: string; isChat: boolean; isFork: boolean; trial: Trial } };
}

export interface Root {
  terminals?: { resource: string; lifecycle: { status: string } }[];
}
export interface Terminal {
  content: { value?: string }[];
}

export type ChatAction =
  | { type: "chat/turnStarted"; turnId: string; startedAt: string; message: Message }
  | { type: "chat/responsePart"; part: Part }
  | { type: "chat/delta"; partId: string; content: string }
  | { type: "chat/usage"; usage: Turn["usage"] }
  | { type: "chat/turnComplete" | "chat/turnCancelled"; duration: number }
  | { type: "chat/error"; duration: number; part: Part }
  | { type: "chat/turnResume"; turnId: string }
  | { type: "chat/turnsLoaded"; turns: Turn[]; turnsNextCursor?: string }
  | ({ type: "chat/toolCallStart" | "chat/toolCallReady" } & Omit<ToolCall, "status">)
  | ({ type: "chat/toolCallConfirmed"; approved: boolean; selectedOptionId?: string } & Omit<ToolCall, "status">)
  | { type: "chat/toolCallComplete"; toolCallId: string; result: Pick<ToolCall, "success" | "content"> }
  | { type: "chat/inputRequested"; request: Question }
  | { type: "chat/inputCompleted"; requestId: string; response: string; answers?: Question["answers"] };

export type SessionAction =
  | { type: "session/titleChanged"; title: string }
  | { type: "session/defaultChatChanged"; defaultChat: string }
  | { type: "session/inputNeededSet"; request: Request }
  | { type: "session/inputNeededRemoved"; id: string };

export type RootAction =
  { type: "root/terminalsChanged"; terminals: Root["terminals"] } | { type: "root/agentsChanged" };
export type TerminalAction = { type: "terminal/data"; data: string } | { type: "terminal/cleared" | "terminal/exited" };
