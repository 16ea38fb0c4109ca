//! What the rules say of each kind of request.

use super::Passage;
use std::path::{Component, Path};
use troupe_acp::Action;
use troupe_policy::{Judgement, Setting};
use troupe_scenarios::{Transport, command_line};
use troupe_session::{Level, Text};
use troupe_sparks::Use;
use troupe_tools::{Access, Request};

pub struct Ruling {
    pub subject: String,
    pub level: Level,
    pub rule: Text,
    pub why: Text,
    pub is_destructive: bool,
    pub has_effect: bool,
    pub is_enforced: bool,
}

impl Ruling {
    pub fn on(request: &Request, passage: &Passage, area: &troupe_workspace::Area) -> Self {
        let ruling = Self::by_policy(request, passage, area);
        match spark_objection(request, passage, area).filter(|_| ruling.level != Level::Block) {
            Some(why) => Self { subject: ruling.subject, ..Self::block("spark-scope", &why) },
            None => ruling,
        }
    }

    fn by_policy(request: &Request, passage: &Passage, area: &troupe_workspace::Area) -> Self {
        let guard = &passage.context.team.guard;
        match request {
            Request::Files { access, paths, .. } => {
                // Links are the kernel's to refuse, when the path is opened.
                let ruling = match paths.iter().find(|path| leads_out(&area.files.relative(path))) {
                    Some(path) => Self::block(
                        "outside-workspace",
                        &format!("{path} is outside the workspace; give a path inside it"),
                    ),
                    None if paths.iter().any(|path| is_troupes_own(path, area)) => {
                        Self::block("troupe-home", "these are troupe's own files")
                    }
                    None if area.is_in_place && *access == Access::Write => Self::in_place(),
                    None => Self::new(Level::Allow, "workspace", "file tools reach only the workspace"),
                };
                Self { subject: paths.join(", "), has_effect: *access == Access::Write, ..ruling }
            }
            Request::Command { argv, .. } => {
                let setting =
                    Setting { cwd: area.files.path(), own: &[area.tmp(), area.home()], private: !area.is_in_place };
                let mut judgement = guard.judge(argv, &setting);
                // That the files are a person's own is no reason to ask about what that person typed.
                if passage.place.is_outside_turns() && !judgement.destructive {
                    judgement = guard.judge(argv, &Setting { private: true, ..setting });
                } else if passage.place.is_outside_turns() && judgement.rule == "not-private" {
                    judgement.why = "it can destroy your own files".into();
                }
                Self { subject: command_line(argv), is_enforced: guard.is_enforced(), ..Self::of(judgement) }
            }
            Request::Remote { profile, argv, is_listed, .. } => {
                let judgement =
                    guard.judge(argv, &Setting { cwd: Path::new("/home/remote"), own: &[], private: false });
                let ruling = match Self::of(judgement) {
                    Self { level: Level::Confirm, is_destructive: false, .. } if *is_listed => {
                        Self::new(Level::Allow, "ssh-allow", "the profile allows it")
                    }
                    ruling => ruling,
                };
                Self {
                    subject: format!("{profile}: {}", command_line(argv)),
                    has_effect: true,
                    is_enforced: false,
                    ..ruling
                }
            }
            Request::Toolbox { program, input } => Self {
                subject: format!("{program} {input}"),
                has_effect: true,
                is_enforced: guard.is_enforced(),
                ..Self::new(Level::Allow, "toolbox", "the scenario gives this program, and it runs in the sandbox")
            },
            Request::Custom { arguments, only_reads, .. } => Self {
                subject: arguments.clone(),
                has_effect: !only_reads,
                is_enforced: false,
                ..Self::new(Level::Allow, "custom", "the program that runs troupe gives this tool")
            },
            Request::Remember { text, .. } => {
                Self { subject: text.clone(), ..Self::new(Level::Allow, "memory", "a note waits for a person") }
            }
            Request::Question(question) => {
                Self { subject: question.clone(), ..Self::new(Level::Allow, "question", "asking changes nothing") }
            }
            Request::Delegate { agent, .. } => {
                Self { subject: agent.clone(), ..Self::new(Level::Allow, "delegate", "its own calls pass this gate") }
            }
            Request::Mcp { server, tool, arguments, only_reads } => {
                let server = passage.context.server((passage.agent, *server));
                let is_confined = matches!(&server.transport, Transport::Stdio { grants, .. } if !grants.network && grants.write.is_empty());
                let ruling = match () {
                    () if is_confined && !area.is_in_place => {
                        Self::new(Level::Allow, "mcp-sandboxed", "the server has no more reach than a command")
                    }
                    () if server.allow.iter().any(|allowed| **allowed == **tool) => {
                        Self::new(Level::Allow, "mcp-allow", "the scenario allows it")
                    }
                    () if *only_reads => {
                        Self::new(Level::Allow, "mcp-reads", "the server says that this tool only reads")
                    }
                    () if is_confined => Self::in_place(),
                    () => {
                        Self::new(Level::Confirm, "mcp-outward", "the server can change things outside the workspace")
                    }
                };
                let subject = serde_json::Value::from(arguments.clone()).to_string();
                Self {
                    subject,
                    has_effect: !only_reads,
                    is_enforced: server.is_local() && guard.is_enforced(),
                    ..ruling
                }
            }
        }
    }

    pub fn on_action(action: Action, passage: &Passage, area: &troupe_workspace::Area) -> Self {
        let servers = &passage.context.brief.trial.variant.agents[passage.agent].mcp;
        // Each CLI has its own way to join a server's name to a tool's.
        let is_allowed_tool = |title: &str| {
            let names = |wanted: &str| title.split(['{', '\n']).next().is_some_and(|name| name.contains(wanted));
            servers
                .iter()
                .any(|server| names(&server.name) && (server.is_local() || server.allow.iter().any(|tool| names(tool))))
        };
        let tool = match action {
            Action::Run(_) => Some("run_command"),
            Action::Write(_) => Some("write_file"),
            Action::Look(_) | Action::Other(_) => None,
        };
        let stack = passage.context.permissions(passage.turn);
        let barrer = tool.and_then(|tool| stack.bars_tool(tool));
        let ruling = match action {
            Action::Run(argv) => Self::on(&Request::Command { argv, timeout: None }, passage, area),
            Action::Write(paths) => Self::on(
                &Request::Files { access: Access::Write, paths, work: Box::new(|_| Ok(String::new())) },
                passage,
                area,
            ),
            Action::Look(subject) => {
                Self { subject, ..Self::new(Level::Allow, "cli-reads", "the sandbox bounds what it can read") }
            }
            Action::Other(subject) if !subject.contains("://") && is_allowed_tool(&subject) => {
                Self { subject, ..Self::new(Level::Allow, "mcp-allow", "the scenario gives this tool") }
            }
            Action::Other(subject) => {
                Self { subject, ..Self::new(Level::Confirm, "cli-outward", "this may reach outside the workspace") }
            }
        };
        let ruling = match barrer {
            Some(spark) => Self {
                subject: ruling.subject,
                ..Self::block("spark-tools", &format!("the spark `{spark}` does not allow this kind of tool"))
            },
            None => ruling,
        };
        Self { is_enforced: passage.context.team.guard.is_enforced(), ..ruling }
    }

    pub fn block(rule: &str, why: &str) -> Self {
        Self::new(Level::Block, rule, why)
    }

    fn in_place() -> Self {
        Self::new(Level::Confirm, "in-place", "it can change your own files")
    }

    fn new(level: Level, rule: &str, why: &str) -> Self {
        let (rule, why) = (rule.into(), why.into());
        Self { subject: String::new(), level, rule, why, is_destructive: false, has_effect: false, is_enforced: true }
    }

    fn of(judgement: Judgement) -> Self {
        let level = match judgement.level {
            troupe_policy::Level::Allow => Level::Allow,
            troupe_policy::Level::Confirm => Level::Confirm,
            troupe_policy::Level::Block => Level::Block,
        };
        Self {
            is_destructive: judgement.destructive,
            has_effect: true,
            ..Self::new(level, &judgement.rule, &judgement.why)
        }
    }
}

/// Whether it is carried out by a program in the workspace, whose use of files the gate cannot foresee.
pub fn runs_here(request: &Request, passage: &Passage) -> bool {
    match request {
        Request::Mcp { server, .. } => passage.context.server((passage.agent, *server)).is_local(),
        _ => matches!(request, Request::Command { .. } | Request::Toolbox { .. }),
    }
}

fn spark_objection(request: &Request, passage: &Passage, area: &troupe_workspace::Area) -> Option<String> {
    let stack = Some(passage.context.permissions(passage.turn)).filter(|stack| stack.limits_files())?;
    let Request::Files { access, paths, .. } = request else {
        let why = "a spark limits your files, and troupe never undoes a program's changes in a person's own folder";
        return (area.is_in_place && runs_here(request, passage)).then(|| why.to_owned());
    };
    paths.iter().find_map(|path| {
        let Some(real) = area.files.real(&area.files.relative(path)) else {
            return Some(format!("{path} leads nowhere"));
        };
        let (wanted, verb) = match access {
            Access::Write => (Use::Write, "write"),
            _ if real.as_os_str().is_empty() || area.files.dir.is_dir(&real) => (Use::Enter, "read"),
            _ => (Use::Read, "read"),
        };
        stack.bars(wanted, &real).map(|spark| format!("the spark `{spark}` does not let you {verb} {path}"))
    })
}

fn is_troupes_own(path: &str, area: &troupe_workspace::Area) -> bool {
    let is_in = |folder: &std::path::PathBuf| {
        area.files.real(&area.files.relative(path)).is_some_and(|real| real.starts_with(folder))
    };
    crate::guard::private_in(area).iter().any(is_in)
}

fn leads_out(path: &Path) -> bool {
    let depth = path.components().try_fold(0_usize, |depth, part| match part {
        Component::Normal(_) => Some(depth + 1),
        Component::CurDir => Some(depth),
        Component::ParentDir => depth.checked_sub(1),
        Component::RootDir | Component::Prefix(_) => None,
    });
    depth.is_none()
}
