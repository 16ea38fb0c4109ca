//! What a `terminal` step has beyond a command: the size of its screen, and its script.

use crate::{Node, Problem, Scope, Template, document::Value};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use std::{fmt, num::NonZeroU16, sync::Arc};

/// Its texts are templates, until it is rendered.
#[derive(Debug, Serialize)]
pub struct Terminal<Text = Template> {
    pub size: ScreenSize,
    pub script: Vec<Cue<Text>>,
}

#[derive(Debug, Serialize)]
pub enum Cue<Text> {
    Expect(Text),
    Resize(ScreenSize),
    Send(Text),
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct ScreenSize {
    pub columns: NonZeroU16,
    pub rows: NonZeroU16,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Entry {
    expect: Option<IgnoredAny>,
    resize: Option<IgnoredAny>,
    send: Option<IgnoredAny>,
}

impl Terminal {
    pub(super) fn new(script: Option<&Node>, size: Option<&Node>) -> Result<Self, Problem> {
        let entries = script.map_or(&[][..], |script| match &script.value {
            Value::List(entries) => entries,
            _ => std::slice::from_ref(script),
        });
        let mut script = Vec::new();
        for node in entries {
            let (entry, before) = (node.typed::<Entry>()?, script.len());
            script.extend(entry.expect.and(node.get("expect")).map(Template::of).transpose()?.map(Cue::Expect));
            script.extend(entry.resize.and(node.get("resize")).map(ScreenSize::new).transpose()?.map(Cue::Resize));
            script.extend(entry.send.and(node.get("send")).map(Template::of).transpose()?.map(Cue::Send));
            if script.len() == before {
                return Err(node.problem("this entry does nothing").help("give it `expect`, `send` or `resize`"));
            }
        }
        Ok(Self { size: size.map_or(Ok(ScreenSize::USUAL), ScreenSize::new)?, script })
    }

    pub(super) fn templates(&self) -> impl Iterator<Item = &Template> {
        self.script.iter().filter_map(|cue| match cue {
            Cue::Expect(text) | Cue::Send(text) => Some(text),
            Cue::Resize(_) => None,
        })
    }

    pub fn render(&self, scope: &Scope) -> Result<Terminal<Arc<str>>, Problem> {
        let render = |cue: &Cue<Template>| match cue {
            Cue::Expect(text) => text.render(scope).map(Cue::Expect),
            Cue::Resize(size) => Ok(Cue::Resize(*size)),
            Cue::Send(keys) => keys.render(scope).map(Cue::Send),
        };
        Ok(Terminal { size: self.size, script: self.script.iter().map(render).collect::<Result<_, _>>()? })
    }
}

impl fmt::Display for Terminal<Arc<str>> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "size: {}", self.size)?;
        self.script.iter().try_for_each(|cue| match cue {
            Cue::Expect(text) => writeln!(f, "expect: {text:?}"),
            Cue::Resize(size) => writeln!(f, "resize: {size}"),
            Cue::Send(keys) => writeln!(f, "send: {keys:?}"),
        })
    }
}

impl ScreenSize {
    const USUAL: Self = Self { columns: NonZeroU16::new(80).unwrap(), rows: NonZeroU16::new(24).unwrap() };

    fn new(node: &Node) -> Result<Self, Problem> {
        // The scrollback's memory grows with the width.
        let side = |side: u32, most| NonZeroU16::new(side as u16).filter(|_| (2..=most).contains(&side));
        if let Ok(&[columns, rows]) = node.typed::<Vec<u32>>().as_deref()
            && let (Some(columns), Some(rows)) = (side(columns, 500), side(rows, 200))
        {
            return Ok(Self { columns, rows });
        }
        Err(node.problem("a size is 2 to 500 columns, then 2 to 200 rows").help("for example, `[80, 24]`"))
    }
}

impl fmt::Display for ScreenSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.columns, self.rows)
    }
}
