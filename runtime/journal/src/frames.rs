//! A file of hash-chained frames, which is what both the journal and its index are.
//!
//! ```text
//! header  magic (16) | version (4) | link (32)
//! frame   length (4) | CRC-32 of the length (4) | payload | link (32)
//! ```
//!
//! A frame's link hashes the link before it and its payload, so any frame can be checked by itself.

use crate::{Error, codec};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{
    fs::File,
    io::{self, BufReader, Read},
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

type Link = [u8; 32];
const HEADER: usize = 52;
const PREFIX: usize = 8;
const LINK: usize = 32;

/// The end of a header or a frame.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub length: u64,
    pub link: Link,
}

impl Mark {
    /// Adds `value` to `buffer` as the frame after this mark, and moves the mark past it.
    pub fn frame(&mut self, value: &impl Serialize, buffer: &mut Vec<u8>) -> io::Result<()> {
        let start = buffer.len();
        buffer.extend([0; PREFIX]);
        codec::encode(value, buffer)?;
        let (prefix, payload) = buffer[start..].split_at_mut(PREFIX);
        if payload.len() > codec::MAX_BYTES {
            return Err(io::Error::other("a record is over the limit of 1 GiB"));
        }
        let length = (payload.len() as u32).to_le_bytes();
        prefix.copy_from_slice([length, crc32fast::hash(&length).to_le_bytes()].as_flattened());
        self.link = link(&self.link, payload);
        buffer.extend(self.link);
        self.length += (buffer.len() - start) as u64;
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub struct Format {
    pub magic: &'static [u8; 16],
    pub version: u32,
}

impl Format {
    fn header(self) -> (Vec<u8>, Mark) {
        let named = [&self.magic[..], &self.version.to_le_bytes()].concat();
        let link = link(&[0; LINK], &named);
        ([&named[..], &link].concat(), Mark { length: HEADER as u64, link })
    }
}

/// Why a scan stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    Clean,
    /// The file ends inside a frame, as it does when a write is cut short.
    Torn,
    Damaged(&'static str),
}

pub struct Frames {
    pub file: File,
    pub path: PathBuf,
    /// Where the first frame starts.
    pub start: Mark,
}

impl Frames {
    /// A file that is cut inside its header opens as empty. For a writer it is made, or its header completed.
    pub fn open(path: &Path, format: Format, write: bool) -> Result<Self, Error> {
        let mut options = File::options();
        let file = options.read(true).write(write).create(write).mode(0o600).open(path).map_err(Error::at(path))?;
        let (header, start) = format.header();
        let mut found = Vec::new();
        (&file).take(HEADER as u64).read_to_end(&mut found).map_err(Error::at(path))?;
        if !header.starts_with(&found) {
            let version = found.strip_prefix(format.magic).and_then(|rest| rest.first_chunk().copied());
            return Err(match version.map(u32::from_le_bytes) {
                Some(version) if version > format.version => Error::Newer { path: path.to_owned(), version },
                Some(_) => Error::Damaged { path: path.to_owned(), offset: 0, fault: "the header fails its hash" },
                None => Error::Foreign(path.to_owned()),
            });
        }
        if write && found.len() < HEADER {
            file.write_all_at(&header, 0).map_err(Error::at(path))?;
        }
        Ok(Self { file, path: path.to_owned(), start })
    }

    /// Whether the file reaches `mark`, and has its link there.
    pub fn holds(&self, mark: Mark) -> bool {
        let mut link = [0; LINK];
        self.file.read_exact_at(&mut link, mark.length.saturating_sub(LINK as u64)).is_ok() && link == mark.link
    }

    /// Gives `visit` each sound frame that starts from `from` and before `stop`, with its offset and the mark at its end.
    pub fn scan(
        &self,
        from: Mark,
        stop: u64,
        mut visit: impl FnMut(u64, &[u8], Mark) -> Result<(), Error>,
    ) -> Result<(Mark, End), Error> {
        let mut reader = BufReader::with_capacity(1 << 17, Cursor { file: &self.file, offset: from.length });
        let (mut mark, mut bytes) = (from, Vec::new());
        let mut next = |length: usize, bytes: &mut Vec<u8>| {
            bytes.clear();
            (&mut reader).take(length as u64).read_to_end(bytes).map_err(Error::at(&self.path))
        };
        while mark.length < stop {
            let length = match next(PREFIX, &mut bytes)? {
                0 => return Ok((mark, End::Clean)),
                PREFIX => payload_length(&bytes),
                _ => return Ok((mark, End::Torn)),
            };
            let Some(length) = length else { return Ok((mark, End::Damaged(BAD_LENGTH))) };
            if next(length + LINK, &mut bytes)? < length + LINK {
                return Ok((mark, End::Torn));
            }
            let end = Mark {
                length: mark.length + (PREFIX + length + LINK) as u64,
                link: link(&mark.link, &bytes[..length]),
            };
            if end.link != bytes[length..] {
                return Ok((mark, End::Damaged(BAD_LINK)));
            }
            visit(mark.length, &bytes[..length], end)?;
            mark = end;
        }
        Ok((mark, End::Clean))
    }

    /// The value in the frame that starts at `offset`.
    pub fn read<T: DeserializeOwned>(&self, offset: u64) -> Result<T, Error> {
        // One read is enough for most frames.
        let (start, mut bytes) = (offset.saturating_sub(LINK as u64), vec![0; 512]);
        let count = self.file.read_at(&mut bytes, start).map_err(Error::at(&self.path))?;
        let length = payload_length(&bytes[LINK..LINK + PREFIX]).ok_or_else(|| self.damaged(offset, BAD_LENGTH))?;
        let size = LINK + PREFIX + length + LINK;
        // No memory is taken for a length that the file does not have.
        if size > count && start + size as u64 > self.file.metadata().map_err(Error::at(&self.path))?.len() {
            return Err(self.damaged(offset, CUT_OFF));
        }
        bytes.resize(size, 0);
        let rest = bytes.get_mut(count..).unwrap_or_default();
        self.file.read_exact_at(rest, start + count as u64).map_err(Error::at(&self.path))?;
        let (payload, own) = bytes[LINK + PREFIX..].split_at(length);
        if link(&bytes[..LINK], payload) != own {
            return Err(self.damaged(offset, BAD_LINK));
        }
        self.decode(offset, payload)
    }

    /// Checks the frames from `from` to `to`, until they are done or `budget` bytes are. Gives the mark that it got to.
    pub fn check(&self, from: Mark, to: u64, budget: u64) -> Result<Mark, Error> {
        let stop = to.min(from.length.saturating_add(budget));
        match self.scan(from, stop, |_, _, _| Ok(()))? {
            (end, _) if end.length >= stop => Ok(end),
            (end, End::Damaged(fault)) => Err(self.damaged(end.length, fault)),
            (end, _) => Err(self.damaged(end.length, CUT_OFF)),
        }
    }

    pub fn decode<T: DeserializeOwned>(&self, offset: u64, payload: &[u8]) -> Result<T, Error> {
        codec::decode(payload)
            .map_err(|_| self.damaged(offset, "the record there is of no kind that this version knows"))
    }

    pub fn damaged(&self, offset: u64, fault: &'static str) -> Error {
        Error::Damaged { path: self.path.clone(), offset, fault }
    }

    /// Writes the frames in `buffer`, which end at `end`.
    pub fn write(&self, buffer: &[u8], end: Mark) -> Result<(), Error> {
        self.file.write_all_at(buffer, end.length - buffer.len() as u64).map_err(Error::at(&self.path))
    }
}

const BAD_LENGTH: &str = "the length of the record there fails its checksum";
const CUT_OFF: &str = "the record there is cut off";
const BAD_LINK: &str = "the record there was changed, or does not follow the one before it";

fn link(previous: &[u8], payload: &[u8]) -> Link {
    blake3::Hasher::new().update(previous).update(payload).finalize().into()
}

fn payload_length(prefix: &[u8]) -> Option<usize> {
    let (length, checksum) = prefix.split_first_chunk::<4>()?;
    let sound = crc32fast::hash(length).to_le_bytes() == checksum;
    Some(u32::from_le_bytes(*length) as usize).filter(|length| sound && *length <= codec::MAX_BYTES)
}

/// Reads from a position of its own, so that threads can share one file.
pub(crate) struct Cursor<'a> {
    pub file: &'a File,
    pub offset: u64,
}

impl Read for Cursor<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.offset).inspect(|count| self.offset += *count as u64)
    }
}
