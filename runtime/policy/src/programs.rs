//! What is known of how common programs read their arguments.

use crate::{
    args::Args,
    paths::Access,
    pattern::{Pattern, any_of, selects},
};
use serde::Deserialize;
use std::{collections::BTreeMap, sync::LazyLock};
use troupe_scenarios::Node;

pub static PROGRAMS: LazyLock<Programs> = LazyLock::new(|| {
    let node = Node::parse("programs.yaml", include_str!("programs.yaml"));
    node.and_then(|node| node.typed()).expect("the built-in table of programs is valid")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Programs {
    valued: BTreeMap<String, String>,
    wrappers: Vec<Wrapper>,
    mentions: Vec<Pattern>,
    files: Vec<FileUse>,
}

/// A program that runs another.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Wrapper {
    of: Vec<Pattern>,
    except: Vec<Pattern>,
    /// How many operands come before the command.
    pub skip: usize,
    /// The command's words are joined and given to a shell.
    pub joins: bool,
    /// There is no command among the operands, only in `script`.
    pub only_script: bool,
    /// Flags whose value is shell text.
    pub script: String,
    /// Flags whose value is the folder to run in.
    pub folder: String,
    /// With no command, it starts a shell.
    pub shell: bool,
    /// The command runs in the project's virtual environment.
    pub venv: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FileUse {
    of: Vec<Pattern>,
    #[serde(default)]
    except: Vec<Pattern>,
    does: Access,
    #[serde(default)]
    on: Operands,
    /// Flags whose value is such a file.
    #[serde(default)]
    flags: String,
    /// Only operands with this prefix count, as with `dd of=FILE`.
    #[serde(default)]
    prefix: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Operands {
    #[default]
    None,
    All,
    Last,
    ButFirst,
    ButLast,
}

impl Programs {
    /// The program's flags that take a value, if they are known.
    pub fn valued(&self, program: &str) -> Option<&str> {
        self.valued.iter().find(|(names, _)| any_of(names, program)).map(|(_, flags)| flags.as_str())
    }

    /// The wrapper that `words` start with, and its own arguments.
    pub fn wrapper<'a>(&self, words: &'a [String], all: &Args) -> Option<(&Wrapper, Args<'a>)> {
        self.wrappers.iter().filter(|wrapper| selects(&wrapper.of, &[], all)).find_map(|wrapper| {
            let own = Args::leading(words, if wrapper.only_script { usize::MAX } else { wrapper.skip });
            selects(&wrapper.of, &wrapper.except, &own).then_some((wrapper, own))
        })
    }

    /// The files that a command names, each with what it does to it.
    pub fn files<'a>(&self, args: &Args<'a>) -> Vec<(Access, &'a str)> {
        let mut files = Vec::new();
        let all: Vec<&str> = args.texts().collect();
        for usage in self.files.iter().filter(|usage| selects(&usage.of, &usage.except, args)) {
            let operands = match usage.on {
                Operands::None => &[],
                Operands::All => &all[..],
                Operands::Last => &all[all.len().saturating_sub(1)..],
                Operands::ButFirst => &all[all.len().min(1)..],
                Operands::ButLast => &all[..all.len().saturating_sub(1)],
            };
            let operands = operands.iter().filter_map(|operand| operand.strip_prefix(&usage.prefix));
            files.extend(operands.chain(args.values(&usage.flags)).map(|path| (usage.does, path)));
        }
        if !selects(&self.mentions, &[], args) {
            // Also as in `if=FILE`, `-d @FILE` and `file://FILE`.
            let named = all.into_iter().chain(args.flags.iter().filter_map(|flag| flag.1));
            let paths = named.map(|word| word.rsplit(['=', '@']).next().unwrap_or(word).trim_start_matches("file://"));
            files.extend(paths.map(|path| (Access::Read, path)));
        }
        files
    }
}
