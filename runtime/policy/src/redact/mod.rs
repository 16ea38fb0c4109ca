//! Replaces secrets in text, before a journal or a model sees it.

mod shapes;

use aho_corasick::packed::Searcher;
use memchr::memmem::Finder;
use shapes::SHAPES;
use std::{
    borrow::Cow,
    ops::Range,
    sync::{Arc, LazyLock},
};

pub const MARKER: &str = "[redacted by troupe]";
/// A shorter value is a placeholder, and would match ordinary words.
const SHORTEST: usize = 8;

/// `None` on a processor without vector instructions.
static ANCHORS: LazyLock<Option<Searcher>> = LazyLock::new(|| Searcher::new(SHAPES.iter().map(|(anchor, _)| anchor)));

/// Knows common token shapes, and the exact secrets that it was given. It has no `Debug`, which would print them.
#[derive(Clone, Default)]
pub struct Redactor {
    secrets: Arc<[Finder<'static>]>,
}

impl Redactor {
    pub fn new(secrets: impl IntoIterator<Item = String>) -> Self {
        let long = secrets.into_iter().filter(|secret| secret.trim().chars().count() >= SHORTEST);
        Self { secrets: long.map(|secret| Finder::new(secret.trim()).into_owned()).collect() }
    }

    /// Where the secrets are, in no order. They may overlap.
    pub fn find(&self, text: &[u8]) -> Vec<Range<usize>> {
        let mut spans = shaped(text);
        for secret in self.secrets.iter() {
            spans.extend(secret.find_iter(text).map(|start| start..start + secret.needle().len()));
        }
        spans
    }

    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut spans = self.find(text.as_bytes());
        if spans.is_empty() {
            return Cow::Borrowed(text);
        }
        spans.sort_by_key(|span| span.start);
        let (mut clean, mut done) = (String::with_capacity(text.len()), 0);
        for span in spans {
            // Spans that overlap share a marker.
            if let Some(between) = text.get(done..span.start) {
                clean.extend([between, MARKER]);
            }
            done = done.max(span.end);
        }
        Cow::Owned(clean + &text[done..])
    }
}

fn shaped(text: &[u8]) -> Vec<Range<usize>> {
    let (mut spans, mut from) = (Vec::new(), 0);
    while let Some((start, index)) = next_anchor(text, from) {
        let (anchor, shape) = &SHAPES[index];
        let span = shape.span(text, start..start + anchor.len());
        from = span.as_ref().map_or(start + 1, |span| span.end);
        spans.extend(span);
    }
    spans
}

/// Where the next anchor starts, and which it is.
fn next_anchor(text: &[u8], from: usize) -> Option<(usize, usize)> {
    match &*ANCHORS {
        Some(searcher) => {
            searcher.find_in(text, (from..text.len()).into()).map(|found| (found.start(), found.pattern().as_usize()))
        }
        None => (from..text.len()).find_map(|at| {
            SHAPES.iter().position(|(anchor, _)| text[at..].starts_with(anchor.as_bytes())).map(|index| (at, index))
        }),
    }
}
