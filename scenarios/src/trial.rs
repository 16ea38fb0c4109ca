//! One trial of a plan: its id, its seeds, and the names that its templates read.

use crate::{Digest, Ending, Output, Problem, Ran, Scope, Task, Template, Variant};
use std::sync::Arc;

/// One variant, one task and one repeat.
#[derive(Debug, Clone)]
pub struct Trial {
    pub variant: Arc<Variant>,
    pub task: Arc<Task>,
    /// From 1.
    pub repeat: u32,
    /// Its position in the plan.
    pub ordinal: u64,
}

impl Trial {
    /// Equal inputs give an equal id. `workspace` is the digest of the files that the trial starts with.
    pub fn id(&self, workspace: Digest) -> Digest {
        let id = self.variant.digest.and(self.task.key.0).and(workspace.0).and(self.repeat.into());
        // A row's number is not part of its task, unless the team can see it.
        if self.variant.reads_task_id { id.and(Digest::of(self.task.id.as_bytes()).0) } else { id }
    }

    /// The names that this trial's templates read, and its input if it has one.
    pub fn scope(&self) -> Result<(Scope, Option<Arc<str>>), Problem> {
        let scope = self.variant.scope.with("task", self.task.value(None));
        let Some(template) = &self.variant.input else { return Ok((scope, self.task.input())) };
        let input = template.render(&scope)?;
        Ok((scope.with("task", self.task.value(Some(input.clone()))), Some(input)))
    }

    /// The seed to send for one step, so that repeats and steps are separate samples. It fits every API's range.
    pub fn seed(&self, seed: u64, step: &str, copy: u32) -> u64 {
        let digest =
            Digest::of(step.as_bytes()).and(seed).and(self.task.key.0).and(self.repeat.into()).and(copy.into());
        digest.0 >> 33
    }

    pub(crate) fn rehearse(&self) -> Result<(), Problem> {
        let (scope, input) = self.scope()?;
        let Variant { agents, flow, graders, .. } = &*self.variant;
        let blank = |positions: &mut dyn Iterator<Item = usize>| {
            let output = |step: &crate::Step| match step.kind {
                crate::StepKind::Run { .. } => Output::Command(Ran::silent(Ending::Code(0)).into()),
                _ => Output::Text(Arc::default()),
            };
            scope
                .with_steps(positions.map(|step| &flow.steps[step]).map(|step| (&step.name, Some(output(step)))))
                .with("diff", "")
        };
        if self.ordinal == 0 {
            let prompts = flow.steps.iter().filter_map(|step| step.as_agent()?.prompt.as_ref());
            let targets = graders.iter().flat_map(|grader| grader.targets());
            let mut written = agents.iter().flat_map(|agent| &agent.instructions).chain(prompts).chain(targets);
            written.try_for_each(|template| template.refuse_slip(&self.task))?;
        }
        self.variant.workspace.templates().try_for_each(|template| template.render(&scope).map(drop))?;
        for agent in agents {
            agent.instructions.iter().try_for_each(|template| template.render(&scope).map(drop))?;
            let mut lines = agent.provider.scripts.get(&*agent.model).into_iter().flat_map(|script| script.templates());
            lines.try_for_each(|template| template.rehearse(&scope.with("message", "")))?;
        }
        for (position, step) in flow.steps.iter().enumerate() {
            for template in step.templates() {
                let cast = step.as_agent();
                let is = |part: fn(&crate::AgentStep) -> &Option<Template>| {
                    cast.and_then(|cast| part(cast).as_ref()).is_some_and(|own| std::ptr::eq(own, template))
                };
                let mut scope =
                    blank(&mut step.ancestors.iter().copied().chain(is(|cast| &cast.until).then_some(position)));
                if is(|cast| &cast.round_prompt) {
                    scope = scope.with("others", "").with("round", 2);
                }
                if is(|cast| &cast.prompt) && cast.is_some_and(|cast| cast.for_each.is_some()) {
                    scope = scope.with("item", "");
                }
                template.rehearse(&scope)?;
            }
            step.when.iter().try_for_each(|condition| condition.refuse_false_text(&scope))?;
            if step.as_agent().is_some_and(|step| step.prompt.is_none())
                && input.as_ref().is_none_or(|input| input.trim().is_empty())
            {
                let fields = self.task.field_names().join(", ");
                let problem = step.origin.problem(format_args!("the step `{}` has no input to send", step.name));
                return Err(problem
                    .help(format_args!("fill the task's `input`, or set `tasks.input` from its fields: {fields}")));
            }
        }
        let graded = graders.iter().flat_map(|grader| grader.templates()).any(Template::reads_results);
        let scope = if graded { blank(&mut (0..flow.steps.len())).with("output", "") } else { scope.clone() };
        graders.iter().try_for_each(|grader| grader.rehearse(&scope))
    }
}
