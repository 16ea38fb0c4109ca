//! Crosses the axes, and makes each variant's own copy of the scenario.

use crate::{
    Node, Origin, Problem, Scope, Template,
    document::Value,
    template::{is_template, sole_expression},
};
use minijinja::value::Serde;
use serde_json::Value as Json;

const MAX_AXES: usize = 100;
const MAX_VARIANTS: usize = 10_000;
/// Of all the variants' copies of the scenario together.
const MAX_BYTES: usize = 256 << 20;

const SETTINGS: [&str; 20] = [
    "model",
    "cli",
    "instructions",
    "sparks",
    "select_sparks",
    "memory",
    "tools",
    "delegates",
    "mcp",
    "preset",
    "seed",
    "temperature",
    "max_output_tokens",
    "reasoning_effort",
    "params",
    "price",
    "context",
    "context_window",
    "agent_mode",
    "toolbox_path",
];

/// Keys whose templates wait for a task. Any other is rendered once, for its variant.
const PER_TASK: [&[&str]; 15] = [
    &["agents", "*", "instructions"],
    &["flow", "*", "prompt"],
    &["graders"],
    &["flow", "*", "round_prompt"],
    &["flow", "*", "when"],
    &["flow", "*", "until"],
    &["flow", "*", "for_each"],
    &["flow", "*", "by"],
    &["flow", "*", "approve"],
    &["flow", "*", "run"],
    &["flow", "*", "terminal"],
    &["flow", "*", "script"],
    &["workspace"],
    &["providers", "*", "script"],
    &["input"],
];

#[derive(Debug)]
pub(crate) struct Axis {
    pub name: String,
    pub origin: Origin,
    /// Each value's label and node.
    pub values: Vec<(String, Node)>,
    pub overlays: bool,
}

/// One point of the matrix, not yet checked against the schema.
#[derive(Debug, Clone)]
pub struct Point {
    pub name: String,
    /// The name without the `seed` axis: comparisons pool the variants of one group.
    pub group: String,
    /// Each axis, and the label of its value.
    pub(crate) axes: Vec<(String, String)>,
    pub(crate) values: serde_json::Map<String, Json>,
    pub(crate) scenario: Node,
}

impl Axis {
    pub fn is_setting(&self) -> bool {
        self.name.contains('.') || SETTINGS.contains(&snake_case(&self.name))
    }

    pub fn is_seed(&self) -> bool {
        self.name.rsplit('.').next() == Some("seed")
    }
}

pub(crate) fn axes(variants: &Node) -> Result<Vec<Axis>, Problem> {
    variants.typed::<indexmap::IndexMap<String, serde::de::IgnoredAny>>()?;
    if variants.entries().count() > MAX_AXES {
        let problem = variants.problem(format_args!("`variants` is over the limit of {MAX_AXES} axes"));
        return Err(problem.help("an axis is a name with a list of values, as in `model: [a/b, c/d]`"));
    }
    let axis = |(name, node): (&String, &Node)| {
        let values: Vec<(String, Node)> = match &node.value {
            Value::List(list) => list.iter().map(|value| (value.label(), value.clone())).collect(),
            Value::Map(map) => map.clone().into_iter().collect(),
            _ => Vec::new(),
        };
        if values.is_empty() {
            let problem = node.key_origin.problem(format_args!("the axis `{name}` has no values"));
            return Err(problem.help("give it a list of values, or a map of named overlays"));
        }
        let mut labels = std::collections::HashSet::new();
        if let Some((label, twice)) = values.iter().find(|(label, _)| !labels.insert(label)) {
            let problem = twice.problem(format_args!("the axis `{name}` has `{label}` twice"));
            return Err(problem.help("to run a variant more than once, use `repeats`"));
        }
        let overlays = matches!(node.value, Value::Map(_));
        Ok(Axis { name: name.clone(), origin: node.key_origin.clone(), values, overlays })
    };
    variants.entries().map(axis).collect()
}

/// Every combination, with the last axis changing fastest. `inherited` are the values of a fork's parent.
pub(crate) fn cross(
    scenario: &Node,
    axes: &[Axis],
    inherited: &serde_json::Map<String, Json>,
) -> Result<Vec<Point>, Problem> {
    let mut choices: Vec<Vec<(&Axis, &(String, Node))>> = vec![Vec::new()];
    for axis in axes {
        if choices.len().saturating_mul(axis.values.len()) > MAX_VARIANTS {
            let problem = axis.origin.problem(format_args!("the axes cross to more than {MAX_VARIANTS} variants"));
            return Err(problem.help("drop an axis or some values, or move the inputs to `tasks`"));
        }
        let extend = |choice: &Vec<_>| {
            axis.values.iter().map(|value| [choice.as_slice(), &[(axis, value)]].concat()).collect::<Vec<_>>()
        };
        choices = choices.iter().flat_map(extend).collect();
    }
    let mut room = Room(MAX_BYTES);
    choices.iter().map(|choice| point(scenario.clone(), choice, inherited.clone(), &mut room)).collect()
}

/// The bytes that further variants may take.
struct Room(usize);

impl Room {
    fn take(&mut self, bytes: usize) -> Result<(), Problem> {
        self.0 = self.0.checked_sub(bytes).ok_or_else(|| {
            let limit = MAX_BYTES >> 20;
            Problem::new(format_args!(
                "the variants, each with its copy of the scenario, are over the limit of {limit} MiB"
            ))
            .help("drop some values of an axis, or move long texts to sparks or to `tasks`")
        })?;
        Ok(())
    }
}

fn point(
    mut scenario: Node,
    choice: &[(&Axis, &(String, Node))],
    mut values: serde_json::Map<String, Json>,
    room: &mut Room,
) -> Result<Point, Problem> {
    // Overlays go first, because they may add the agents that settings then reach.
    for (_, (_, overlay)) in choice.iter().filter(|(axis, _)| axis.overlays) {
        lay_over(&mut scenario, overlay)?;
    }
    respell(&mut scenario)?;
    for (axis, (_, value)) in choice.iter().filter(|(axis, _)| !axis.overlays) {
        apply_setting(&mut scenario, axis, value)?;
    }
    room.take(scenario.weight() + choice.iter().map(|(_, (label, _))| 4 * label.len()).sum::<usize>())?;
    let value = |axis: &Axis, label: &str, node: &Node| if axis.overlays { label.into() } else { node.to_data() };
    values.extend(choice.iter().map(|(axis, (label, node))| (axis.name.clone(), value(axis, label, node))));
    let scope = Scope::default().with("variant", Serde(&values));
    scenario.visit_texts(&mut Vec::new(), &mut |path, node| {
        let matches = |key: &[&str]| key.len() <= path.len() && key.iter().zip(path).all(|(a, b)| *a == "*" || a == b);
        let text = node.as_text().unwrap_or_default();
        if !is_template(text) || PER_TASK.into_iter().any(matches) {
            return Ok(());
        }
        // A value that stands alone keeps its type, so an axis can hold lists and numbers.
        let alone = sole_expression(text).and_then(|name| name.strip_prefix("variant."));
        node.value = match choice.iter().find(|(axis, _)| !axis.overlays && Some(axis.name.as_str()) == alone) {
            Some((_, (_, value))) => value.value.clone(),
            None => Value::Text(Template::of(node)?.render(&scope)?.to_string()),
        };
        room.take(node.weight())
    })?;
    let name = |keep: fn(&Axis) -> bool| {
        let parts =
            choice.iter().filter(|(axis, _)| keep(axis)).map(|(axis, (label, _))| format!("{}={label}", axis.name));
        Some(parts.collect::<Vec<_>>().join(","))
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| "default".to_owned())
    };
    Ok(Point {
        name: name(|_| true),
        group: name(|axis| !axis.is_seed()),
        axes: choice.iter().map(|(axis, (label, _))| (axis.name.clone(), label.clone())).collect(),
        values,
        scenario,
    })
}

fn lay_over(scenario: &mut Node, overlay: &Node) -> Result<(), Problem> {
    match overlay.value {
        Value::Null => return Ok(()),
        Value::Map(_) => {}
        _ => {
            let help = "give the keys to lay over the scenario, or write the axis as a list of values";
            return Err(overlay.problem("an overlay must be a map").help(help));
        }
    }
    let for_the_run = |(key, _): &(&String, &Node)| crate::outline::RUN_KEYS.contains(&key.as_str());
    if let Some((key, node)) = overlay.entries().find(for_the_run) {
        let problem =
            node.key_origin.problem(format_args!("`{key}` belongs to the whole run, so a variant cannot change it"));
        return Err(problem.help("move it to the top of the scenario"));
    }
    if overlay.get("flow").is_some() {
        scenario.remove("flow");
    }
    scenario.merge(overlay);
    Ok(())
}

fn apply_setting(scenario: &mut Node, axis: &Axis, value: &Node) -> Result<(), Problem> {
    let path: Vec<&str> = axis.name.split('.').map(snake_case).collect();
    let value = Node { key_origin: axis.origin.clone(), ..value.clone() };
    let agents = scenario.get("agents").cloned().unwrap_or_default();
    let names = || agents.entries().map(|(name, _)| name);
    let only_agents = || agents.entries().find(|_| names().count() == 1).and_then(|(_, agent)| agent.get(&axis.name));
    let owned = path.iter().try_fold(&agents, |node, key| node.get(key));
    if let Some(set) = owned.or_else(only_agents).filter(|node| {
        node.key_origin.is_argument() && !axis.origin.is_argument() && !node.label().contains("variant.")
    }) {
        let problem = set.key_origin.problem(format_args!("the axis `{}` would override this", axis.name));
        return Err(problem.help(format_args!("set the axis: `--set 'variants.{}=[{}]'`", axis.name, set.label())));
    }
    match path.as_slice() {
        [agent, _, ..] if agents.get(agent).is_some() => scenario.set(&[&["agents"], &path[..]].concat(), value),
        [setting, ..] if SETTINGS.contains(setting) => {
            let own = |agent: &Node| path.iter().try_fold(agent, |node, key| node.get(key)).map(Node::label);
            // An agent that builds the setting from this axis, as in `lab/{{ variant.model }}`, has it already.
            let takes_it = |agent: &Node| match own(agent) {
                Some(own) => names().count() == 1 && !own.contains(&format!("variant.{}", axis.name)),
                None => true,
            };
            let mut takers = agents.entries().filter(|(_, agent)| takes_it(agent));
            takers.try_for_each(|(name, _)| scenario.set(&[&["agents", name], &path[..]].concat(), value.clone()))
        }
        [key, _, ..] if crate::variant::KEYS.contains(key) => scenario.set(&path, value),
        [agent, _, ..] => Err(Problem::unknown("agent", agent, names()).at(&axis.origin)),
        _ => Ok(()),
    }
}

/// Gives agents' keys one spelling, so that an axis finds them under either.
fn respell(scenario: &mut Node) -> Result<(), Problem> {
    for (name, agent) in scenario.get("agents").cloned().unwrap_or_default().entries() {
        for (key, value) in agent.entries().filter(|(key, _)| snake_case(key) != *key) {
            let mut respelt = scenario.nearest(&["agents", name]).clone();
            respelt.remove(key);
            respelt.set(&[snake_case(key)], agent.get(snake_case(key)).unwrap_or(value).clone())?;
            scenario.set(&["agents", name], respelt)?;
        }
    }
    Ok(())
}

fn snake_case(key: &str) -> &str {
    match key {
        "agentMode" => "agent_mode",
        "toolboxPath" => "toolbox_path",
        key => key,
    }
}
