//! A plan's tasks as lines of JSON, which stay on disk if they are many.

use super::Task;
use crate::{Digest, Problem};
use serde::{Deserialize, de::DeserializeOwned};
use std::{
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Read, Write},
    os::unix::fs::FileExt,
    sync::Arc,
};
use tempfile::{SpooledData, SpooledTempFile};

const IN_MEMORY: usize = 4 << 20;

#[derive(Debug, Clone)]
pub struct Tasks {
    lines: Arc<SpooledData>,
    count: u64,
    pub(crate) have_attachments: bool,
}

pub(super) struct Spool {
    lines: BufWriter<SpooledTempFile>,
    count: u64,
    have_attachments: bool,
}

/// What is quick to read of a task.
#[derive(Deserialize)]
struct Outline {
    key: Digest,
    attachments: Option<serde::de::IgnoredAny>,
}

struct Cursor(Arc<SpooledData>, u64);

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match &*self.0 {
            SpooledData::InMemory(bytes) => (&bytes.get_ref()[self.1 as usize..]).read(buffer),
            SpooledData::OnDisk(file) => file.read_at(buffer, self.1),
        };
        count.inspect(|count| self.1 += *count as u64)
    }
}

impl Spool {
    pub fn new() -> Self {
        Self { lines: BufWriter::new(SpooledTempFile::new(IN_MEMORY)), count: 0, have_attachments: false }
    }

    pub fn push(&mut self, task: &Task) -> Result<(), Problem> {
        self.count += 1;
        self.have_attachments |= !task.attachments.is_empty();
        serde_json::to_writer(&mut self.lines, task)
            .map_err(io::Error::from)
            .and_then(|()| writeln!(self.lines))
            .map_err(unwritable)
    }

    pub fn finish(self) -> Result<Tasks, Problem> {
        let lines = self.lines.into_inner().map_err(|error| unwritable(error.into_error()))?.into_inner().into();
        Ok(Tasks { lines, count: self.count, have_attachments: self.have_attachments })
    }
}

fn unwritable(error: io::Error) -> Problem {
    Problem::new(format_args!("cannot keep the tasks in a temporary file: {error}"))
        .help("set TMPDIR to a folder with room")
}

impl Tasks {
    /// Takes back a file of what [`Self::lines`] gave.
    pub fn open(file: File) -> io::Result<Self> {
        let mut tasks = Self { lines: SpooledData::OnDisk(file).into(), count: 0, have_attachments: false };
        for line in tasks.read::<Outline>(0) {
            tasks.have_attachments |= line?.1.attachments.is_some();
            tasks.count += 1;
        }
        Ok(tasks)
    }

    pub fn lines(&self) -> impl Read + use<> {
        Cursor(self.lines.clone(), 0)
    }

    pub(crate) fn only(&self, is_kept: impl Fn(Digest) -> bool) -> Result<Self, Problem> {
        let mut spool = Spool::new();
        self.offsets()
            .filter(|(key, _)| is_kept(*key))
            .filter_map(|(_, offset)| self.at(offset))
            .try_for_each(|task| spool.push(&task))?;
        spool.finish()
    }

    pub(crate) fn first(&self, count: usize) -> Result<Self, Problem> {
        let mut spool = Spool::new();
        self.iter().take(count).try_for_each(|task| spool.push(&task))?;
        spool.finish()
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn iter(&self) -> impl Iterator<Item = Task> + Send + use<> {
        self.read(0).map_while(Result::ok).map(|(_, task)| task)
    }

    /// Each task's key, and what [`Self::at`] finds it by.
    pub fn offsets(&self) -> impl Iterator<Item = (Digest, u64)> + use<> {
        self.read::<Outline>(0).map_while(Result::ok).map(|(offset, task)| (task.key, offset))
    }

    pub fn at(&self, offset: u64) -> Option<Task> {
        Some(self.read(offset).next()?.ok()?.1)
    }

    fn read<T: DeserializeOwned>(&self, mut offset: u64) -> impl Iterator<Item = io::Result<(u64, T)>> + Send + use<T> {
        BufReader::with_capacity(4096, Cursor(self.lines.clone(), offset)).lines().map(move |line| {
            let (line, start) = (line?, offset);
            offset += line.len() as u64 + 1;
            Ok((start, serde_json::from_str(&line)?))
        })
    }
}
