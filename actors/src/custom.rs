//! What a Rust program that runs troupe adds to it: tools, models and graders that a scenario names.

use crate::{
    context::{Context, blocking},
    ledger::Interrupt,
};
use serde_json::{Map, Value as Json};
use std::{collections::HashMap, sync::Arc};
use troupe_models::Model;
use troupe_scenarios::{CustomRule, Grade, Grader, Problem, Variant};
use troupe_session::Text;
use troupe_tools::Tool;

pub type CustomGrader = Arc<dyn Fn(&Graded) -> Grade + Send + Sync>;

#[derive(Clone, Default)]
pub struct Custom {
    pub tools: Vec<Arc<dyn Tool>>,
    /// By a provider's name, the model to use for it.
    pub models: HashMap<String, Arc<dyn Model>>,
    pub graders: HashMap<String, CustomGrader>,
}

/// What a grader of your own is given.
#[non_exhaustive]
pub struct Graded {
    /// The trial's output, or the part of it that the grader's `extract` picks.
    pub output: String,
    /// The task's fields.
    pub task: Arc<Map<String, Json>>,
    /// The variant's name.
    pub variant: Text,
}

impl Custom {
    pub(crate) fn grader(&self, rule: &CustomRule) -> Result<&CustomGrader, Problem> {
        self.graders.get(&rule.name).ok_or_else(|| {
            let problem = rule.origin.problem(format_args!("this program has no grader `{}`", rule.name));
            problem.help("run the scenario from the Rust program that gives it, by `Troupe::grader`")
        })
    }

    pub(crate) fn check(&self, variant: &Variant) -> Result<(), Problem> {
        variant.graders.iter().filter_map(Grader::as_custom).try_for_each(|rule| self.grader(rule).map(drop))
    }
}

pub async fn grade(context: &Context, grader: &Grader, rule: &CustomRule) -> Result<Grade, Interrupt> {
    let (scope, conclusion) =
        context.ledger.read(|state| (context.brief.grading_scope(state), state.conclusion.clone()));
    let (_, output) = conclusion.ok_or(Interrupt::Halted)?;
    let (function, output) = match (context.run.host.custom.grader(rule), grader.judged_part(&output, &scope)) {
        (Ok(function), Ok(output)) => (function.clone(), output.to_owned()),
        (Err(problem), _) => return Ok(problem.into()),
        (_, Err(grade)) => return Ok(grade),
    };
    let trial = &context.brief.trial;
    let graded = Graded { output, task: trial.task.fields.clone(), variant: trial.variant.name.clone() };
    Ok(match blocking(move || function(&graded)).await {
        Ok(Grade { score: Some(score), .. }) if !score.is_finite() => Grade::none(format!("{score} is no score")),
        Ok(grade) => grade,
        Err(Interrupt::Failed(panic)) => Grade::none(panic),
        Err(interrupt) => return Err(interrupt),
    })
}
