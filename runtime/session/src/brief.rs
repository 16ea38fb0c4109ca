//! What a session is given to work on, and what its templates read.

use crate::{Event, Part, State, Text, Turn, prompts};
use std::sync::Arc;
use troupe_scenarios::{Digest, Flow, Grade, Output, Problem, Scope, Step, Template, Trial, Variant};
use troupe_sparks::Stack;

/// Who judges a trial: the graders of `variant`, each with the digest under which its score is recorded.
pub struct Panel {
    pub variant: Arc<Variant>,
    pub digests: Vec<Digest>,
}

pub struct Brief {
    pub panel: Panel,
    pub trial: Trial,
    pub scope: Scope,
    pub input: Text,
    /// They come with the first prompt of each conversation.
    pub attachments: Vec<Part>,
    /// The names of each agent's tools.
    pub(crate) tools: Vec<Vec<Text>>,
}

impl Brief {
    pub fn new(trial: Trial, tools: Vec<Vec<Text>>, panel: Panel) -> Result<Self, Problem> {
        let (scope, input) = trial.scope()?;
        Ok(Self { panel, trial, scope, input: input.unwrap_or_default(), attachments: Vec::new(), tools })
    }

    /// In a chat, what the person asks for stands for the task.
    pub fn on(mut self, request: Option<&crate::Request>) -> Result<Self, Problem> {
        let Some(request) = request else { return Ok(self) };
        self.trial.task = self.trial.task.with_input(&request.text).into();
        Ok(Self { attachments: request.attachments.clone(), ..Self::new(self.trial, self.tools, self.panel)? })
    }

    pub fn flow(&self) -> &Flow {
        &self.trial.variant.flow
    }

    /// The position of the agent that takes `turn` as the scenario stands now.
    pub fn agent_of(&self, turn: &Turn) -> Option<usize> {
        if turn.delegation.is_some() {
            return self.trial.variant.agents.iter().position(|agent| agent.name == turn.agent);
        }
        let seats = &self.flow().steps[self.flow().position(&turn.key.step)?].as_agent()?.seats;
        Some(seats[turn.key.copy as usize % seats.len()].agent)
    }

    /// The sparks in force for `turn`.
    pub fn stack(&self, turn: &Turn) -> Stack {
        let agent = self.agent_of(turn).map(|position| &self.trial.variant.agents[position]);
        agent.map(|agent| agent.guidance.stack(&self.input, turn.phase)).unwrap_or_default()
    }

    /// The instructions of the agent at `position`, within the stack for `turn`.
    pub fn system_prompt(&self, position: usize, turn: &Turn) -> Result<String, Problem> {
        Ok(self.stack(turn).compose(&self.trial.variant.agents[position].instructions_for(&self.scope)?, turn.phase))
    }

    /// The schema that the reply to `turn` must follow.
    pub fn schema_of(&self, turn: &Turn) -> Option<&serde_json::Value> {
        let step = &self.flow().steps[self.flow().position(&turn.key.step).filter(|_| turn.wants_json)?];
        Some(&step.as_agent()?.output.as_ref()?.json)
    }

    pub(crate) fn runs(&self, state: &State, step: &Step) -> Result<bool, Problem> {
        step.when.as_ref().map_or(Ok(true), |when| when.holds(&self.step_scope(state, step)))
    }

    /// Whether the trial needs files of its own.
    pub fn writes(&self) -> bool {
        self.trial.variant.writes() || self.panel.variant.graders.iter().any(|grader| grader.as_run().is_some())
    }

    pub fn scored(&self, position: usize, grade: Grade) -> Event {
        let grader = self.panel.variant.graders[position].name.clone();
        Event::Scored { grader, digest: self.panel.digests[position], score: grade.score, reason: grade.reason.into() }
    }

    /// What a person is shown at an `approve` step.
    pub fn showing(&self, state: &State, step: &Step, message: &Template) -> Result<Text, Problem> {
        let message = message.render(&self.step_scope(state, step))?;
        let lead =
            [&*message, &self.input].into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n");
        self.handoff(state, step, lead.into())
    }

    pub(crate) fn handoff(&self, state: &State, step: &Step, input: Text) -> Result<Text, Problem> {
        let diff = if step.gives_verdict() { self.diff(state, step) } else { Text::default() };
        let inputs = self.flow().inputs(step).into_iter().map(|input| &self.flow().steps[input]);
        let outputs = inputs.filter_map(|input| Some((input, state.output(&input.name)?.in_full())));
        let shown = outputs.filter(|(input, output)| input.as_agent().is_some() || !output.text().is_empty());
        prompts::handoff(
            &Scope::default()
                .with_steps(shown.map(|(input, output)| (&input.name, Some(output))))
                .with("input", input)
                .with("diff", diff),
        )
    }

    /// What `until` reads: the step's `own` output so far, with those before it.
    pub(crate) fn scope_within(&self, state: &State, step: &Step, own: Option<Output>) -> Scope {
        let before = step.ancestors.iter().map(|ancestor| &self.flow().steps[*ancestor].name);
        self.step_scope(state, step)
            .with_steps(before.map(|name| (name, state.output(name))).chain([(&step.name, own)]))
    }

    /// What the templates of `step` read.
    pub fn step_scope(&self, state: &State, step: &Step) -> Scope {
        self.scope_with(state, &step.ancestors).with("diff", self.diff(state, step))
    }

    pub fn grading_scope(&self, state: &State) -> Scope {
        let scope = self.scope_with(state, &Vec::from_iter(0..self.flow().steps.len()));
        let diff = state.snapshot.as_ref().map(|snapshot| snapshot.diff.clone());
        scope
            .with("output", state.conclusion.as_ref().map(|(_, output)| output.clone()))
            .with("diff", diff.unwrap_or_default())
    }

    /// The trial's names, and the outputs of the steps at `positions`.
    fn scope_with(&self, state: &State, positions: &[usize]) -> Scope {
        let names = positions.iter().map(|position| &self.flow().steps[*position].name);
        self.scope.with_steps(names.map(|name| (name, state.output(name))))
    }

    /// As the steps that `step` needs left it, whatever a parallel step has done since.
    fn diff(&self, state: &State, step: &Step) -> Text {
        let diffs =
            step.ancestors.iter().filter_map(|ancestor| state.step(&self.flow().steps[*ancestor].name)?.diff.clone());
        diffs.max_by_key(|(order, _)| *order).map(|(_, diff)| diff).unwrap_or_default()
    }
}
