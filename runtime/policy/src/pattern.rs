//! The patterns that rules use to name commands, such as `git push -f|--force`.

use crate::{
    args::{Args, Operand},
    text::{GAPS, glob},
};
use serde::{Deserialize, Deserializer, de::Error};

#[derive(Debug)]
pub struct Pattern {
    program: String,
    flags: Vec<String>,
    operands: Vec<String>,
}

/// Which way a doubt falls.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    /// For a pattern that lets a command through.
    Strict,
    /// For one that stops it: a flag's possible value is passed over.
    Wary,
    /// As `Wary`, and a subcommand that is not known may be any.
    Guessing,
}

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // A space after `|` lets a long list of choices fold over lines.
        let text = String::deserialize(deserializer)?.replace("| ", "|");
        let mut words = text.split_whitespace().map(str::to_owned);
        let program = words.next().filter(|program| !program.starts_with('-'));
        let program = program.ok_or_else(|| D::Error::custom("a pattern starts with a program, as in `git push`"))?;
        let (flags, operands): (Vec<_>, Vec<_>) = words.partition(|word| word.starts_with('-'));
        if operands.iter().any(|word| word.starts_with('|')) {
            return Err(D::Error::custom(
                "a pattern names one command: write choices as `a|b`, with no space before `|`",
            ));
        }
        Ok(Self { program: program.to_lowercase(), flags, operands })
    }
}

/// Whether `text` matches one of the `|`-separated globs.
pub fn any_of(choices: &str, text: &str) -> bool {
    choices.split('|').any(|choice| choice == text || glob(choice, text))
}

impl Pattern {
    pub fn matches(&self, args: &Args, reading: Reading) -> bool {
        let named = any_of(&self.program, &args.program) || self.names_path(args);
        let given = |wanted: &String| {
            args.flags.iter().any(|(flag, value)| {
                any_of(wanted, flag) || value.is_some_and(|value| any_of(wanted, &format!("{flag}={value}")))
            })
        };
        named && self.flags.iter().all(given) && follows(&self.operands, &args.operands, reading)
    }

    /// Whether the pattern gives the program's path, and not only its name.
    pub fn names_path(&self, args: &Args) -> bool {
        let path = args.path.trim_start_matches("./").to_lowercase();
        args.path.contains('/')
            && !path.contains("..")
            && self
                .program
                .split('|')
                .any(|choice| choice.contains('/') && glob(choice.trim_start_matches("./"), &path))
    }

    pub fn is_only_a_name(&self) -> bool {
        self.flags.is_empty() && self.operands.is_empty()
    }
}

fn follows(wanted: &[String], mut operands: &[Operand], reading: Reading) -> bool {
    let Some((want, later)) = wanted.split_first() else { return true };
    let next = if reading == Reading::Guessing { Reading::Wary } else { reading };
    match want.as_str() {
        "$" => operands.is_empty(),
        "..." => (0..=operands.len()).any(|skipped| follows(later, &operands[skipped..], next)),
        _ => {
            while let Some(operand) = operands.split_off_first() {
                let guessed = reading == Reading::Guessing && operand.text.starts_with(GAPS) && !want.contains('*');
                if (guessed || any_of(want, operand.text)) && follows(later, operands, next) {
                    return true;
                }
                if reading == Reading::Strict || !operand.doubtful {
                    break;
                }
            }
            false
        }
    }
}

/// Whether one of `patterns` matches and none of `except` does.
pub fn selects(patterns: &[Pattern], except: &[Pattern], args: &Args) -> bool {
    patterns.iter().any(|pattern| pattern.matches(args, Reading::Wary))
        && !except.iter().any(|pattern| pattern.matches(args, Reading::Strict))
}
