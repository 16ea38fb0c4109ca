//! The flow as a graph of steps: what each needs, what it must wait for, and what a revision reruns.

mod kinds;
mod mermaid;
mod terminal;
mod vote;

pub use kinds::{AgentStep, Order, Seat, StepKind};
pub use terminal::{Cue, ScreenSize, Terminal};
pub use vote::Vote;

use crate::{Agent, Node, Origin, Problem, Template};
use kinds::{Cast, Spec};
use petgraph::{
    algo::{kosaraju_scc, toposort},
    graph::{DiGraph, NodeIndex},
    visit::{Bfs, Reversed, Walker},
};
use serde::{Deserialize, Serialize};
use std::{fmt, sync::Arc};
use troupe_sparks::Phase;

const MAX_STEPS: usize = 1000;

type Graph = DiGraph<(), ()>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Plan,
    Execute,
    Review,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Steps refer to each other by position, and each stands after all that it needs.
#[derive(Debug, Serialize)]
pub struct Flow {
    pub steps: Vec<Step>,
    /// The step that `result` names.
    pub result: Option<usize>,
}

#[derive(Debug, Serialize)]
pub struct Step {
    pub name: Arc<str>,
    pub kind: StepKind,
    pub stage: Option<Stage>,
    pub needs: Vec<usize>,
    /// If this does not hold, the step is skipped.
    pub when: Option<Template>,
    /// All that it needs, directly or not, nearest first.
    #[serde(skip)]
    pub ancestors: Vec<usize>,
    /// Steps that share its conversation or write to the workspace, and go first. A fixed order makes a trial
    /// repeatable, whichever reply happens to arrive first.
    #[serde(skip)]
    pub after: Vec<usize>,
    /// Whether it can change the workspace.
    #[serde(skip)]
    pub writes: bool,
    /// For a review: the step that a revision goes back to, and how many reviews there may be.
    pub revises: Option<(usize, u32)>,
    #[serde(skip)]
    pub origin: Origin,
}

impl Step {
    pub fn as_agent(&self) -> Option<&AgentStep> {
        if let StepKind::Agent(step) = &self.kind { Some(step) } else { None }
    }

    pub fn is_review(&self) -> bool {
        self.stage == Some(Stage::Review) && self.as_agent().is_some()
    }

    /// Whether the steps that need it wait for its approval.
    pub fn gives_verdict(&self) -> bool {
        self.is_review() || matches!(self.kind, StepKind::Approve(_))
    }

    pub fn phase(&self) -> Phase {
        match self.stage {
            Some(Stage::Plan) => Phase::Plan,
            Some(Stage::Review) => Phase::Observe,
            Some(Stage::Execute) | None => Phase::Execute,
        }
    }

    /// Whether its output can be the trial's.
    pub fn is_work(&self) -> bool {
        (self.as_agent().is_some() && !self.is_review()) || matches!(self.kind, StepKind::Vote(_))
    }

    pub(crate) fn templates(&self) -> impl Iterator<Item = &Template> {
        let own: Vec<&Template> = match &self.kind {
            StepKind::Agent(step) => {
                [&step.prompt, &step.round_prompt, &step.until, &step.for_each].into_iter().flatten().collect()
            }
            StepKind::Vote(vote) => Vec::from_iter(vote.template()),
            StepKind::Run { command, terminal, .. } => {
                command.templates().iter().chain(terminal.iter().flat_map(Terminal::templates)).collect()
            }
            StepKind::Approve(message) => vec![message],
        };
        own.into_iter().chain(&self.when)
    }

    /// Those whose conversations go on from step to step.
    fn kept_seats(&self) -> &[Seat] {
        self.as_agent().filter(|step| !step.fresh).map_or(&[], |step| &step.seats)
    }
}

impl Flow {
    /// `cast` gives the position of the agent that a step names.
    pub(crate) fn resolve(flow: &Node, result: Option<&Node>, cast: &mut Cast) -> Result<Self, Problem> {
        let mut written = Vec::new();
        for (name, node) in flow.entries() {
            written.push((name.as_str(), node, Spec::read(node)?));
        }
        if written.is_empty() || written.len() > MAX_STEPS {
            let problem = flow.problem(format_args!("a flow is a map of 1 to {MAX_STEPS} steps"));
            return Err(problem.help("for example, `flow: {plan: planner, execute: coder, review: reviewer}`"));
        }
        let names: Vec<&str> = written.iter().map(|(name, ..)| *name).collect();
        let find = |name: &str, origin: &Origin| {
            names
                .iter()
                .position(|known| *known == name)
                .ok_or_else(|| Problem::unknown("step", name, &names).at(origin))
        };
        let (mut needs, mut voted) = (Vec::new(), Vec::new());
        for (index, (_, node, spec)) in written.iter().enumerate() {
            let all = |names: &[String], key| {
                names.iter().map(|name| find(name, node.nearest(&[key]).place())).collect::<Result<Vec<_>, _>>()
            };
            let (among, above) = (all(&spec.vote, "vote")?, index.checked_sub(1).filter(|_| spec.vote.is_empty()));
            let mut own = spec.needs.as_ref().map_or(Ok(Vec::from_iter(above)), |names| all(names, "needs"))?;
            own.extend(Vec::from_iter(among.iter().filter(|step| !own.contains(step))));
            needs.push(own);
            voted.push(among);
        }
        let (graph, order) = order(&needs).map_err(|cycle| {
            let listed = cycle.iter().map(|step| format!("`{}`", names[*step])).collect::<Vec<_>>().join(", ");
            let problem =
                written[cycle[0]].1.nearest(&["needs"]).problem(format_args!("these steps need each other: {listed}"));
            problem.help("a step without `needs` needs the one above it; to loop, end with a `review` step")
        })?;
        let mut position = vec![0; order.len()];
        order.iter().enumerate().for_each(|(at, step)| position[*step] = at);

        let mut steps: Vec<Step> = Vec::new();
        for index in order {
            let (name, node, spec) = &written[index];
            let upstream = Bfs::new(Reversed(&graph), NodeIndex::new(index)).iter(Reversed(&graph)).skip(1);
            let mut ancestors: Vec<usize> = upstream.map(|step| position[step.index()]).collect();
            ancestors.sort_unstable_by(|a, b| b.cmp(a));
            let named_stage =
                [Stage::Plan, Stage::Execute, Stage::Review].into_iter().find(|stage| stage.to_string() == *name);
            let mut step = Step {
                name: (*name).into(),
                kind: spec.kind(node, voted[index].iter().map(|step| position[*step]).collect(), cast)?,
                when: spec.when.and(node.get("when")).map(Template::condition).transpose()?,
                stage: spec.stage.or(named_stage),
                needs: needs[index].iter().map(|need| position[*need]).collect(),
                ancestors,
                after: Vec::new(),
                writes: false,
                revises: None,
                origin: node.key_origin.clone(),
            };
            if spec.max_rounds.is_some_and(|rounds| rounds == 0 || !step.is_review()) {
                let problem = node.nearest(&["max_rounds"]).problem("`max_rounds` is a number from 1, on a review");
                return Err(problem.help("a review is a step named `review`, or one with `stage: review`"));
            }
            let work = || {
                step.ancestors
                    .iter()
                    .copied()
                    .filter(|ancestor| steps[*ancestor].is_work() && steps[*ancestor].as_agent().is_some())
            };
            let executor = work().find(|ancestor| steps[*ancestor].stage == Some(Stage::Execute)).or(work().next());
            step.revises =
                executor.filter(|_| step.is_review()).map(|executor| (executor, spec.max_rounds.unwrap_or(3)));
            steps.push(step);
        }
        let result = result.map(|node| find(&node.typed::<String>()?, node.place())).transpose()?;
        Ok(Self { steps, result: result.map(|index| position[index]) })
    }

    /// Makes steps that cannot run together take turns, in the flow's order.
    pub(crate) fn order_conflicts(&mut self, agents: &[Agent]) {
        for index in 0..self.steps.len() {
            self.steps[index].writes = match &self.steps[index].kind {
                StepKind::Agent(step) => step.seats.iter().any(|seat| agents[seat.agent].can_write()),
                StepKind::Run { .. } => true,
                StepKind::Vote(_) | StepKind::Approve(_) => false,
            };
            let step = &self.steps[index];
            let conflicts = |other: &Step| {
                (step.writes && other.writes) || step.kept_seats().iter().any(|seat| other.kept_seats().contains(seat))
            };
            self.steps[index].after = (0..index).filter(|other| conflicts(&self.steps[*other])).collect();
        }
    }

    /// The steps whose output a step gets by default. An approval passes on what it was shown.
    pub fn inputs(&self, step: &Step) -> Vec<usize> {
        let through = |need: &usize| match self.steps[*need].kind {
            StepKind::Approve(_) => [self.inputs(&self.steps[*need]), vec![*need]].concat(),
            _ => vec![*need],
        };
        step.needs.iter().flat_map(through).collect()
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.steps.iter().position(|step| *step.name == *name)
    }
}

/// The graph and an order that keeps to the file's wherever it can, or else the steps of a cycle.
fn order(needs: &[Vec<usize>]) -> Result<(Graph, Vec<usize>), Vec<usize>> {
    let mut graph = DiGraph::new();
    needs.iter().for_each(|_| _ = graph.add_node(()));
    for (step, needs) in needs.iter().enumerate() {
        graph.extend_with_edges(needs.iter().map(|need| (NodeIndex::new(*need), NodeIndex::new(step))));
    }
    if let Err(cycle) = toposort(&graph, None) {
        let component = kosaraju_scc(&graph).into_iter().find(|component| component.contains(&cycle.node_id()));
        let mut steps: Vec<usize> = component.unwrap_or_default().iter().map(|step| step.index()).collect();
        steps.sort_unstable();
        return Err(steps);
    }
    let (mut order, mut placed) = (Vec::new(), vec![false; needs.len()]);
    while let Some(next) = (0..needs.len()).find(|step| !placed[*step] && needs[*step].iter().all(|need| placed[*need]))
    {
        placed[next] = true;
        order.push(next);
    }
    Ok((graph, order))
}
