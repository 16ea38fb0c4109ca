//! What a team can be made of, whether this machine has it ready, and the teams that a user saves.

use crate::{
    Server,
    fault::{Answer, Fault},
    teams::{self, Team},
};
use serde::Deserialize;
use serde_json::{Value, json};
use std::{io::Write, path::PathBuf};
use troupe_actors::Host;
use troupe_scenarios::{KNOWN_CLIS, Node, read_text, shelf};

const MAX_LISTED: usize = 200;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Draft {
    /// The project, or else the host's own folder.
    folder: PathBuf,
    scenario: Value,
    /// Whether to make one real call.
    test: bool,
    name: String,
    replace: bool,
}

impl Draft {
    fn folder(&self) -> Answer<PathBuf> {
        Ok(std::env::current_dir()?.join(&self.folder))
    }

    fn plan(&self) -> Answer<troupe_scenarios::Plan> {
        Ok(Team { scenario: self.scenario.clone(), ..Team::default() }.plan(&self.folder()?)?.0)
    }
}

pub fn library(draft: Draft) -> Answer {
    let read = |file: &PathBuf| {
        Node::parse("", &read_text(file, 1 << 20).ok()?)
            .ok()?
            .typed::<Value>()
            .ok()
            .filter(|scenario| scenario["agents"].is_object())
    };
    let (folder, is_yaml) =
        (draft.folder()?, |file: &PathBuf| file.extension().is_some_and(|end| end == "yaml" || end == "yml"));
    let beside = [folder.clone(), folder.join("scenarios")]
        .into_iter()
        .flat_map(std::fs::read_dir)
        .flatten()
        .flatten()
        .map(|file| file.path());
    let sparks = shelf(&folder)
        .into_iter()
        .filter_map(|(id, (_, spark))| Some(json!({"id": id, "about": spark.ok()?.when_to_use})));
    let tools = troupe_tools::built_in()
        .into_iter()
        .map(|tool| json!({"name": tool.spec().name, "about": tool.spec().description}));
    Ok(json!({
        "folder": folder.components().as_path(),
        "tools": Value::from_iter(tools),
        "sparks": Value::from_iter(sparks),
        "clis": Vec::from_iter(KNOWN_CLIS.iter().map(|known| known.name)),
        "teams": Value::from_iter(teams::saved().map(|(name, file)| json!({"name": name, "scenario": read(&file), "file": file}))),
        "scenarios": std::collections::BTreeSet::from_iter(beside.filter(is_yaml).take(MAX_LISTED).filter(|file| read(file).is_some())),
    }))
}

impl Server {
    /// With a scenario, only what that needs, and its text.
    pub(super) fn doctor(&self, draft: Draft) -> Answer {
        let plan = (!draft.scenario.is_null()).then(|| draft.plan()).transpose()?;
        let findings = troupe_actors::examine(plan.as_ref(), draft.test, &Host::new(self.runtime.clone()))?;
        Ok(json!({"findings": findings, "yaml": plan.map(|plan| plan.recipe.text)}))
    }

    pub(super) fn save(&self, draft: Draft) -> Answer {
        if !(1..=64).contains(&draft.name.len()) || !draft.name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
        {
            return Err(Fault::invalid("a team's name has up to 64 letters, digits, `-` and `_`"));
        }
        let (text, file) = (draft.plan()?.recipe.text, teams::folder().join(format!("{}.yaml", draft.name)));
        if file.exists() && !draft.replace {
            return Err(Fault::invalid(format_args!("a team named `{}` exists already", draft.name)));
        }
        std::fs::create_dir_all(teams::folder())?;
        let mut new = tempfile::NamedTempFile::new_in(teams::folder())?;
        new.write_all(text.as_bytes())?;
        new.persist(&file).map_err(std::io::Error::from)?;
        self.change_root(|| json!({"type": "root/agentsChanged", "agents": teams::offered()}));
        Ok(json!({"file": file, "yaml": text}))
    }
}
