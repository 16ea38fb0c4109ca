//! Composes the sparks in force into one system prompt.

use crate::{Phase, Spark};
use std::sync::Arc;

#[derive(Debug, Clone, Default)]
pub struct Stack(Vec<Arc<Spark>>);

impl Stack {
    pub fn push(&mut self, spark: Arc<Spark>) {
        if !self.0.contains(&spark) {
            self.0.push(spark);
        }
    }

    pub fn sparks(&self) -> &[Arc<Spark>] {
        &self.0
    }

    /// What changes least comes first, so that providers' prompt caches hit: the bodies are the same for every
    /// task, and the instructions for every phase.
    pub fn compose(&self, instructions: &str, phase: Phase) -> String {
        let mut roles: Vec<&str> = Vec::new();
        for role in self.0.iter().filter_map(|spark| spark.role.as_deref()) {
            if !roles.contains(&role) {
                roles.push(role);
            }
        }
        let role = if roles.is_empty() { String::new() } else { format!("Role: {}", roles.join(" + ")) };
        let bodies = self.0.iter().map(|spark| spark.body.as_str());
        let sections = self.0.iter().flat_map(|spark| &spark.sections).filter(|(of, _)| *of == phase);
        let parts = [role.as_str()].into_iter().chain(bodies).chain([instructions]);
        let parts = parts.chain(sections.map(|(_, text)| text.as_str()));
        parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_body_comes_with_only_this_phases_sections() {
        let mut stack = Stack::default();
        for id in ["a", "b", "a"] {
            let text = format!(
                "---\nid: {id}\nagentRole: {id}\n---\nBody {id}\n## When Planning\nPlan {id}\n## When Executing\nDo {id}"
            );
            stack.push(Arc::new(Spark::parse(&text).unwrap()));
        }
        let planning =
            "Role: a + b\n\nBody a\n\nBody b\n\nMine\n\n## When Planning\nPlan a\n\n## When Planning\nPlan b";
        assert_eq!(stack.compose("Mine", Phase::Plan), planning);
        assert_eq!(stack.compose("", Phase::Observe), "Role: a + b\n\nBody a\n\nBody b");
        assert_eq!(Stack::default().compose("Mine", Phase::Plan), "Mine");
    }
}
