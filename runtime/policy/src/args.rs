//! Sorts a command's words into its program, flags and operands.

use crate::programs::PROGRAMS;

#[derive(Debug, Default)]
pub struct Args<'a> {
    /// The program as it was written.
    pub path: &'a str,
    pub program: String,
    /// Each flag with its value. `-rf` is there whole, and as `-r` and `-f`.
    pub flags: Vec<(String, Option<&'a str>)>,
    pub operands: Vec<Operand<'a>>,
    /// The words that were left unread.
    pub rest: &'a [String],
}

#[derive(Debug)]
pub struct Operand<'a> {
    pub text: &'a str,
    /// It follows a flag of a program whose flags are not known, so it may be that flag's value.
    pub doubtful: bool,
}

impl<'a> Args<'a> {
    pub fn new(words: &'a [String]) -> Self {
        Self::leading(words, usize::MAX)
    }

    /// Reads no more than `most` operands, because what follows a wrapper's own is another command.
    pub fn leading(words: &'a [String], most: usize) -> Self {
        let Some((path, rest)) = words.split_first() else { return Self::default() };
        // Some file systems find `rm` under `RM`.
        let program = path.rsplit('/').next().unwrap_or(path).to_lowercase();
        let valued = PROGRAMS.valued(&program);
        let takes_value = |flag: &str| valued.is_some_and(|flags| flags.split(' ').any(|known| known == flag));
        let mut args = Self { path, program, rest, ..Self::default() };
        let (mut ended, mut doubtful) = (false, false);
        while let Some(word) = args.rest.first() {
            let is_flag = !ended && word.len() > 1 && word.starts_with('-');
            if !is_flag && args.operands.len() == most {
                break;
            }
            args.take();
            if !is_flag {
                // `cargo +nightly publish` names a toolchain.
                let doubtful = std::mem::take(&mut doubtful) || word.starts_with('+');
                args.operands.push(Operand { text: word, doubtful });
            } else if word == "--" {
                ended = true;
            } else {
                args.flag(word, takes_value);
                doubtful = valued.is_none() && !word.contains('=');
            }
        }
        args
    }

    fn take(&mut self) -> Option<&'a str> {
        self.rest.split_off_first().map(String::as_str)
    }

    fn flag(&mut self, word: &'a str, takes_value: impl Fn(&str) -> bool) {
        let (name, value) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
        let whole = takes_value(name);
        let value = value.or_else(|| if whole { self.take() } else { None });
        self.flags.push((name.to_owned(), value));
        if whole || word.starts_with("--") {
            return;
        }
        for (at, letter) in word.char_indices().skip(1).take_while(|(_, letter)| letter.is_ascii_alphanumeric()) {
            let flag = format!("-{letter}");
            if takes_value(&flag) {
                let value = Some(&word[at + 1..]).filter(|value| !value.is_empty()).or_else(|| self.take());
                return self.flags.push((flag, value));
            }
            self.flags.push((flag, None));
        }
    }

    /// Whether any of the space-separated `names` is given.
    pub fn has(&self, names: &str) -> bool {
        self.flags.iter().any(|(flag, _)| names.split(' ').any(|name| name == flag))
    }

    /// The values given to any of the space-separated `names`.
    pub fn values(&self, names: &str) -> impl Iterator<Item = &'a str> {
        self.flags.iter().filter(move |(flag, _)| names.split(' ').any(|name| name == flag)).filter_map(|flag| flag.1)
    }

    pub fn texts(&self) -> impl Iterator<Item = &'a str> {
        self.operands.iter().map(|operand| operand.text)
    }

    /// Whether the program is the system's, and not some other file of that name.
    pub fn is_installed(&self) -> bool {
        let folders = ["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin"];
        self.path.rsplit_once('/').is_none_or(|(folder, _)| folders.contains(&folder))
    }
}
