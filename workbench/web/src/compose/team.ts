// The changes that the builder makes to a scenario. Keys that it has no field for are kept.

import type { AgentSpec, Scenario, StepSpec } from "../host/extension";

export const STAGES = ["plan", "execute", "review"] as const;
export type Stages = Partial<Record<(typeof STAGES)[number], string>> & { isApproved?: boolean };

/** By the bundled spark that makes it: a role's usual name, and the stage that it takes. */
export const ROLES: Record<string, { name: string; stage?: (typeof STAGES)[number] }> = {
  planning: { name: "planner", stage: "plan" },
  coding: { name: "coder", stage: "execute" },
  reviewer: { name: "reviewer", stage: "review" },
  research: { name: "researcher" },
  analyst: { name: "analyst" },
  operator: { name: "operator" },
  orchestrator: { name: "orchestrator" },
};

export const NO_TEAM: Scenario = { agents: {} };

function flowOf({ plan, execute, review, isApproved }: Stages) {
  const steps: Record<string, StepSpec | undefined> = {
    plan,
    approve: plan && isApproved ? { approve: "Go ahead with this plan?" } : undefined,
    execute,
    review,
  };
  return Object.fromEntries(Object.entries(steps).filter(([, step]) => step)) as Record<string, StepSpec>;
}

/** Nothing, if the flow is more than the builder can make. */
export function stagesOf({ flow = {} }: Scenario): Stages | undefined {
  const named = STAGES.flatMap((stage) => (typeof flow[stage] === "string" ? [[stage, flow[stage]]] : []));
  const stages = { ...(Object.fromEntries(named) as Stages), isApproved: "approve" in flow };
  return JSON.stringify(flowOf(stages)) === JSON.stringify(flow) ? stages : undefined;
}

export function withStages(team: Scenario, change: Stages): Scenario {
  const flow = flowOf({ ...stagesOf(team), ...change });
  return { ...team, flow: Object.keys(flow).length > 0 ? flow : undefined };
}

export function withRole(team: Scenario, spark: string): Scenario {
  const { name: usual, stage = "execute" } = ROLES[spark] ?? { name: "agent" };
  let name = usual;
  for (let number = 2; name in team.agents; number++) name = `${usual}${number}`;
  const model = Object.values(team.agents).findLast((agent) => !agent.cli)?.model;
  const added = withAgent(team, name, { model, sparks: spark ? [spark] : [] });
  const stages = stagesOf(team);
  return stages && !stages[stage]
    ? withStages(added, { [stage]: name, ...(stage === "plan" && { isApproved: true }) })
    : added;
}

export function withAgent(team: Scenario, name: string, change: AgentSpec): Scenario {
  const settings = Object.entries({ cli: undefined, model: undefined, ...team.agents[name], ...change }).filter(
    ([key, value]) => (key === "cli" ? value : value !== undefined && value?.length !== 0),
  );
  return { ...team, agents: { ...team.agents, [name]: Object.fromEntries(settings) } };
}

/** Without `name` the agent is removed, with the steps that it takes. */
export function renamed(team: Scenario, old: string, name?: string): Scenario {
  const swap = (agent: string) => (agent === old ? (name ?? []) : agent);
  const agents = Object.entries(team.agents).flatMap(([key, agent]) =>
    [swap(key)].flat().map((key) => [key, agent] as const),
  );
  const stages = stagesOf(team);
  const changed = { ...team, agents: Object.fromEntries(agents) };
  if (stages)
    return withStages(
      changed,
      Object.fromEntries(STAGES.filter((stage) => stages[stage] === old).map((stage) => [stage, name])),
    );
  const steps = Object.entries(team.flow ?? {}).flatMap(([key, step]): [string, StepSpec][] => {
    const spec = typeof step === "string" ? { agent: step } : step;
    if (![spec.agent].flat().includes(old)) return [[key, step]];
    const cast = [spec.agent ?? []].flat().flatMap(swap);
    return cast.length > 0 ? [[key, { ...spec, agent: cast.length > 1 ? cast : cast[0] }]] : [];
  });
  return { ...changed, flow: Object.fromEntries(steps) };
}

/** A saved team is used from any folder, so its toolboxes' paths must not depend on this one. */
export function toSave(team: Scenario, name: string, folder: string): Scenario {
  const anchored = (path: string) => (/^[/~]/.test(path) ? path : `${folder}/${path}`);
  const anchor = (team: Scenario, [agent, { toolbox_path: paths }]: [string, AgentSpec]) =>
    withAgent(team, agent, { toolbox_path: typeof paths === "string" ? anchored(paths) : paths?.map(anchored) });
  return Object.entries(team.agents).reduce(anchor, Object.assign({ name }, team, { name }));
}

/** An endpoint with no address is no provider of the team's. */
export function withEndpoint(
  team: Scenario,
  name: string,
  change: NonNullable<Scenario["providers"]>[string],
): Scenario {
  const endpoint = { api: "openai-chat", ...team.providers?.[name], ...change };
  const providers = Object.entries({ ...team.providers, [name]: endpoint }).filter(
    ([key]) => key !== name || endpoint.base_url,
  );
  return { ...team, providers: providers.length > 0 ? Object.fromEntries(providers) : undefined };
}
