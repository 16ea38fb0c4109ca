//! What a seat is told at each turn.

use crate::{Text, casting::Casting};
use serde_json::Value as Json;
use std::sync::LazyLock;
use troupe_scenarios::{Order, Origin, Output, Problem, Said, Scope, Template};

macro_rules! prompt {
    ($file:literal) => {{
        static PROMPT: LazyLock<Template> = LazyLock::new(|| {
            let text = include_str!(concat!("../prompts/", $file)).trim_end();
            Template::new(text, &Origin::default()).expect("the bundled prompts are tested")
        });
        &*PROMPT
    }};
}

pub(crate) fn handoff(scope: &Scope) -> Result<Text, Problem> {
    prompt!("handoff.md").render(scope)
}

pub(crate) fn failure(error: Text) -> Text {
    prompt!("failed.md").render(&Scope::default().with("error", error.clone())).unwrap_or(error)
}

pub(crate) struct Speaker<'a> {
    pub casting: &'a Casting<'a>,
    pub seat: usize,
    pub pass: u32,
    pub item: Option<&'a Json>,
    /// Whether its conversation starts here.
    pub is_new: bool,
}

impl Speaker<'_> {
    /// `phase` is a position among the step's phases.
    pub fn prompt(&self, phase: usize) -> Result<Text, Problem> {
        let Casting { step, cast, .. } = self.casting;
        let around =
            |template: &Template, prompt: Option<Text>, scope: Scope| template.render(&scope.with("prompt", prompt));
        let mut prompt = (phase == 0).then(|| self.round_prompt()).transpose()?;
        let is_last = phase + 1 >= cast.phases.len();
        if cast.phases.len() > 1 {
            let scope = Scope::default().with("phase", cast.phases[phase].to_string()).with("is_last", is_last);
            prompt = Some(around(prompt!("phase.md"), prompt, scope)?);
        }
        // A revision or a later round has been told already.
        let is_first = self.pass == 0 && (self.is_new || self.casting.known.feedback.is_empty());
        let asks_itself =
            || cast.prompt.as_ref().is_some_and(|own| own.source().to_ascii_lowercase().contains("verdict:"));
        match &cast.output {
            Some(schema) if is_last && is_first => {
                around(prompt!("schema.md"), prompt, Scope::default().with("schema", schema.text.as_str()))
            }
            None if is_last && step.is_review() && !asks_itself() => {
                around(prompt!("review.md"), prompt, Scope::default())
            }
            _ => Ok(prompt.unwrap_or_default()),
        }
    }

    pub fn repair(fault: &str) -> Result<Text, Problem> {
        prompt!("repair.md").render(&Scope::default().with("fault", &fault[..fault.floor_char_boundary(1000)]))
    }

    pub fn verdict() -> Result<Text, Problem> {
        prompt!("verdict.md").render(&Scope::default())
    }

    fn round_prompt(&self) -> Result<Text, Problem> {
        let Casting { state, brief, step, cast, known } = self.casting;
        let is_together = cast.order == Order::Together;
        if self.pass == 0 && (is_together || self.seat == 0) {
            return self.opening();
        }
        // Together, all hear the same round, even if they must take turns at the workspace.
        let heard = (0..known.seats.len()).filter(|seat| *seat != self.seat);
        let others: Vec<Said> = heard.filter_map(|seat| known.said(seat, self.pass - u32::from(is_together))).collect();
        let others = Output::Replies(others.into());
        let own = cast.round_prompt.as_ref().filter(|_| self.pass > 0);
        let scope = || brief.step_scope(state, step).with_output("others", others.clone()).with("round", self.pass + 1);
        let bundled =
            Scope::default().with_output("others", others.clone()).with("together", is_together && own.is_none());
        match own {
            Some(own) if own.reads("others") => own.render(&scope()),
            Some(own) => Ok(format!("{}\n\n{}", others.text(), own.render(&scope())?).trim_start().into()),
            None => Ok(prompt!("round.md")
                .render(&bundled.with("prompt", (self.pass == 0).then(|| self.opening()).transpose()?))?
                .trim()
                .into()),
        }
    }

    fn opening(&self) -> Result<Text, Problem> {
        let known = self.casting.known;
        if known.feedback.is_empty() {
            return self.first_prompt();
        }
        // A fresh conversation, or an agent that was put in since, has seen neither the task nor the work.
        let prompt = self.is_new.then(|| self.first_prompt()).transpose()?;
        let reviews = known.feedback.iter().map(|(review, text)| (review, Some(Output::Text(text.clone()))));
        prompt!("revision.md")
            .render(&Scope::default().with_steps(reviews).with("prompt", prompt).with("previous", known.text()))
    }

    fn first_prompt(&self) -> Result<Text, Problem> {
        let Casting { state, brief, step, cast, .. } = self.casting;
        let with_item = |scope: Scope| {
            self.item.map_or(scope.clone(), |item| scope.with_output("item", Output::Data(item.clone().into())))
        };
        let prompt = match &cast.prompt {
            Some(own) => own.render(&with_item(brief.step_scope(state, step)))?,
            None => brief.handoff(state, step, brief.input.clone())?,
        };
        let lacks_item = self.item.is_some() && !cast.prompt.as_ref().is_some_and(|own| own.reads("item"));
        if lacks_item {
            prompt!("item.md").render(&with_item(Scope::default().with("prompt", prompt)))
        } else {
            Ok(prompt)
        }
    }
}
