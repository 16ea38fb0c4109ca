//! Keeps the two ends of a stream, in bounded memory.

use std::collections::VecDeque;
use tokio::io::{AsyncRead, AsyncReadExt};

/// What a command printed: `head`, then `omitted` bytes that were dropped, then `tail`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Captured {
    pub head: Vec<u8>,
    pub omitted: u64,
    pub tail: Vec<u8>,
}

pub(crate) struct Capture {
    keep: usize,
    head: Vec<u8>,
    omitted: u64,
    tail: VecDeque<u8>,
}

impl Capture {
    pub(crate) fn new(keep: usize) -> Self {
        Self { keep, head: Vec::new(), omitted: 0, tail: VecDeque::new() }
    }

    /// Reads to the end. What was read stays if this is cancelled.
    pub(crate) async fn drain(&mut self, stream: Option<impl AsyncRead + Unpin>) {
        let Some(mut stream) = stream else { return };
        let mut buffer = Vec::with_capacity(16 << 10);
        while let Ok(1..) = stream.read_buf(&mut buffer).await {
            let (head, rest) = buffer.split_at(buffer.len().min(self.keep - self.head.len()));
            self.head.extend(head);
            self.tail.extend(rest);
            let excess = self.tail.len().saturating_sub(self.keep);
            self.tail.drain(..excess);
            self.omitted += excess as u64;
            buffer.clear();
        }
    }

    pub(crate) fn finish(self) -> Captured {
        Captured { head: self.head, omitted: self.omitted, tail: self.tail.into() }
    }
}
