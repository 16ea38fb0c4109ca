//! The grader that runs a command in the team's workspace.

use super::Grade;
use crate::{Command, Ending, Node, Problem, Ran, Scope, Template, document::Value, provider::Span};
use serde::{Deserialize, Serialize};
use std::{
    path::{Component, Path},
    sync::Arc,
    time::Duration,
};

#[derive(Debug, Serialize)]
pub struct RunRule {
    pub command: Command,
    /// A folder whose files overwrite the team's.
    pub folder: Option<Template>,
    /// Each file's path and content.
    files: Vec<(Template, Template)>,
    score: Option<Source>,
    pub timeout: Option<Duration>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Source {
    Exit,
    Stdout,
}

impl RunRule {
    pub(super) const OPTIONS: [&str; 3] = ["files", "score", "timeout"];

    pub(super) fn new(grader: &Node, command: &Node) -> Result<Self, Problem> {
        let (listed, folder) = match grader.get("files") {
            Some(listed @ Node { value: Value::Map(_), .. }) => (Some(listed), None),
            folder => (None, folder),
        };
        let file =
            |(path, content): (&String, &Node)| Ok((Template::new(path, &content.key_origin)?, Template::of(content)?));
        Ok(Self {
            command: Command::new(command)?,
            folder: folder.map(Template::of).transpose()?,
            files: listed.into_iter().flat_map(Node::entries).map(file).collect::<Result<_, Problem>>()?,
            score: grader.get("score").map(Node::typed).transpose()?,
            timeout: grader.get("timeout").map(Node::typed::<Span>).transpose()?.map(|span| span.0),
        })
    }

    pub(super) fn templates(&self) -> impl Iterator<Item = &Template> {
        self.command
            .templates()
            .iter()
            .chain(&self.folder)
            .chain(self.files.iter().flat_map(|(path, content)| [path, content]))
    }

    pub fn has_files(&self) -> bool {
        self.folder.is_some() || !self.files.is_empty()
    }

    /// Each file's path in the workspace, and its content.
    pub fn files(&self, scope: &Scope) -> Result<Vec<[Arc<str>; 2]>, Problem> {
        let render = |(template, content): &(Template, Template)| {
            let path = template.render_filled(scope)?;
            if !Path::new(&*path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
                return Err(template
                    .origin()
                    .problem(format_args!("`{path}` is not inside the workspace"))
                    .help("give a relative path"));
            }
            Ok([path, content.render(scope)?])
        };
        self.files.iter().map(render).collect()
    }

    pub fn grade(&self, ran: &Ran) -> Grade {
        let printed = || {
            ran.stdout
                .lines()
                .rfind(|line| !line.trim().is_empty())?
                .trim()
                .parse()
                .ok()
                .filter(|score: &f64| score.is_finite())
        };
        let score = match (self.score, ran.ending) {
            // Work that never ends has failed.
            (_, Ending::TimedOut) => Some(0.0),
            (Some(Source::Stdout), _) => printed(),
            _ => Some(f64::from(u8::from(ran.succeeded()))),
        };
        let lack = if score.is_none() { "the last line of stdout is not a number; " } else { "" };
        Grade { score, reason: format!("{lack}{ran}") }
    }
}
