//! Walks a shell script, judging every command that it could run.

mod parse;
mod scope;
mod simple;
mod word;

pub use scope::Scope;

use crate::{
    judge::Judge,
    rules::Verdict,
    text::{NEARBY, UNKNOWN},
};
use brush_parser::ast::{
    AndOr, AndOrList, Command, CompoundCommand, CompoundList, ExtendedTestExpr, FunctionBody, Pipeline, RedirectList,
    SeparatorOperator,
};
use std::{collections::BTreeMap, sync::Arc};

const FORK_BOMB: Verdict = Verdict::block("fork-bomb", "a function starts copies of itself without end").destructive();

/// Code that runs somewhere other than where it is written.
#[derive(Default)]
pub struct Functions {
    bodies: BTreeMap<String, Arc<FunctionBody>>,
    uncalled: Vec<(String, Arc<FunctionBody>)>,
    running: Vec<String>,
    /// How often a running function has been called again.
    recursions: usize,
    /// The texts of traps.
    pub later: Vec<String>,
}

/// Each method returns what is known of the output.
impl Judge<'_> {
    pub fn script(&mut self, text: &str, scope: &mut Scope, input: &str) -> String {
        self.nested(text.len(), |judge| {
            let (defined, trapped) = (judge.functions.uncalled.len(), judge.functions.later.len());
            let output = match parse::parse(text) {
                Ok(program) => program.complete_commands.iter().map(|list| judge.list(list, scope, input)).collect(),
                Err(verdict) => {
                    judge.note(verdict, &[text.into()]);
                    judge.salvage(text, scope, input)
                }
            };
            // These come last, when the variables that they use are set.
            for text in judge.functions.later.split_off(trapped.min(judge.functions.later.len())) {
                judge.script(&text, &mut scope.clone(), "");
            }
            for (name, body) in judge.functions.uncalled.split_off(defined.min(judge.functions.uncalled.len())) {
                judge.call(&name, &body, &vec![NEARBY.into(); 9], &mut scope.clone(), "");
            }
            output
        })
    }

    /// A shell runs the lines before one that it cannot parse, so a late mistake must not hide them.
    fn salvage(&mut self, text: &str, scope: &mut Scope, input: &str) -> String {
        let mut starts = text.rmatch_indices('\n').map(|(end, _)| &text[..end]).take(16);
        match starts.find(|start| self.spend(start.len()) && parse::parse(start).is_ok()) {
            Some(start) => self.script(start, scope, input),
            None => UNKNOWN.into(),
        }
    }

    fn list(&mut self, list: &CompoundList, scope: &mut Scope, input: &str) -> String {
        let mut output = String::new();
        for item in &list.0 {
            let recursions = self.functions.recursions;
            let background = matches!(item.1, SeparatorOperator::Async);
            output += &match background {
                true => self.chain(&item.0, &mut scope.clone(), input),
                false => self.chain(&item.0, scope, input),
            };
            if background && self.functions.recursions > recursions {
                self.note(FORK_BOMB, &[item.0.to_string()]);
            }
        }
        output
    }

    fn chain(&mut self, chain: &AndOrList, scope: &mut Scope, input: &str) -> String {
        let mut output = self.pipeline(&chain.first, scope, input);
        // `mkdir a && cd a` is taken to succeed, but a way back into the workspace may not be taken.
        let astray = (!self.places.hold(&scope.cwd)).then(|| scope.clone());
        for link in &chain.additional {
            output += &match link {
                AndOr::And(pipeline) => self.pipeline(pipeline, scope, input),
                AndOr::Or(pipeline) => self.maybe(scope, |judge, scope| judge.pipeline(pipeline, scope, input)),
            };
        }
        astray.into_iter().for_each(|astray| scope.merge(astray, &self.places));
        output
    }

    /// Walks a part that may not run.
    fn maybe(&mut self, scope: &mut Scope, part: impl FnOnce(&mut Self, &mut Scope) -> String) -> String {
        let skipped = scope.clone();
        let output = part(self, scope);
        scope.merge(skipped, &self.places);
        output
    }

    fn pipeline(&mut self, pipeline: &Pipeline, scope: &mut Scope, input: &str) -> String {
        if let [only] = pipeline.seq.as_slice() {
            return self.stage(only, scope, input);
        }
        let (mut flow, mut recursive) = (input.to_owned(), 0);
        for stage in &pipeline.seq {
            let recursions = self.functions.recursions;
            flow = self.stage(stage, &mut scope.clone(), &flow);
            recursive += usize::from(self.functions.recursions > recursions);
        }
        if recursive > 1 {
            self.note(FORK_BOMB, &[pipeline.to_string()]);
        }
        flow
    }

    fn stage(&mut self, command: &Command, scope: &mut Scope, input: &str) -> String {
        self.nested(scope.weight(), |judge| match command {
            Command::Simple(simple) => judge.simple(simple, scope, input),
            Command::Compound(compound, redirects) => judge.compound(compound, redirects, scope, input),
            Command::Function(function) => {
                let (name, body) = (function.fname.value.clone(), Arc::new(function.body.clone()));
                judge.functions.bodies.insert(name.clone(), body.clone());
                judge.functions.uncalled.push((name, body));
                String::new()
            }
            Command::ExtendedTest(test, redirects) => {
                judge.redirects(redirects, scope, input);
                judge.test(&test.expr, scope);
                String::new()
            }
        })
    }

    fn call(
        &mut self,
        name: &str,
        body: &Arc<FunctionBody>,
        parameters: &[String],
        scope: &mut Scope,
        input: &str,
    ) -> String {
        if self.functions.running.iter().any(|running| running == name) {
            self.functions.recursions += 1;
            return UNKNOWN.into();
        }
        self.functions.uncalled.retain(|(_, uncalled)| !Arc::ptr_eq(uncalled, body));
        self.functions.running.push(name.into());
        let outer = std::mem::replace(&mut scope.parameters, parameters.to_vec());
        let recursions = self.functions.recursions;
        let output = self.compound(&body.0, &body.1, scope, input);
        scope.parameters = outer;
        self.functions.running.pop();
        // Running a recursive function in the background, once, is no bomb.
        if self.functions.running.is_empty() {
            self.functions.recursions = recursions;
        }
        output
    }

    fn compound(
        &mut self,
        compound: &CompoundCommand,
        redirects: &Option<RedirectList>,
        scope: &mut Scope,
        input: &str,
    ) -> String {
        let input = &self.redirects(redirects, scope, input);
        let branch = |judge: &mut Self, list, scope: &mut Scope| {
            judge.maybe(scope, |judge, scope| judge.list(list, scope, input))
        };
        match compound {
            CompoundCommand::BraceGroup(group) => self.list(&group.list, scope, input),
            CompoundCommand::Subshell(subshell) => self.list(&subshell.list, &mut scope.clone(), input),
            CompoundCommand::Coprocess(coprocess) => self.stage(&coprocess.body, &mut scope.clone(), input),
            CompoundCommand::Arithmetic(sum) => {
                self.document(&sum.expr.value, scope, input);
                String::new()
            }
            CompoundCommand::ArithmeticForClause(clause) => {
                for sum in [&clause.initializer, &clause.condition, &clause.updater].into_iter().flatten() {
                    self.document(&sum.value, scope, input);
                }
                branch(self, &clause.body.list, scope)
            }
            CompoundCommand::ForClause(clause) => {
                let values = match &clause.values {
                    Some(words) => words.iter().flat_map(|word| self.fields(&word.value, scope, input)).collect(),
                    None => scope.parameters.clone(),
                };
                let values = if values.is_empty() { vec![NEARBY.into()] } else { values };
                let turn = |value: &String| {
                    self.assign(&format!("{}={value}", clause.variable_name), scope);
                    self.list(&clause.body.list, scope, input)
                };
                values.iter().map(turn).collect()
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                // The second turn sees what the first changed.
                (0..2).map(|_| self.list(&clause.0, scope, input) + &branch(self, &clause.1.list, scope)).collect()
            }
            CompoundCommand::IfClause(clause) => {
                let elses = clause.elses.iter().flatten().flat_map(|other| other.condition.iter().chain([&other.body]));
                let output = self.list(&clause.condition, scope, input);
                [&clause.then].into_iter().chain(elses).fold(output, |output, list| output + &branch(self, list, scope))
            }
            CompoundCommand::CaseClause(clause) => {
                for word in clause.cases.iter().flat_map(|case| &case.patterns).chain([&clause.value]) {
                    self.text(&word.value, scope, input);
                }
                clause.cases.iter().flat_map(|case| &case.cmd).map(|list| branch(self, list, scope)).collect()
            }
        }
    }

    fn test(&mut self, test: &ExtendedTestExpr, scope: &Scope) {
        match test {
            ExtendedTestExpr::And(left, right) | ExtendedTestExpr::Or(left, right) => {
                self.test(left, scope);
                self.test(right, scope);
            }
            ExtendedTestExpr::Not(inner) | ExtendedTestExpr::Parenthesized(inner) => self.test(inner, scope),
            ExtendedTestExpr::UnaryTest(_, word) => drop(self.text(&word.value, scope, "")),
            ExtendedTestExpr::BinaryTest(_, left, right) => {
                self.text(&left.value, scope, "");
                self.text(&right.value, scope, "");
            }
        }
    }
}
