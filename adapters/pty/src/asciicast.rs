//! A recording in the asciicast v2 format. It is held until the end, since a secret can span any number of reads.

use crate::{TERM, mask::mask};
use serde_json::json;
use std::time::Instant;
use troupe_policy::Redactor;
use troupe_scenarios::ScreenSize;

const MAX_BYTES: usize = 2 << 20;
const MAX_EVENTS: usize = 50_000;
/// No secret is longer.
const LONGEST_WORD: usize = 4 << 10;

pub struct Asciicast {
    size: ScreenSize,
    start: Instant,
    output: Vec<u8>,
    /// Each with its time in seconds.
    events: Vec<(f64, Event)>,
    is_cut: bool,
}

enum Event {
    /// Up to this offset.
    Output(usize),
    Resize(ScreenSize),
}

impl Asciicast {
    pub fn new(size: ScreenSize) -> Self {
        Self { size, start: Instant::now(), output: Vec::new(), events: Vec::new(), is_cut: false }
    }

    pub fn output(&mut self, bytes: &[u8]) {
        self.is_cut |= self.output.len() + bytes.len() > MAX_BYTES || self.events.len() >= MAX_EVENTS;
        if !self.is_cut {
            self.output.extend(bytes);
            self.events.push((self.now(), Event::Output(self.output.len())));
        }
    }

    pub fn resize(&mut self, size: ScreenSize) {
        self.events.push((self.now(), Event::Resize(size)));
    }

    /// A recording that was cut jumps to `screen`, the final one.
    pub fn finish(mut self, screen: &str, redactor: &Redactor) -> String {
        let end = self.now();
        mask(&mut self.output, redactor);
        if self.is_cut {
            // Half of a secret would not have been recognised.
            let word = self.output.iter().rev().take(LONGEST_WORD).take_while(|byte| !byte.is_ascii_whitespace());
            self.output.truncate(self.output.len() - word.count());
        }
        let (ScreenSize { columns, rows }, mut done) = (self.size, 0);
        let mut lines =
            vec![json!({"version": 2, "width": columns, "height": rows, "env": {"TERM": TERM}}).to_string()];
        for (time, event) in self.events {
            let (code, data) = match event {
                Event::Resize(size) => ("r", size.to_string()),
                Event::Output(to) => {
                    let to = to.clamp(done, self.output.len());
                    // A read can end in the middle of a character.
                    let to = to + self.output[to..].iter().take(3).take_while(|byte| **byte & 0xc0 == 0x80).count();
                    ("o", String::from_utf8_lossy(&self.output[std::mem::replace(&mut done, to)..to]).into_owned())
                }
            };
            lines.push(json!([time, code, data]).to_string());
        }
        if self.is_cut {
            lines.push(json!([end, "m", "the recording was cut at its limit"]).to_string());
            lines.push(json!([end, "o", format!("\x1bc{}", screen.replace('\n', "\r\n"))]).to_string());
        }
        lines.join("\n") + "\n"
    }

    fn now(&self) -> f64 {
        self.start.elapsed().as_millis() as f64 / 1000.0
    }
}
