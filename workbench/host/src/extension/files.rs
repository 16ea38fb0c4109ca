//! A session's files, and git on them. Git runs in the session's sandbox, since its hooks and settings are an agent's work.

use crate::{
    Server,
    fault::{Answer, Fault},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use serde_json::{Value, json};
use std::{io::Read, process::Command, time::Duration};
use troupe_sandbox::Exit;
use troupe_tools::Request;

const MAX_SHOWN: usize = 2 << 20;
const MAX_LISTED: usize = 5000;
const WORKTREES: &str = ".worktrees";
const GIT_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Deserialize)]
pub struct In<T> {
    session: String,
    #[serde(flatten)]
    wish: T,
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "camelCase")]
pub enum Look {
    List { path: String },
    Read { path: String },
    Search { pattern: String },
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "camelCase")]
pub enum Ask {
    Status,
    Diff { path: String, side: Side },
    Log,
    Show { commit: String },
    Compare { from: String, to: String },
    Branches,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Side {
    Staged,
    Unstaged,
    Untracked,
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "camelCase")]
pub enum Change {
    Stage { paths: Vec<String> },
    Unstage { paths: Vec<String> },
    Commit { message: String },
    Branch { name: String },
    Switch { name: String },
    Worktree { name: String },
}

#[derive(Deserialize)]
pub struct Branch {
    branch: String,
    message: String,
}

impl Server {
    pub(super) fn files(&self, In { session, wish }: In<Look>) -> Answer {
        let files = self.desk(&session)?.area()?.files;
        match wish {
            Look::List { path } => {
                let found = files
                    .dir
                    .read_dir(files.relative(&path))?
                    .flatten()
                    .filter(|file| file.file_name() != ".git")
                    .take(MAX_LISTED);
                let mut found =
                    Vec::from_iter(found.map(|file| {
                        (!files.dir.is_dir(files.relative(&path).join(file.file_name())), file.file_name())
                    }));
                found.sort();
                Ok(
                    json!({"entries": Value::from_iter(found.iter().map(|(is_file, name)| json!({"name": name.to_string_lossy(), "isFolder": !is_file})))}),
                )
            }
            Look::Read { path } => {
                let ((file, size), mut bytes) = (files.read(&files.relative(&path))?, Vec::new());
                file.take(MAX_SHOWN as u64).read_to_end(&mut bytes)?;
                let (key, content) = if bytes.contains(&0) {
                    ("base64", BASE64_STANDARD.encode(&bytes))
                } else {
                    ("text", String::from_utf8_lossy(&bytes).into())
                };
                Ok(json!({key: content, "size": size, "isCut": size > bytes.len() as u64}))
            }
            Look::Search { pattern } => {
                let search = troupe_tools::built_in().into_iter().find(|tool| &*tool.spec().name == "search");
                match search
                    .map(|search| search.request(&json!({"pattern": pattern}).to_string()))
                    .transpose()
                    .map_err(Fault::invalid)?
                {
                    Some(Request::Files { work, .. }) => Ok(json!({"text": work(&files).map_err(Fault::invalid)?})),
                    _ => Err(Fault::missing("tool to search with")),
                }
            }
        }
    }

    pub(super) fn git(&self, In { session, wish }: In<Ask>) -> Answer {
        let diff = ["diff", "--no-ext-diff", "--no-textconv"];
        let arguments: Vec<&str> = match &wish {
            Ask::Status => vec!["status", "--porcelain", "--branch", "--no-renames", "--untracked-files=all", "-z"],
            Ask::Diff { path, side: Side::Staged } => [&diff[..], &["--cached", "--", path]].concat(),
            Ask::Diff { path, side: Side::Unstaged } => [&diff[..], &["--", path]].concat(),
            Ask::Diff { path, side: Side::Untracked } => [&diff[..], &["--no-index", "--", "/dev/null", path]].concat(),
            Ask::Log => vec!["log", "-z", "--max-count=200", "--format=%H%x1f%an%x1f%aI%x1f%s"],
            Ask::Show { commit } => {
                vec!["show", "--no-ext-diff", "--no-textconv", "--format=", "--end-of-options", commit, "--"]
            }
            Ask::Compare { from, to } => [&diff[..], &["--end-of-options", from, to, "--"]].concat(),
            Ask::Branches => vec!["branch", "--format=%(refname:short)"],
        };
        // With `--no-index`, 1 means that the files differ.
        self.run_git(&session, &arguments, i32::from(matches!(wish, Ask::Diff { side: Side::Untracked, .. })))
    }

    pub(super) fn change_git(&self, In { session, wish }: In<Change>) -> Answer {
        let (identity, tree);
        let arguments: Vec<&str> = match &wish {
            Change::Stage { paths } => {
                ["add", "--all", "--"].into_iter().chain(paths.iter().map(String::as_str)).collect()
            }
            Change::Unstage { paths } => {
                ["reset", "--quiet", "--"].into_iter().chain(paths.iter().map(String::as_str)).collect()
            }
            Change::Commit { message } => {
                identity = own_identity();
                identity.iter().flat_map(|setting| ["-c", setting]).chain(["commit", "--message", message]).collect()
            }
            Change::Branch { name } => vec!["switch", "--create", name],
            Change::Switch { name } => vec!["switch", "--end-of-options", name],
            Change::Worktree { name } => {
                // Or git would list the worktree among the changes.
                let files = self.desk(&session)?.area()?.files;
                files.dir.create_dir_all(WORKTREES)?;
                files.dir.write(format!("{WORKTREES}/.gitignore"), "*\n")?;
                tree = format!("{WORKTREES}/{name}");
                vec!["worktree", "add", "-b", name, "--", &tree]
            }
        };
        self.run_git(&session, &arguments, 0)
    }

    pub(super) fn apply(&self, In { session, wish }: In<Branch>) -> Answer {
        Ok(json!({"repository": self.desk(&session)?.apply(&wish.branch, &wish.message)?, "branch": wish.branch}))
    }

    fn run_git(&self, session: &str, arguments: &[&str], also_fine: i32) -> Answer {
        let desk = self.desk(session)?;
        let argv =
            ["git", "--literal-pathspecs", "--no-optional-locks", "-c", "core.quotePath=false"].iter().chain(arguments);
        let launch = desk.launch(&desk.area()?, argv.map(|word| (*word).to_owned()).collect())?;
        if launch.sandbox.is_none() {
            return Err(Fault::invalid(
                "this session has no sandbox, so its repository's hooks would run with all your rights",
            ));
        }
        let ran = self.runtime.block_on(launch.run(&[], GIT_TIMEOUT, MAX_SHOWN / 2))?;
        let text = |said: &troupe_sandbox::Captured| {
            String::from_utf8_lossy(&[&said.head[..], if said.omitted == 0 { &said.tail } else { &[] }].concat())
                .into_owned()
        };
        match ran.exit {
            Exit::Code(code) if code == 0 || code == also_fine => {
                Ok(json!({"text": text(&ran.stdout), "isCut": ran.stdout.omitted > 0}))
            }
            _ => Err(Fault::invalid(format_args!(
                "git: {}",
                (text(&ran.stderr) + &text(&ran.stdout)).trim().trim_start_matches("fatal: ")
            ))),
        }
    }
}

/// The user's name and address, as settings. The sandbox has a home of its own, without them.
fn own_identity() -> Vec<String> {
    let setting = |key: &str| {
        let said = Command::new("git")
            .args(["config", "--global", "--includes", key])
            .current_dir("/")
            .output()
            .ok()
            .filter(|said| said.status.success())?;
        Some(format!("{key}={}", String::from_utf8_lossy(&said.stdout).trim()))
    };
    ["user.name", "user.email"].into_iter().filter_map(setting).collect()
}
