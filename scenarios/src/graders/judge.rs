//! The grader that asks a model, which is told nothing of the variant.

use super::Grade;
use crate::{Agent, Digest, Node, Origin, Problem, Scope, Template, output_schema::json_in};
use regex::Regex;
use serde::{Serialize, Serializer};
use serde_json::Value as Json;
use std::sync::{Arc, LazyLock};

macro_rules! rubrics {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../prompts/rubrics/", $name, ".md")))),*] };
}

const RUBRICS: [(&str, &str); 6] =
    rubrics!("relevance", "groundedness", "completeness", "task_adherence", "tool_call_accuracy", "safety");

#[derive(Debug, Serialize)]
pub struct Judge {
    #[serde(serialize_with = "content")]
    pub agent: Agent,
    rubric: Template,
    /// What a good answer says, or the sources that it should rest on.
    reference: Option<Template>,
    #[serde(skip)]
    built_in: Option<&'static str>,
}

fn content<S: Serializer>(agent: &Agent, serializer: S) -> Result<S::Ok, S::Error> {
    agent.content().serialize(serializer)
}

impl Judge {
    pub(super) const OPTIONS: [&str; 8] =
        ["model", "reference", "seed", "temperature", "max_output_tokens", "reasoning_effort", "params", "price"];

    /// `cast` makes an agent of a map of settings.
    pub(super) fn new(
        grader: &Node,
        rubric: &Node,
        cast: &mut dyn FnMut(&Node) -> Result<Agent, Problem>,
    ) -> Result<Self, Problem> {
        let written: String = rubric.typed()?;
        let built_in = RUBRICS.into_iter().find(|(name, _)| *name == written);
        if built_in.is_none() && !written.trim().contains(char::is_whitespace) && !written.contains("{{") {
            return Err(Problem::unknown("rubric", &written, RUBRICS.map(|(name, _)| name)).at(rubric.place()));
        }
        let mut settings = grader.clone();
        ["judge", "reference", "extract"].into_iter().for_each(|key| drop(settings.remove(key)));
        let judge = Self {
            agent: cast(&settings)?,
            rubric: Template::new(built_in.map_or(&written, |(_, text)| text.trim_end()), rubric.place())?,
            reference: grader.get("reference").map(Template::of).transpose()?,
            built_in: built_in.map(|(name, _)| name),
        };
        let peeking =
            judge.templates().find(|template| template.reads("variant")).map(|template| template.origin().clone());
        peeking.map_or(Ok(judge), |origin| {
            Err(origin.problem("a judge is blind to the variant").help("remove `variant` from it"))
        })
    }

    pub(super) fn templates(&self) -> impl Iterator<Item = &Template> {
        [&self.rubric].into_iter().chain(&self.reference)
    }

    /// Whether it is shown the team's tool calls. A rubric of the user's own may be about anything.
    pub fn sees_tools(&self) -> bool {
        !matches!(self.built_in, Some("relevance" | "completeness"))
    }

    /// Why it cannot judge a team of `agents`, if it cannot.
    pub fn lack(&self, agents: &[Agent]) -> Option<&'static str> {
        let has_tools = agents.iter().any(Agent::has_tools);
        (self.built_in == Some("tool_call_accuracy") && !has_tools).then_some("no agent has a tool")
    }

    pub fn prompt(&self, scope: &Scope, input: &str, output: &str, tool_calls: &str) -> Result<Arc<str>, Problem> {
        static PROMPT: LazyLock<Template> = LazyLock::new(|| {
            Template::new(include_str!("../../prompts/judge.md").trim_end(), &Origin::default())
                .expect("the bundled prompts are tested")
        });
        let reference = self.reference.as_ref().map(|reference| reference.render(scope)).transpose()?;
        // The team cannot write this mark, because it depends on what the team wrote.
        let mark = format!("{:.8}", Digest::of([output, tool_calls].concat().as_bytes()).to_string());
        let material = Scope::default()
            .with("input", input)
            .with("output", output)
            .with("tool_calls", tool_calls)
            .with("mark", mark);
        PROMPT.render(&material.with("rubric", self.rubric.render(scope)?).with("reference", reference))
    }

    pub const AGAIN: &str = include_str!("../../prompts/judge-again.md");

    /// `None` if `reply` gives no score from 0 to 1.
    pub fn read(reply: &str) -> Option<Grade> {
        static SCORE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?i)(?:score[\s*_`"]*[:=][\s*_`"]*|\A\s*)(-?[0-9]*\.?[0-9]+)(?:\s*(?:/|out of)\s*([0-9]+))?(\s*\z)?"#).expect("the pattern is fixed")
        });
        let number = |json: &Json| json.as_f64().or_else(|| json.as_str()?.trim().parse().ok());
        let in_json = json_in(reply)
            .into_iter()
            .rev()
            .find_map(|json| Some((number(json.get("score")?)?, json["reason"].as_str().unwrap_or(reply).to_owned())));
        let in_prose = || {
            let is_score = |found: &regex::Captures| found[0].contains([':', '=']) || found.get(3).is_some();
            let found = SCORE.captures_iter(reply).filter(is_score).last()?;
            Some((
                found[1].parse::<f64>().ok()? / found.get(2).map_or(Some(1.0), |scale| scale.as_str().parse().ok())?,
                reply.to_owned(),
            ))
        };
        let (score, reason) = in_json.or_else(in_prose).filter(|(score, _)| (0.0..=1.0).contains(score))?;
        Some(Grade { score: Some(score), reason: reason.trim().to_owned() })
    }
}

#[test]
fn a_score_is_read_or_there_is_none() {
    for (reply, score) in [
        ("```json\n{\"reason\": \"It says score: 1.\", \"score\": 0.25}\n```", Some(0.25)),
        ("1. It is fine.\n**Score:** 0.8", Some(0.8)),
        ("Score: 7/10", Some(0.7)),
        ("0.5", Some(0.5)),
        ("1. It is fine.", None),
        ("{\"score\": 7}", None),
        ("Score: -1", None),
        ("Good work.", None),
    ] {
        assert_eq!(Judge::read(reply).and_then(|grade| grade.score), score, "{reply}");
    }
}
