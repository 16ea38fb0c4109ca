// What each of the host's actions does to a channel's state. Whatever an action leaves alone keeps its identity.

import type { Chat, ChatAction, Part, Root, RootAction, Session, SessionAction, ToolCall, Turn } from "./protocol";

export const reduceRoot = (root: Root, action: RootAction): Root =>
  action.type === "root/terminalsChanged" ? { ...root, terminals: action.terminals } : root;

export function reduceSession(session: Session, action: SessionAction): Session {
  const others = (id: string) => (session.inputNeeded ?? []).filter((request) => request.id !== id);
  switch (action.type) {
    case "session/titleChanged":
      return { ...session, title: action.title };
    case "session/defaultChatChanged":
      return { ...session, defaultChat: action.defaultChat };
    case "session/inputNeededSet":
      return { ...session, inputNeeded: [...others(action.request.id), action.request] };
    case "session/inputNeededRemoved":
      return { ...session, inputNeeded: others(action.id) };
    default:
      return session;
  }
}

export function reduceChat(chat: Chat, action: ChatAction): Chat {
  const { turns, activeTurn } = chat;
  const end = (state: Turn["state"], duration: number, ...last: Part[]) =>
    activeTurn
      ? {
          ...chat,
          activeTurn: undefined,
          turns: [
            ...turns,
            { ...activeTurn, state, duration, responseParts: [...activeTurn.responseParts.map(skipped), ...last] },
          ],
        }
      : chat;
  switch (action.type) {
    case "chat/turnStarted":
      return {
        ...chat,
        activeTurn: { id: action.turnId, startedAt: action.startedAt, message: action.message, responseParts: [] },
      };
    case "chat/turnComplete":
      return end("complete", action.duration);
    case "chat/turnCancelled":
      return end("cancelled", action.duration);
    case "chat/error":
      return end("error", action.duration, action.part);
    case "chat/turnResume": {
      const last = turns.at(-1);
      if (activeTurn || last?.id !== action.turnId) return chat;
      return { ...chat, turns: turns.slice(0, -1), activeTurn: { ...last, state: undefined, duration: undefined } };
    }
    case "chat/turnsLoaded": {
      const known = new Set(turns.map((turn) => turn.id));
      return {
        ...chat,
        turns: [...action.turns.filter((turn) => !known.has(turn.id)), ...turns],
        turnsNextCursor: action.turnsNextCursor,
      };
    }
    case "chat/usage":
      return { ...chat, activeTurn: activeTurn && { ...activeTurn, usage: action.usage } };
    default:
      return {
        ...chat,
        activeTurn: activeTurn && { ...activeTurn, responseParts: reduceParts(activeTurn.responseParts, action) },
      };
  }
}

function reduceParts(parts: Part[], action: ChatAction): Part[] {
  const changeCall = (id: string, change: (call: ToolCall) => ToolCall) =>
    parts.map((part) =>
      isOpen(part) && part.toolCall.toolCallId === id ? { ...part, toolCall: change(part.toolCall) } : part,
    );
  switch (action.type) {
    case "chat/responsePart":
      return [...parts, action.part];
    case "chat/delta":
      return parts.map((part) =>
        part.kind === "markdown" && part.id === action.partId
          ? { ...part, content: part.content + action.content }
          : part,
      );
    case "chat/inputRequested":
      return [...parts, { kind: "inputRequest", request: action.request }];
    case "chat/inputCompleted":
      return parts.map((part) =>
        part.kind === "inputRequest" && part.request.id === action.requestId && !part.response
          ? { ...part, response: action.response, request: { ...part.request, answers: action.answers } }
          : part,
      );
    case "chat/toolCallStart": {
      const { toolCallId, toolName, displayName, _meta } = action;
      return [
        ...parts,
        { kind: "toolCall", toolCall: { status: "streaming", toolCallId, toolName, displayName, _meta } },
      ];
    }
    case "chat/toolCallReady": {
      const { toolInput, invocationMessage, confirmed, confirmationTitle, options } = action;
      const status = confirmed ? "running" : "pending-confirmation";
      return changeCall(action.toolCallId, (call) => ({
        ...core(call),
        status,
        toolInput,
        invocationMessage,
        confirmed,
        confirmationTitle,
        options,
      }));
    }
    case "chat/toolCallConfirmed": {
      const { approved, confirmed, reason, reasonMessage, selectedOptionId } = action;
      return changeCall(action.toolCallId, (call) => ({
        ...core(call),
        selectedOption: call.options?.find((option) => option.id === selectedOptionId),
        ...(approved ? { status: "running", confirmed } : { status: "cancelled", reason, reasonMessage }),
      }));
    }
    case "chat/toolCallComplete":
      return changeCall(action.toolCallId, (call) => ({
        ...core(call),
        ...action.result,
        status: "completed",
        confirmed: call.confirmed ?? "not-needed",
        selectedOption: call.selectedOption,
      }));
    default:
      return parts;
  }
}

const isOpen = (part: Part): part is Extract<Part, { kind: "toolCall" }> =>
  part.kind === "toolCall" && !["completed", "cancelled"].includes(part.toolCall.status);

/** What a call keeps through every change of its status. */
const core = ({ toolCallId, toolName, displayName, _meta, toolInput, invocationMessage = "" }: ToolCall) => ({
  toolCallId,
  toolName,
  displayName,
  _meta,
  toolInput,
  invocationMessage,
});

const skipped = (part: Part): Part =>
  isOpen(part) ? { ...part, toolCall: { ...core(part.toolCall), status: "cancelled", reason: "skipped" } } : part;
