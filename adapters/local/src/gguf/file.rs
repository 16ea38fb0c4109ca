//! A GGUF model on disk, and how many calls of what length it can serve in the memory at hand.

use super::header::Header;
use crate::{LoadError, format};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

/// Slots are given up before each one's context falls below this.
const USEFUL_CONTEXT: u64 = 8192;
/// The whole cache is allocated at the start, so a model's full 128k or more would mostly be waste.
const LONGEST_CONTEXT: u64 = 32768;
/// llama.cpp's own limit.
const MOST_SLOTS: u64 = 256;
/// For the caches, where the system does not say how much memory it has.
const ASSUMED_SPARE: u64 = 4 << 30;

pub(crate) struct Gguf {
    pub path: PathBuf,
    pub architecture: String,
    weights: u64,
    trained_context: u64,
    bytes_per_token: u64,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Slots {
    pub count: u64,
    /// Tokens in each.
    pub context: u64,
}

impl Gguf {
    /// Also fails if there is no server to run it.
    pub fn read(path: &Path) -> Result<Self, LoadError> {
        let header = Header::read(path).map_err(|error| {
            let cause =
                if error.kind() == ErrorKind::UnexpectedEof { "it ends early".into() } else { error.to_string() };
            LoadError::NotGguf { path: path.into(), cause }
        })?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let parts = Vec::from_iter(parts(&name).iter().map(|part| path.with_file_name(part)));
        parts.iter().try_for_each(|part| format::check(part))?;
        let file = Self {
            path: path.into(),
            weights: format::size(&parts),
            trained_context: header.context_length().unwrap_or(USEFUL_CONTEXT),
            bytes_per_token: header.bytes_per_token().unwrap_or(0).max(1),
            architecture: header.architecture.clone(),
        };
        // llama-server would fall back on ChatML without a word.
        if !header.has_template() && !file.template().is_file() {
            return Err(LoadError::GgufNoTemplate(file.template()));
        }
        super::program().map(|_| file)
    }

    /// Where a template that overrides the file's own would be.
    pub fn template(&self) -> PathBuf {
        self.path.with_extension("jinja")
    }

    /// The weights and one slot.
    pub fn least_memory(&self) -> u64 {
        self.weights.saturating_add(self.bytes_per_token.saturating_mul(self.trained_context.min(USEFUL_CONTEXT)))
    }

    pub(super) fn slots(&self, wanted: usize, available: Option<u64>) -> Slots {
        // Half of what the weights leave, as other models and the agents' commands need memory too.
        let spare = available.map_or(ASSUMED_SPARE, |available| available.saturating_sub(self.weights) / 2);
        let tokens = spare / self.bytes_per_token;
        let (least, most) = (self.trained_context.min(USEFUL_CONTEXT), self.trained_context.min(LONGEST_CONTEXT));
        let count = (tokens / least).min(wanted as u64).clamp(1, MOST_SLOTS);
        Slots { count, context: (tokens / count).clamp(least, most) }
    }
}

/// The files of the model that `file` belongs to: itself, unless it is named like `model-00001-of-00003.gguf`.
pub(crate) fn parts(file: &str) -> Vec<String> {
    let split = || {
        let (stem, total) = file.strip_suffix(".gguf")?.rsplit_once("-00001-of-")?;
        let numbers = 1..=total.parse::<u16>().ok().filter(|&total| total > 0)?;
        Some(numbers.map(|number| format!("{stem}-{number:05}-of-{total}.gguf")).collect())
    };
    split().unwrap_or_else(|| vec![file.into()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn context_shrinks_first_and_then_slots_go() {
        let (path, architecture) = Default::default();
        let file = Gguf { path, architecture, weights: 4 << 30, trained_context: 1 << 17, bytes_per_token: 1 << 17 };
        for (gib, expected) in [(100, (8, 32768)), (36, (8, 16384)), (10, (3, 8192)), (5, (1, 8192))] {
            let Slots { count, context } = file.slots(8, Some(gib << 30));
            assert_eq!((count, context), expected, "{gib} GiB");
        }
    }

    #[test]
    fn a_split_model_has_all_its_parts() {
        assert_eq!(parts("a.gguf"), ["a.gguf"]);
        assert_eq!(parts("a-00001-of-00002.gguf"), ["a-00001-of-00002.gguf", "a-00002-of-00002.gguf"]);
    }
}
