//! The sparks in force for a turn: one system prompt, and permissions that each spark can only narrow.

use crate::{Phase, Spark, Use};
use serde_json::json;
use std::{path::Path, sync::Arc};

#[derive(Debug, Clone, Default)]
pub struct Stack(Vec<Layer>);

#[derive(Debug, Clone)]
pub struct Layer {
    pub spark: Arc<Spark>,
    /// Why it was selected. `None` if the agent names it.
    pub reason: Option<String>,
}

impl Stack {
    pub fn push(&mut self, spark: Arc<Spark>, reason: Option<String>) {
        if !self.sparks().any(|known| *known == spark || (reason.is_some() && known.id == spark.id)) {
            self.0.push(Layer { spark, reason });
        }
    }

    /// Narrows it by a parent's.
    pub fn under(mut self, parent: &Self) -> Self {
        self.0.extend_from_slice(&parent.0);
        self
    }

    pub fn layers(&self) -> &[Layer] {
        &self.0
    }

    pub fn sparks(&self) -> impl DoubleEndedIterator<Item = &Arc<Spark>> {
        self.0.iter().map(|layer| &layer.spark)
    }

    /// The first spark that does not allow the tool.
    pub fn bars_tool(&self, tool: &str) -> Option<&str> {
        let bars = |spark: &&Arc<Spark>| {
            spark.allowed_tools.as_ref().is_some_and(|allowed| allowed.iter().all(|name| name != tool))
        };
        self.sparks().find(bars).map(|spark| &*spark.id)
    }

    /// The first spark that does not allow this use of `path`.
    pub fn bars(&self, wanted: Use, path: &Path) -> Option<&str> {
        self.sparks().find(|spark| spark.scopes.iter().any(|scope| !scope.allows(wanted, path))).map(|spark| &*spark.id)
    }

    pub fn limits_files(&self) -> bool {
        self.sparks().any(|spark| !spark.scopes.is_empty())
    }

    pub fn hides_files(&self) -> bool {
        self.sparks().flat_map(|spark| &spark.scopes).any(|scope| scope.hides_files())
    }

    fn role(&self) -> String {
        distinct(self.sparks().filter_map(|spark| spark.role.as_ref())).join(" + ")
    }

    /// The prompt's parts, each with where it is from. What changes least comes first, so that providers' caches hit:
    /// named sparks are the same for every task, and the instructions for every phase.
    pub fn parts(&self, instructions: &str, phase: Phase) -> Vec<(String, String)> {
        let (named, selected): (Vec<Layer>, Vec<Layer>) =
            self.0.iter().cloned().partition(|layer| layer.reason.is_none());
        let named = Self(named);
        let role = |stack: &Self| {
            (
                "roles".to_owned(),
                Some(stack.role())
                    .filter(|role| !role.is_empty())
                    .map(|role| format!("Role: {role}"))
                    .unwrap_or_default(),
            )
        };
        let body = |layer: &Layer| (layer.spark.id.to_string(), layer.spark.body.clone());
        let sections = self.sparks().flat_map(|spark| {
            spark
                .sections
                .iter()
                .filter(|(of, _)| *of == phase)
                .map(|(_, text)| (format!("{}, for {phase}", spark.id), text.clone()))
        });
        let fixed = [role(&named)]
            .into_iter()
            .chain(named.0.iter().map(body))
            .chain([("instructions".into(), instructions.into())]);
        let widened = Some(role(self)).filter(|all| *all != role(&named));
        fixed
            .chain(widened)
            .chain(selected.iter().map(body))
            .chain(sections)
            .filter(|(_, text)| !text.is_empty())
            .collect()
    }

    pub fn compose(&self, instructions: &str, phase: Phase) -> String {
        Vec::from_iter(self.parts(instructions, phase).into_iter().map(|(_, text)| text)).join("\n\n")
    }

    /// One spark's file, with `prose` for its text and exactly this stack's permissions.
    pub fn fused(&self, id: &str, prose: &str) -> String {
        let listed = distinct(self.sparks().flat_map(|spark| spark.allowed_tools.iter().flatten()));
        let allowed = Vec::from_iter(listed.into_iter().filter(|tool| self.bars_tool(tool).is_none()));
        let header = json!({
            "id": id,
            "agentRole": Some(self.role()).filter(|role| !role.is_empty()),
            "requestedToolIds": distinct(self.sparks().flat_map(|spark| &spark.requested_tools)),
            "allowedTools": self.sparks().any(|spark| spark.allowed_tools.is_some()).then_some(allowed),
            "fileAccessScope": Vec::from_iter(self.sparks().flat_map(|spark| &spark.scopes)),
        });
        format!("---json\n{header:#}\n---\n\n{}\n", prose.trim())
    }
}

fn distinct<'a>(all: impl Iterator<Item = &'a String>) -> Vec<&'a str> {
    let mut seen = std::collections::HashSet::new();
    all.map(String::as_str).filter(|name| seen.insert(*name)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Selection;

    fn stack(sparks: &[Arc<Spark>]) -> Stack {
        let mut stack = Stack::default();
        sparks.iter().for_each(|spark| stack.push(spark.clone(), None));
        stack
    }

    #[test]
    fn every_body_comes_with_only_this_phases_sections() {
        let stack = stack(&["a", "b", "a"].map(|id| {
            let text = format!("---\nid: {id}\nagentRole: {id}\n---\nBody {id}\n## When Planning\nPlan {id}\n## When Executing\nDo {id}");
            Arc::new(Spark::parse(&text).unwrap())
        }));
        let planning =
            "Role: a + b\n\nBody a\n\nBody b\n\nMine\n\n## When Planning\nPlan a\n\n## When Planning\nPlan b";
        assert_eq!(stack.compose("Mine", Phase::Plan), planning);
        assert_eq!(stack.compose("", Phase::Observe), "Role: a + b\n\nBody a\n\nBody b");
        assert_eq!(Stack::default().compose("Mine", Phase::Plan), "Mine");
    }

    const TOOLS: [&str; 4] = ["read_file", "write_file", "run_command", "search"];
    const WORDS: [&str; 4] = ["soup", "rust", "taxes", "the"];

    fn any_spark(id: usize, random: &mut fastrand::Rng) -> Arc<Spark> {
        let mut some =
            |all: &[&'static str]| random.bool().then(|| Vec::from_iter(all.iter().copied().filter(|_| random.bool())));
        let globs = ["**/*", "*.rs", "src/**", "docs/", "**/*.md"];
        let scope =
            json!({"read": some(&globs), "write": some(&globs), "forbidden": some(&globs[1..]).unwrap_or_default()});
        let header = json!({"id": id.to_string(), "allowedTools": some(&TOOLS), "fileAccessScope": some(&[]).map(|_| scope), "tags": some(&WORDS), "phases": some(&["PLAN", "learn"])});
        Arc::new(Spark::parse(&format!("---json\n{header}\n---")).unwrap())
    }

    fn allowed(stack: &Stack) -> Vec<bool> {
        let paths = ["a.rs", "src/a.rs", "src/b.md", "docs/c/d.txt", "e"].map(Path::new);
        let of_paths =
            [Use::Read, Use::Write].into_iter().flat_map(|wanted| paths.map(|path| stack.bars(wanted, path).is_none()));
        of_paths.chain(TOOLS.map(|tool| stack.bars_tool(tool).is_none())).collect()
    }

    #[test]
    fn adding_a_spark_never_widens_and_fusing_changes_nothing() {
        let (mut random, mut narrowed) = (fastrand::Rng::with_seed(8), 0);
        for _ in 0..300 {
            let mut sparks = Vec::from_iter((0..random.usize(..3)).map(|id| any_spark(id, &mut random)));
            let before = allowed(&stack(&sparks));
            sparks.insert(random.usize(..=sparks.len()), any_spark(9, &mut random));
            let after = allowed(&stack(&sparks));
            assert!(before.iter().zip(&after).all(|(before, after)| before >= after), "{sparks:?}");
            narrowed += usize::from(before != after);
            let fused = Spark::parse(&stack(&sparks).fused("f", "---json\n{}\n---")).unwrap();
            assert_eq!(allowed(&stack(&[fused.into()])), after, "{sparks:?}");
        }
        assert!(narrowed > 100);
    }

    #[test]
    fn selection_ignores_the_order_of_files_and_common_words() {
        let (mut random, mut chosen) = (fastrand::Rng::with_seed(8), 0);
        for _ in 0..100 {
            let library = Vec::from_iter((0..6).map(|id| any_spark(id, &mut random)));
            let mut shuffled = library.clone();
            random.shuffle(&mut shuffled);
            let [library, shuffled] = [library, shuffled].map(Selection::new);
            let selected = library.select(Phase::Plan, &[], "The soups, in Rust.");
            assert_eq!(selected, shuffled.select(Phase::Plan, &[], "rust SOUP"));
            assert!(library.select(Phase::Plan, &[], "the").is_empty());
            chosen += selected.len();
        }
        assert!(chosen > 100);
    }
}
