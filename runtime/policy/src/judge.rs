//! Keeps the state of one judgement: the strictest verdict so far, and how much more may be read.

use crate::{
    Judgement, Level, Setting,
    args::Args,
    paths::{Access, NOT_PRIVATE, Places, resolve},
    rules::{BUILT_IN, Rule, Verdict},
    shell::{Functions, Scope},
    text::{shown, unmarked},
};
use std::{sync::Arc, thread};

const DEEPEST: usize = 48;
/// Bytes parsed and expanded, in all. Loops and functions multiply the work that a short text asks for.
const FUEL: usize = 4 << 20;
/// What a command costs beyond its bytes.
const STEP: usize = 1024;
/// Address space, of which only what is used is ever mapped.
const STACK: usize = 64 << 20;

// What could not be read may do anything, so an approval of it is not remembered.
pub const UNPARSED: Verdict = Verdict::confirm("unparsed", "its shell text cannot be parsed").destructive();
pub const TOO_COMPLEX: Verdict =
    Verdict::confirm("too-complex", "it is too long or too deeply nested to judge").destructive();
const ORDINARY: Verdict = Verdict {
    level: Level::Allow,
    rule: "default",
    why: "it is ordinary work in a private workspace",
    destructive: false,
};

pub struct Judge<'a> {
    added: &'a [Arc<Rule>],
    pub places: Places,
    pub functions: Functions,
    strictest: Option<(Verdict<'a>, String)>,
    destructive: bool,
    depth: usize,
    fuel: usize,
}

pub fn judge(added: &[Arc<Rule>], argv: &[String], setting: &Setting) -> Judgement {
    let places = Places::new(setting);
    let functions = Functions::default();
    let mut judge = Judge { added, places, functions, strictest: None, destructive: false, depth: 0, fuel: FUEL };
    let words: Vec<String> = argv.iter().map(|word| unmarked(word)).collect();
    // The shell parser recurses and can panic. On its own thread, neither depends on the caller or reaches it.
    let finished = thread::scope(|threads| {
        let work = || judge.command(&words, &mut Scope::new(&judge.places), "");
        thread::Builder::new().stack_size(STACK).spawn_scoped(threads, work).is_ok_and(|work| work.join().is_ok())
    });
    if !finished {
        judge.note(UNPARSED, &words);
    }
    let fallback = if setting.private { ORDINARY } else { NOT_PRIVATE };
    let (Verdict { level, rule, why, .. }, command) = judge.strictest.unwrap_or_else(|| (fallback, shown(&words)));
    Judgement { level, rule: rule.into(), why: why.into(), command, destructive: judge.destructive }
}

impl<'a> Judge<'a> {
    pub fn note(&mut self, verdict: Verdict<'a>, words: &[String]) {
        // At one level, the verdict that says most about the command explains it.
        let vague = |verdict: &Verdict| [NOT_PRIVATE.rule, "privilege"].contains(&verdict.rule);
        let rank = |verdict: &Verdict| (verdict.level, !vague(verdict), verdict.destructive);
        self.destructive |= verdict.destructive && verdict.level > Level::Allow;
        if self.strictest.as_ref().is_none_or(|(strictest, _)| rank(&verdict) > rank(strictest)) {
            self.strictest = Some((verdict, shown(words)));
        }
    }

    pub fn spend(&mut self, bytes: usize) -> bool {
        self.fuel = self.fuel.saturating_sub(bytes);
        if self.fuel == 0 {
            self.note(TOO_COMPLEX, &["…".into()]);
        }
        self.fuel > 0
    }

    /// Does `work` one level down, if the limits allow.
    pub fn nested<T: Default>(&mut self, bytes: usize, work: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth == DEEPEST {
            self.note(TOO_COMPLEX, &["…".into()]);
            return T::default();
        }
        self.depth += 1;
        let result = if self.spend(bytes + STEP / 4) { work(self) } else { T::default() };
        self.depth -= 1;
        result
    }

    /// Notes what the rules say of one command, with what was `found` about it otherwise.
    pub fn apply_rules(&mut self, words: &[String], args: &Args, scope: &Scope, mut found: Vec<Verdict<'a>>) {
        self.spend(STEP);
        let own = self.is_own(args, scope);
        let local = own || (scope.venv && !args.path.contains('/'));
        let applies = |rule: &&Rule| !(rule.unless_local && local);
        // The project's `./scripts/shutdown` is not the system's.
        let built_in = BUILT_IN.rules.iter().filter(applies).filter(|rule| !(own && rule.goes_by_name(args)));
        found.extend(built_in.filter_map(|rule| rule.verdict(args)));
        let added = self.added.iter().map(Arc::as_ref).filter(applies);
        let added: Vec<_> = added.filter_map(|rule| rule.verdict(args)).collect();
        if !added.is_empty() && added.iter().all(|verdict| verdict.level == Level::Allow) {
            found.retain(|verdict| verdict.level == Level::Block);
        }
        added.into_iter().chain(found).for_each(|verdict| self.note(verdict, words));
    }

    /// Whether the program is a file of the trial's own.
    pub fn is_own(&self, args: &Args, scope: &Scope) -> bool {
        args.path.contains('/') && self.places.hold(&resolve(&scope.cwd, args.path))
    }

    /// Judges a file that the shell itself opens.
    pub fn open(&mut self, access: Access, path: &str, scope: &Scope) {
        if let Some(verdict) = self.places.verdict(access, &scope.cwd, path) {
            let arrow = if access == Access::Read { "read" } else { "write" };
            self.note(verdict, &[arrow.into(), path.into()]);
        }
    }
}
