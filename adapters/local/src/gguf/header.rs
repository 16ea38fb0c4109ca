//! Reads the metadata at the start of a GGUF file.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

const STRING: u64 = 8;
const ARRAY: u64 = 9;
/// Keys and architectures are far shorter. The rest of a longer text is passed over.
const KEPT_TEXT: u64 = 256;

#[derive(Default)]
pub(super) struct Header {
    pub architecture: String,
    /// Every key. The number is 0 unless the value is an integer, or a list of them, which gives its largest.
    values: HashMap<String, u64>,
}

struct Reader(BufReader<File>);

impl Header {
    pub fn read(path: &Path) -> io::Result<Self> {
        let mut reader = Reader(BufReader::new(File::open(path)?));
        if reader.integer(4)? != u64::from(u32::from_le_bytes(*b"GGUF")) {
            return Err(io::Error::other("it does not start with `GGUF`"));
        }
        let (version, _tensors) = (reader.integer(4)?, reader.integer(8)?);
        if !(2..=3).contains(&version) {
            return Err(io::Error::other(format!("its version is {version}, not 2 or 3")));
        }
        let mut header = Self::default();
        for _ in 0..reader.integer(8)? {
            match (reader.text()?, reader.integer(4)?) {
                (key, STRING) if key == "general.architecture" => header.architecture = reader.text()?,
                (key, kind) => drop(header.values.insert(key, reader.value(kind)?)),
            }
        }
        Ok(header)
    }

    pub fn has_template(&self) -> bool {
        self.values.contains_key("tokenizer.chat_template")
    }

    /// The context that the model was trained for.
    pub fn context_length(&self) -> Option<u64> {
        self.size("context_length")
    }

    /// What the 16-bit attention cache takes for one token. Models with sliding windows need less.
    pub fn bytes_per_token(&self) -> Option<u64> {
        let heads = self.size("attention.head_count")?;
        let width = |key| self.size(key).or_else(|| Some(self.size("embedding_length")? / heads));
        let widths = width("attention.key_length")?.checked_add(width("attention.value_length")?)?;
        let kv_heads = self.size("attention.head_count_kv").unwrap_or(heads);
        [self.size("block_count")?, kv_heads, widths].into_iter().try_fold(2, u64::checked_mul)
    }

    fn size(&self, key: &str) -> Option<u64> {
        self.values.get(&format!("{}.{key}", self.architecture)).copied().filter(|&size| size > 0)
    }
}

impl Reader {
    fn integer(&mut self, width: usize) -> io::Result<u64> {
        let mut bytes = [0; 8];
        self.0.read_exact(&mut bytes[..width])?;
        Ok(u64::from_le_bytes(bytes))
    }

    fn text(&mut self) -> io::Result<String> {
        let length = self.integer(8)?;
        let mut kept = vec![0; length.min(KEPT_TEXT) as usize];
        self.0.read_exact(&mut kept)?;
        self.0.seek_relative(i64::try_from(length.saturating_sub(KEPT_TEXT)).map_err(io::Error::other)?)?;
        Ok(String::from_utf8_lossy(&kept).into())
    }

    fn value(&mut self, kind: u64) -> io::Result<u64> {
        if kind != ARRAY {
            return self.scalar(kind);
        }
        let (kind, count) = (self.integer(4)?, self.integer(8)?);
        (0..count).try_fold(0, |largest, _| Ok(self.scalar(kind)?.max(largest)))
    }

    fn scalar(&mut self, kind: u64) -> io::Result<u64> {
        match kind {
            0 | 1 | 7 => self.integer(1),
            2 | 3 => self.integer(2),
            4 | 5 => self.integer(4),
            10 | 11 => self.integer(8),
            // The two floats.
            6 => self.integer(4).map(|_| 0),
            12 => self.integer(8).map(|_| 0),
            STRING => self.text().map(|_| 0),
            _ => Err(io::Error::other(format!("it has a value of the unknown type {kind}"))),
        }
    }
}
