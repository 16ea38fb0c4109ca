// What the host answers to each request.

import type { Comparison, Counts, Variant } from "#report/data.js";
import type { Request, Summary } from "./protocol";

export interface Trial {
  id: string;
  variant: string;
  task: string;
  repeat: number;
  status: string;
  stage: string | null;
  scores: Partial<Record<string, number | null>>;
  dollars: number | null;
}

export interface RunEntry {
  run: string;
  name: string;
  project: string;
  session: string | null;
  startedMs: number;
  isLive: boolean;
  isCancelled: boolean;
  status: string;
  total: number;
  completed: number;
  errored: number;
  waiting: number;
  dollars: number;
  unpriced: number;
}

export interface RunSummary {
  trials: Counts;
  cost_usd: number | null;
  judge_cost_usd: number | null;
  variants: (Variant & { cost_usd: number | null; input_tokens: number; output_tokens: number })[];
  comparisons: Comparison[];
  winners: Record<string, string>;
  unmet: string[];
  errors: Record<string, number>;
}

export interface Agent {
  name: string;
  model: string;
  cli: string | null;
  hasDevelopmentBuild: boolean;
  mode: string | null;
  toolbox: string | null;
  tools: string[];
  sparks: string[];
}
export interface Step {
  name: string;
  stage: string | null;
  by: string;
  needs: string[];
  revises: string | null;
}
export interface Call {
  kind: "model" | "tool";
  name: string;
  step: string;
  endedMs: number;
  durationMs: number;
  inputTokens: number | null;
  outputTokens: number | null;
  dollars: number | null;
}

export interface Inspection {
  session: Summary;
  agents: Agent[];
  flow: Step[];
  calls: Call[];
  result: {
    outcome: string | null;
    error: string | null;
    scores: Partial<Record<string, number>>;
    reasons: Partial<Record<string, string>>;
    input_tokens: number;
    output_tokens: number;
    cost_usd: number | null;
    duration_ms: number;
  } | null;
  diff: string | null;
  source: string | null;
  isInPlace: boolean;
}

export interface Finding {
  kind: string;
  name: string;
  agents: string[];
  status: string;
  version: string | null;
  detail: string | null;
  fix: string | null;
  tested: boolean;
}

/** The keys that the builder edits. Any others are kept as they are. */
export interface AgentSpec {
  model?: string;
  cli?: string | string[];
  instructions?: string;
  sparks?: string[];
  tools?: string[];
  agent_mode?: string;
  toolbox_path?: string | string[];
}
export type StepSpec = string | { agent?: string | string[]; approve?: string; needs?: string[] };
export interface Scenario {
  name?: string;
  providers?: Record<string, { api?: string; base_url?: string; api_key_env?: string }>;
  agents: Record<string, AgentSpec>;
  flow?: Record<string, StepSpec>;
}

export interface Library {
  folder: string;
  tools: { name: string; about: string }[];
  sparks: { id: string; about: string | null }[];
  clis: string[];
  teams: { name: string; scenario: Scenario | null }[];
  scenarios: string[];
}

interface Page<T> {
  items: T[];
  nextCursor?: string;
}
interface Text {
  text: string;
  isCut?: boolean;
}
interface Started {
  run: string;
  session: string | null;
}

export interface Answers {
  subscribe: { snapshot?: { state: unknown; fromSeq: number } };
  listSessions: Page<Summary>;
  "troupe/runs": Page<RunEntry>;
  "troupe/run": { run: RunEntry; summary: RunSummary; maxCost: number | null; trials?: Trial[]; tasks?: string[] };
  "troupe/start": Started;
  "troupe/fork": Started;
  "troupe/replay": {
    trials: number;
    calls: number;
    differing: number;
    first: { what: string; task: string; recorded: string; replayed: string } | null;
  };
  "troupe/export": Text;
  "troupe/inbox": { total: number; items: { session: Summary; requests: Request[] }[] };
  "troupe/inspect": Inspection;
  "troupe/library": Library;
  "troupe/doctor": { findings: Finding[]; yaml: string | null };
  "troupe/save": { file: string };
  "troupe/files": Partial<Text> & { entries?: { name: string; isFolder: boolean }[]; base64?: string; size?: number };
  "troupe/git": Text;
  "troupe/gitChange": Text;
  "troupe/apply": { repository: string };
}

export type Answer<M> = M extends keyof Answers ? Answers[M] : unknown;
