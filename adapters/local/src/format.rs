//! Recognises the files that are commonly mistaken for weights.

use crate::LoadError;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

pub(crate) fn check(path: &Path) -> Result<(), LoadError> {
    let mut head = Vec::new();
    let read = File::open(path).and_then(|file| file.take(32).read_to_end(&mut head));
    read.map_err(|error| LoadError::unreadable(path, error))?;
    match head[..] {
        _ if head.starts_with(b"version https://git-lfs") => Err(LoadError::LfsPointer(path.into())),
        // A safetensors file opens with the length of its JSON header, which can look like a pickle's first bytes.
        [_, _, _, _, 0, 0, 0, 0, b'{', ..] => Ok(()),
        // PyTorch saves a zip of pickles, and once saved them bare.
        [b'P', b'K', 3, 4, ..] | [0x80, 2..=5, ..] => Err(LoadError::Pickle(path.into())),
        _ => Ok(()),
    }
}

/// In bytes, all together.
pub(crate) fn size(files: &[PathBuf]) -> u64 {
    files.iter().filter_map(|path| path.metadata().ok()).map(|metadata| metadata.len()).sum()
}
