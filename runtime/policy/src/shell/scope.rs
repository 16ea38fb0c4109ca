//! What a shell knows at one point of a script: its folder, variables and parameters.

use crate::{
    paths::Places,
    text::{NEARBY, blurred, is_nearby},
};
use std::collections::BTreeMap;

#[derive(Clone, Default)]
pub struct Scope {
    pub cwd: String,
    /// The stack of `pushd`.
    pub folders: Vec<String>,
    /// `$1` and on.
    pub parameters: Vec<String>,
    /// A virtual environment in the workspace is active.
    pub venv: bool,
    variables: BTreeMap<String, String>,
}

impl Scope {
    pub fn new(places: &Places) -> Self {
        let known = [("HOME", "~"), ("TMPDIR", &places.temporary), ("IFS", " "), ("SHELL", "sh"), ("0", "sh")];
        let variables = known.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        Self { cwd: places.workspace.clone(), variables, ..Self::default() }
    }

    pub fn get(&self, name: &str) -> Option<String> {
        match (name, name.parse::<usize>()) {
            ("PWD", _) => Some(self.cwd.clone()),
            ("$" | "!" | "?" | "#" | "RANDOM", _) => Some("0".into()),
            (_, Ok(position @ 1..)) => self.parameters.get(position - 1).cloned(),
            _ => self.variables.get(name).cloned(),
        }
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.variables.insert(name.to_owned(), value.to_owned());
    }

    /// Roughly what a copy costs, in bytes of parsing.
    pub fn weight(&self) -> usize {
        let texts = self.variables.values().chain(&self.parameters).chain(&self.folders);
        self.cwd.len() + texts.map(|text| 1 + text.len() / 16).sum::<usize>()
    }

    /// Keeps only what also holds if the script took the way that ended in `other`.
    pub fn merge(&mut self, other: Self, places: &Places) {
        // The folder from which a relative path does more harm: one outside the workspace, and then the higher.
        let safety = |cwd: &str| (places.hold(cwd), cwd.len());
        if safety(&other.cwd) < safety(&self.cwd) {
            self.cwd = other.cwd;
        }
        self.venv |= other.venv;
        let harmless = |value: &str| is_nearby(value) || (places.hold(value) && !value.contains(".."));
        for (name, theirs) in other.variables {
            let ours = self.variables.entry(name).or_insert_with(|| theirs.clone());
            if *ours != theirs {
                let paths = [&*ours, &theirs].iter().all(|value| harmless(value) && !value.contains(' '));
                *ours = if paths && ours.contains(['/', '.']) { NEARBY.into() } else { blurred(&(theirs + ours)) };
            }
        }
    }
}
