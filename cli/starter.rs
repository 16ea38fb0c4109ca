//! What sets a new user up: `troupe init` and `troupe completions`.

use crate::{
    arguments::Arguments,
    exit::{Exit, Failure},
};
use clap::CommandFactory;
use std::{fs::File, io::Write, path::Path};
use troupe_scenarios::{Problem, STARTERS, quote};

pub fn init(file: &Path, template: &str) -> Result<Exit, Failure> {
    // `troupe init debate` means the starter, not a file with no extension.
    let named = STARTERS.into_iter().find(|(name, _)| file == Path::new(name));
    let file = if named.is_some() { Path::new("scenario.yaml") } else { file };
    let (_, text) = named.or(STARTERS.into_iter().find(|(name, _)| *name == template)).unwrap_or(STARTERS[0]);
    let unwritable = |error| {
        Problem::new(format_args!("cannot write {}: {error}", file.display())).help("give the name of a new file")
    };
    File::create_new(file).and_then(|mut new| new.write_all(text.as_bytes())).map_err(unwritable)?;
    eprintln!("Wrote {}. To run it: troupe run {}", file.display(), quote(&file.to_string_lossy()));
    Ok(Exit::Done)
}

pub fn completions(shell: clap_complete::Shell, out: &mut dyn Write) -> Result<Exit, Failure> {
    // Written to memory, because the generator panics at a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "troupe", &mut script);
    Ok(out.write_all(&script).map(|()| Exit::Done)?)
}
