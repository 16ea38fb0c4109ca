//! Draws flows as a Mermaid flowchart.

use super::{Order, Step, StepKind};
use crate::{Plan, Variant};
use indexmap::IndexMap;
use std::fmt::Write;

impl Plan {
    /// One subgraph for each distinct flow, under the names of the variants that have it.
    pub fn mermaid(&self) -> String {
        let mut flows = IndexMap::<String, Vec<&str>>::new();
        self.variants.iter().for_each(|variant| flows.entry(variant.drawing()).or_default().push(&variant.name));
        let mut chart = String::from("flowchart TD\n");
        for (index, (drawing, names)) in flows.iter().enumerate() {
            let title =
                if names.len() > 3 { format!("{} and {} more", names[0], names.len() - 1) } else { names.join("; ") };
            let _ = write!(
                chart,
                "  subgraph flow{index}[\"{}\"]\n{}  end\n",
                escape(&title),
                drawing.replace('\0', &format!("f{index}s"))
            );
        }
        chart
    }
}

impl Variant {
    /// What a step does, in a few words.
    pub fn describe(&self, step: &Step) -> String {
        let what = match &step.kind {
            StepKind::Agent(cast) => {
                let mut counts = IndexMap::<&str, usize>::new();
                cast.seats.iter().for_each(|seat| *counts.entry(&self.agents[seat.agent].name).or_default() += 1);
                let mut words =
                    Vec::from_iter(counts.iter().map(|(name, count)| {
                        if *count > 1 { format!("{count} × {name}") } else { (*name).to_owned() }
                    }));
                words.extend((cast.rounds > 1).then(|| format!("{} rounds", cast.rounds)));
                words.extend((cast.order == Order::Turns).then(|| "in turns".to_owned()));
                words.extend(cast.for_each.as_ref().map(|_| "for each item".to_owned()));
                words.join(", ")
            }
            StepKind::Vote(_) => "a vote".to_owned(),
            StepKind::Run { command, terminal, .. } => {
                let words = Vec::from_iter(command.templates().iter().take(3).map(|word| word.source())).join(" ");
                if terminal.is_some() { format!("{words}, in a terminal") } else { words }
            }
            StepKind::Approve(_) => "a person".to_owned(),
        };
        if step.when.is_some() { format!("{what}, on a condition") } else { what }
    }

    /// A NUL stands for the prefix of node ids.
    fn drawing(&self) -> String {
        let mut lines = String::new();
        for (index, step) in self.flow.steps.iter().enumerate() {
            let (open, close) = if step.gives_verdict() { ("{{", "}}") } else { ("[", "]") };
            let _ = writeln!(
                lines,
                "    \0{index}{open}\"{}<br>{}\"{close}",
                escape(&step.name),
                escape(&self.describe(step))
            );
            step.needs.iter().for_each(|need| _ = writeln!(lines, "    \0{need} --> \0{index}"));
            if let Some((executor, _)) = step.revises.filter(|(_, most)| *most > 1) {
                let _ = writeln!(lines, "    \0{index} -. revise .-> \0{executor}");
            }
        }
        lines
    }
}

/// Mermaid's own entity codes keep a name from being read as syntax or HTML.
fn escape(text: &str) -> String {
    let safe = |c: char| {
        if c.is_alphanumeric() || " _-.,=/×".contains(c) { c.to_string() } else { format!("#{};", c as u32) }
    };
    text.chars().map(safe).collect()
}
