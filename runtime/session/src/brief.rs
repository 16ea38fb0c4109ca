//! What a session is given to work on, and the prompts that it writes from that.

use crate::{Event, State, Text};
use std::sync::{Arc, LazyLock};
use troupe_scenarios::{
    AgentStep, Digest, Flow, Grade, Origin, Output, Problem, Scope, Step, Template, Trial, Variant,
};

macro_rules! prompt {
    ($file:literal) => {
        LazyLock::new(|| {
            let text = include_str!(concat!("../prompts/", $file)).trim_end();
            Template::new(text, &Origin::default()).expect("the bundled prompts are tested")
        })
    };
}

static FAILED: LazyLock<Template> = prompt!("failed.md");
static HANDOFF: LazyLock<Template> = prompt!("handoff.md");
static REVIEW: LazyLock<Template> = prompt!("review.md");
static REVISION: LazyLock<Template> = prompt!("revision.md");
static VERDICT: LazyLock<Template> = prompt!("verdict.md");

/// Who judges a trial: the graders of `variant`, each with the digest under which its score is recorded.
pub struct Panel {
    pub variant: Arc<Variant>,
    pub digests: Vec<Digest>,
}

pub struct Brief {
    pub panel: Panel,
    pub trial: Trial,
    pub scope: Scope,
    input: Text,
    /// The names of each agent's tools.
    pub(crate) tools: Vec<Vec<Text>>,
}

impl Brief {
    pub fn new(trial: Trial, tools: Vec<Vec<Text>>, panel: Panel) -> Result<Self, Problem> {
        let (scope, input) = trial.scope()?;
        Ok(Self { panel, trial, scope, input: input.unwrap_or_default(), tools })
    }

    pub fn flow(&self) -> &Flow {
        &self.trial.variant.flow
    }

    /// The position of the agent that takes `step`.
    pub fn agent_at(&self, step: &str) -> Option<usize> {
        Some(self.flow().steps[self.flow().position(step)?].as_agent()?.agent)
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

    fn handoff(&self, state: &State, step: &Step, input: Text) -> Result<Text, Problem> {
        let diff = if step.gives_verdict() { self.diff(state, step) } else { Text::default() };
        let mut inputs = self.flow().inputs(step);
        inputs.retain(|input| {
            self.flow().steps[*input].as_agent().is_some()
                || state.step(&self.flow().steps[*input].name).is_some_and(|step| !step.text().is_empty())
        });
        HANDOFF.render(&self.scope_with(state, &inputs).with("input", input).with("diff", diff))
    }

    pub(crate) fn failure(error: Text) -> Text {
        FAILED.render(&Scope::default().with("error", error.clone())).unwrap_or(error)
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

    /// What opens a round of `step`.
    pub(crate) fn prompt(&self, state: &State, step: &Step, agent: &AgentStep) -> Result<Text, Problem> {
        let Some(sent_back) = state.step(&step.name).filter(|step| !step.feedback.is_empty()) else {
            return self.first_prompt(state, step, agent);
        };
        // A fresh conversation, or an agent that was put in since, has seen neither the task nor the work.
        let is_new = sent_back.conversation != self.trial.variant.agents[agent.agent].name;
        let prompt = is_new.then(|| self.first_prompt(state, step, agent)).transpose()?;
        let reviews = sent_back.feedback.iter().map(|(review, text)| (review, Some(Output::Text(text.clone()))));
        REVISION.render(&Scope::default().with_steps(reviews).with("prompt", prompt).with("previous", sent_back.text()))
    }

    fn first_prompt(&self, state: &State, step: &Step, agent: &AgentStep) -> Result<Text, Problem> {
        let prompt = match &agent.prompt {
            Some(template) => template.render(&self.step_scope(state, step))?,
            None => self.handoff(state, step, self.input.clone())?,
        };
        let asks_itself =
            || agent.prompt.as_ref().is_some_and(|own| own.source().to_ascii_lowercase().contains("verdict:"));
        if step.is_review() && !asks_itself() {
            REVIEW.render(&Scope::default().with("prompt", prompt))
        } else {
            Ok(prompt)
        }
    }

    pub(crate) fn verdict_prompt() -> Result<Text, Problem> {
        VERDICT.render(&Scope::default())
    }
}
