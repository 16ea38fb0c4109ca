// The socket to the host. After a break it subscribes again, and sends again whatever had no answer.

import { signal } from "@preact/signals";
import type { Answer } from "./extension";
import { ROOT } from "./protocol";

interface Envelope {
  channel: string;
  action: unknown;
  serverSeq: number;
  rejectionReason?: string;
}
interface Frame {
  id?: number;
  method?: string;
  params: Envelope & { session?: string };
  result?: unknown;
  error?: { message: string };
}
interface Pending {
  method: string;
  frame: string;
  sends: number;
  resolve(result: unknown): void;
  reject(error: Error): void;
}

export interface Listener<State, Action> {
  /** Comes again after each reconnection. */
  snapshot(state: State): void;
  action(action: Action): void;
  failure?(message: string): void;
}

interface Subscription {
  channel: string;
  listener: Listener<unknown, unknown>;
  seen: number;
  /** Actions that came ahead of the snapshot. */
  early?: Envelope[];
}

const LONGEST_WAIT_MS = 4000;
const FIRST_TURNS = 200;
/** What the host says to a command that it carried out before the break. */
const DONE_ALREADY = /^a duplicate|exists already$/;

export const link = signal<"connecting" | "open" | "lost">("connecting");
/** Goes up whenever the list of sessions may have changed. */
export const sessionChanges = signal(0);
export const clientId = crypto.randomUUID();

const pending = new Map<number, Pending>();
const subscriptions = new Set<Subscription>();
let socket: WebSocket | undefined;
let [lastId, clientSeq, failures, retry] = [0, 0, 0, 0];

const frameOf = (method: string, params: object, id?: number) =>
  JSON.stringify({ jsonrpc: "2.0", id, method, params: { channel: ROOT, ...params } });

export function connect() {
  if (socket) return;
  clearTimeout(retry);
  const opened = (socket = new WebSocket(`ws://${location.host}/ahp${location.search}`));
  opened.onopen = () =>
    opened.send(frameOf("initialize", { clientId, protocolVersions: ["1.0.0"], _meta: { troupe: { version: 1 } } }, 0));
  opened.onmessage = (event) => receive(JSON.parse(event.data as string) as Frame);
  opened.onclose = () => {
    socket = undefined;
    link.value = "lost";
    for (const [id, { method }] of pending) if (method === "subscribe") pending.delete(id);
    retry = window.setTimeout(connect, Math.min(LONGEST_WAIT_MS, 250 * 2 ** failures++));
  };
}

function receive({ id, method, params, result, error }: Frame) {
  if (id === 0) return error ? socket?.close() : greeted();
  if (method === "action")
    return subscriptions.forEach((each) => each.channel === params.channel && deliver(each, params));
  if (method === "root/sessionRemoved")
    subscriptions.forEach((each) => each.channel === params.session && each.listener.failure?.("It has been deleted."));
  if (method?.startsWith("root/session")) return void sessionChanges.value++;
  const waiting = pending.get(id ?? 0);
  pending.delete(id ?? 0);
  if (
    error &&
    !(waiting && waiting.sends > 1 && DONE_ALREADY.test(error.message) && !waiting.method.startsWith("troupe/"))
  )
    waiting?.reject(new Error(error.message));
  else waiting?.resolve(result);
}

function greeted() {
  const unanswered = [...pending.values()];
  failures = 0;
  link.value = "open";
  subscriptions.forEach(join);
  unanswered.forEach(send);
}

function send(request: Pending) {
  if (link.peek() !== "open") return;
  request.sends++;
  socket?.send(request.frame);
}

export function ask<M extends string>(method: M, params: object = {}) {
  return new Promise<Answer<M>>((resolve, reject) => {
    const request = { method, frame: frameOf(method, params, ++lastId), sends: 0, resolve, reject };
    pending.set(lastId, request);
    send(request);
  });
}

/** The host carries it out once, however often it is sent. */
export const command = <M extends string>(method: M, params: object) =>
  ask(method, { ...params, commandId: crypto.randomUUID() });

export const dispatch = (channel: string, action: object) =>
  ask("dispatchAction", { channel, action, clientSeq: ++clientSeq });

/** For keys and sizes, which would be wrong if they came late. */
export function dispatchNow(channel: string, action: object) {
  if (link.peek() === "open") socket?.send(frameOf("dispatchAction", { channel, action, clientSeq: ++clientSeq }));
}

function deliver(subscription: Subscription, envelope: Envelope) {
  if (subscription.early) subscription.early.push(envelope);
  else if (envelope.serverSeq > subscription.seen && !envelope.rejectionReason)
    subscription.listener.action(envelope.action);
}

function join(subscription: Subscription) {
  if (link.peek() !== "open") return;
  const early: Envelope[] = (subscription.early = []);
  ask("subscribe", { channel: subscription.channel, view: { turns: FIRST_TURNS } }).then(
    ({ snapshot }) => {
      if (!subscriptions.has(subscription)) return;
      Object.assign(subscription, { early: undefined, seen: snapshot?.fromSeq ?? 0 });
      subscription.listener.snapshot(snapshot?.state);
      early.forEach((envelope) => deliver(subscription, envelope));
    },
    (error: Error) => subscription.listener.failure?.(error.message),
  );
}

/** Gives the way to end the subscription. */
export function subscribe<State, Action>(channel: string, listener: Listener<State, Action>) {
  const subscription = { channel, listener, seen: 0 };
  subscriptions.add(subscription);
  join(subscription);
  return () => {
    subscriptions.delete(subscription);
    const isShared = [...subscriptions].some((other) => other.channel === channel);
    if (!isShared && link.peek() === "open") socket?.send(frameOf("unsubscribe", { channel }));
  };
}
