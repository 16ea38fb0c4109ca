//! One variant, resolved: the team, its flow, its workspace, its limits and its graders.

use crate::{
    Agent, Command, Digest, Flow, Grader, Node, Origin, Problem, Safety, Scope, StepKind, Template, Workspace, agent,
    document::Value,
    library::Library,
    limits::{self, Limits},
    matrix::Point,
    provider::Provider,
};
use indexmap::IndexMap;
use minijinja::value::Serde;
use serde::de::IgnoredAny;
use serde_json::{Value as Json, json};
use std::sync::Arc;

/// Top-level keys that a variant can change.
pub(crate) const KEYS: [&str; 14] = [
    "providers",
    "agents",
    "workspace",
    "flow",
    "result",
    "limits",
    "graders",
    "keep_artifacts",
    "context",
    "labels",
    "sandbox",
    "policy",
    "approvals",
    "ssh",
];

#[derive(Debug)]
pub struct Variant {
    pub name: Arc<str>,
    /// The name without the `seed` axis.
    pub group: Arc<str>,
    /// Each axis, and the label of its value.
    pub axes: Vec<(String, String)>,
    /// Of all that decides a trial's output, but for the task and the workspace's files.
    pub digest: Digest,
    /// Those that the flow casts, and their delegates.
    pub agents: Vec<Agent>,
    pub flow: Flow,
    pub workspace: Workspace,
    pub safety: Safety,
    /// What a worker must have to take its trials.
    pub labels: Vec<String>,
    pub limits: Limits,
    pub graders: Vec<Grader>,
    /// The variables that hold the keys of its providers and servers, used or not.
    pub key_variables: Vec<String>,
    pub(crate) max_parallel: usize,
    pub(crate) max_cost: Option<f64>,
    /// What `tasks.input` says.
    pub(crate) input: Option<Template>,
    pub(crate) values: serde_json::Map<String, Json>,
    pub(crate) scope: Scope,
    pub(crate) reads_task_id: bool,
}

/// The flow, and the agents that it casts with their delegates.
fn cast(
    scenario: &Node,
    [agents, flow, providers, context, workspace]: [&Node; 5],
    library: &mut Library,
) -> Result<(Vec<Agent>, Flow), Problem> {
    let specs = agents.typed::<IndexMap<String, agent::Spec>>()?;
    if specs.is_empty() {
        return Err(agents
            .problem("the scenario has no agents")
            .help("add `agents: {solver: {model: openai/gpt-5-mini}}`"));
    }

    let source = workspace.get("copy").or(workspace.get("git")).and_then(Node::as_text);
    library.workspace = source.filter(|source| !source.contains("{{")).map(|source| library.recipe.locate(source));
    let mut cast = Vec::<Agent>::new();
    let mut enlist = |cast: &mut Vec<Agent>, name: &str, origin: &Origin| {
        if let Some(position) = cast.iter().position(|agent| *agent.name == *name) {
            return Ok(position);
        }
        let node = agents.entries().find(|(known, _)| *known == name);
        let (_, node) = node.ok_or_else(|| Problem::unknown("agent", name, specs.keys()).at(origin))?;
        cast.push(Agent::resolve(name, node, providers, context, library)?);
        Ok(cast.len() - 1)
    };
    let mut flow = flow.clone();
    if let (Value::Null, [only]) = (&flow.value, &Vec::from_iter(specs.keys())[..]) {
        flow.set(&["execute"], Node { value: Value::Text((*only).clone()), ..agents.clone() })?;
    }
    if matches!(flow.value, Value::Null) {
        let names = Vec::from_iter(specs.keys().map(String::as_str)).join(", ");
        let problem = agents.problem(format_args!("there are several agents ({names}) and no `flow`"));
        return Err(problem.help("check their names, or add one, such as `flow: {plan: planner, execute: coder}`"));
    }
    let mut flow = Flow::resolve(&flow, scenario.get("result"), &mut |name, origin| enlist(&mut cast, name, origin))?;
    let mut next = 0;
    while let Some(delegates) = cast.get(next).map(|agent| agent.delegates.clone()) {
        for (name, origin) in &delegates {
            let position = enlist(&mut cast, name, origin)?;
            if cast[position].cli.is_some() {
                let problem =
                    origin.problem(format_args!("`{name}` is a CLI, which cannot be held to its parent's tools"));
                return Err(problem.help("give it a step of its own"));
            }
        }
        next += 1;
    }
    flow.order_conflicts(&cast);
    Ok((cast, flow))
}

impl Variant {
    pub(crate) fn resolve(point: Point, library: &mut Library) -> Result<Self, Problem> {
        let Point { name, group, axes, values, scenario } = point;
        if let Some((key, node)) = scenario.entries().find(|(key, _)| *key != "input" && !KEYS.contains(&key.as_str()))
        {
            return Err(crate::schema::stray_key(key, &scenario, KEYS).at(&node.key_origin));
        }
        let absent = Node::default();
        let [providers, agents, workspace, flow, _, limits, graders, keep_artifacts, context, labels, safety @ ..] =
            KEYS.map(|key| scenario.get(key).unwrap_or(&absent));
        // What the flow leaves unused is checked too: a misspelt key is an error wherever it stands.
        let mut key_variables = Vec::new();
        for name in providers.typed::<IndexMap<String, IgnoredAny>>()?.keys() {
            key_variables.extend(Provider::resolve(name, providers, providers.place())?.api_key_env);
        }
        let (cast, flow) = cast(&scenario, [agents, flow, providers, context, workspace], library)?;
        key_variables
            .extend(cast.iter().flat_map(|agent| &agent.mcp).filter_map(|server| server.key_variable().cloned()));

        let (limits, run_limits) = limits::resolve(limits, &cast)?;
        graders.typed::<IndexMap<String, IgnoredAny>>()?;
        let grader = |(name, node): (&String, &Node)| {
            Grader::resolve(name, node, &mut |judge| Agent::resolve(name, judge, providers, &absent, library))
        };
        // `--set graders.NAME=null` leaves one out. In the file, an empty grader is a mistake.
        let is_kept = |(_, node): &(&String, &Node)| {
            !(node.place().is_argument() && matches!(node.typed(), Ok(None::<IgnoredAny>)))
        };
        let graders = graders.entries().filter(is_kept).map(grader).collect::<Result<_, _>>()?;
        let mut variant = Self {
            name: name.into(),
            group: group.into(),
            axes,
            digest: Digest::default(),
            agents: cast,
            flow,
            workspace: Workspace::resolve(workspace, keep_artifacts)?,
            safety: Safety::resolve(safety, library.recipe)?,
            labels: labels.typed()?,
            limits,
            graders,
            key_variables,
            max_cost: run_limits.max_cost,
            max_parallel: run_limits.max_parallel,
            input: scenario.get("input").map(Template::of).transpose()?,
            scope: Scope::default().with("variant", Serde(&values)),
            values,
            reads_task_id: false,
        };
        let reads_task_id = variant.team_templates().any(|template| template.reads("task.id"));
        variant.reads_task_id = reads_task_id;
        variant.digest = Digest::of_json(json!({
            "agents": variant.agents.iter().map(Agent::content).collect::<Vec<_>>(),
            "flow": variant.flow,
            "limits": variant.limits,
            "input": variant.input,
            "setup": variant.workspace.setup,
            "network": variant.safety.sandbox.network.then_some(true),
            "policy": variant.safety.policy.as_ref().map(|(_, text)| text),
            "variant": variant.values_read_by(&variant.team_templates().collect::<Vec<_>>()),
        }));
        Ok(variant)
    }

    /// Those that the scenario itself gives.
    pub fn commands(&self) -> impl Iterator<Item = &Command> {
        let of_steps = self
            .flow
            .steps
            .iter()
            .filter_map(|step| if let StepKind::Run { command, .. } = &step.kind { Some(command) } else { None });
        let of_graders = self.graders.iter().filter_map(Grader::as_run).map(|rule| &rule.command);
        self.workspace.setup.iter().chain(of_steps).chain(of_graders)
    }

    pub fn judges(&self) -> impl Iterator<Item = &Agent> {
        self.graders.iter().filter_map(Grader::as_judge).map(|judge| &judge.agent)
    }

    pub(crate) fn grader_folders(&self) -> impl Iterator<Item = &Template> {
        self.graders.iter().filter_map(|grader| grader.as_run()?.folder.as_ref())
    }

    pub fn starts_processes(&self) -> bool {
        self.commands().next().is_some() || self.agents.iter().any(Agent::starts_processes)
    }

    /// Whether each trial needs files of its own. If nothing can write, trials share one copy.
    pub fn writes(&self) -> bool {
        self.flow.steps.iter().any(|step| step.writes) || self.graders.iter().any(|grader| grader.as_run().is_some())
    }

    /// The templates that shape what the team does.
    pub(crate) fn team_templates(&self) -> impl Iterator<Item = &Template> {
        let prompts = self.flow.steps.iter().flat_map(|step| step.templates());
        let scripts = self.agents.iter().filter_map(|agent| agent.provider.scripts.get(&*agent.model));
        let instructions = self.agents.iter().filter_map(|agent| agent.instructions.as_ref());
        self.input
            .iter()
            .chain(self.workspace.templates())
            .chain(instructions)
            .chain(prompts)
            .chain(scripts.flat_map(|script| script.templates()))
    }

    fn values_read_by(&self, templates: &[&Template]) -> Json {
        let is_read = |axis: &str| templates.iter().any(|template| template.reads(&format!("variant.{axis}")));
        // As text, so that an empty list is not pruned as an absent setting is.
        self.values
            .iter()
            .filter(|(axis, _)| is_read(axis))
            .map(|(axis, value)| (axis.clone(), value.to_string()))
            .collect()
    }

    /// Equal for variants whose templates render alike.
    pub(crate) fn template_digest(&self) -> Digest {
        let templates: Vec<&Template> =
            self.team_templates().chain(self.graders.iter().flat_map(Grader::templates)).collect();
        Digest::of_json(json!([self.flow, self.graders, templates, self.values_read_by(&templates)]))
    }

    /// Of everything that an axis could change, addresses and graders included.
    pub fn fingerprint(&self) -> Digest {
        let templates: Vec<&Template> = self.graders.iter().flat_map(Grader::templates).collect();
        Digest::of_json(json!([
            self.digest,
            self.agents.iter().map(|agent| (&agent.provider, agent.facts.price, &agent.toolbox)).collect::<Vec<_>>(),
            self.agents.iter().flat_map(|agent| &agent.mcp).map(|server| &server.transport).collect::<Vec<_>>(),
            self.workspace,
            self.safety,
            self.graders,
            self.values_read_by(&templates),
        ]))
    }
}
