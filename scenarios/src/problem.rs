//! What is wrong with a user's input, where, and how to mend it.

use miette::{Diagnostic, LabeledSpan, MietteError, NamedSource, SourceCode, SourceSpan, SpanContents};
use std::{fmt::Display, ops::Range, sync::Arc};

/// The most of a text that a message quotes.
const QUOTED_BYTES: usize = 2000;

/// A text that the user wrote: a file, or a `--set` argument.
pub type Source = Arc<NamedSource<String>>;

/// A place in a [`Source`], or nowhere.
#[derive(Debug, Clone, Default)]
pub struct Origin(Option<(Source, Range<usize>)>);

impl Origin {
    pub fn new(source: &Source, bytes: Range<usize>) -> Self {
        Self(Some((source.clone(), bytes)))
    }

    /// The whole of a line, counted from 1.
    pub fn line(name: &str, text: &str, line: usize) -> Self {
        let start: usize = text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
        let length = text[start..].lines().next().map_or(0, str::len);
        Self::new(&Arc::new(NamedSource::new(name, text.to_owned())), start..start + length)
    }

    pub(crate) fn text(&self) -> Option<&str> {
        self.0.as_ref().and_then(|(source, bytes)| source.inner().get(bytes.clone()))
    }

    /// All that is written after it.
    pub(crate) fn following(&self) -> Option<&str> {
        self.0.as_ref().and_then(|(source, bytes)| source.inner().get(bytes.end..))
    }

    pub(crate) fn is_argument(&self) -> bool {
        self.0.as_ref().is_some_and(|(source, _)| source.name() == "--set")
    }

    pub fn problem(&self, message: impl Display) -> Problem {
        Problem::new(message).at(self)
    }
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub message: String,
    pub help: Option<String>,
    origin: Origin,
}

impl Problem {
    pub fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), help: None, origin: Origin::default() }
    }

    pub fn help(mut self, help: impl Display) -> Self {
        self.help = Some(help.to_string());
        self
    }

    /// Gives the problem a place, unless it has a more exact one already.
    pub fn at(mut self, origin: &Origin) -> Self {
        if self.origin.0.is_none() {
            self.origin = origin.clone();
        }
        self
    }

    /// Puts `context` before the message.
    pub fn about(mut self, context: impl Display) -> Self {
        self.message = format!("{context}: {}", self.message);
        self
    }

    /// A name that is not among `known`, with the nearest one as the fix.
    pub fn unknown<S: AsRef<str>>(what: &str, name: &str, known: impl IntoIterator<Item = S>) -> Self {
        Self::new(format_args!("unknown {what} `{name}`")).help(suggestion(name, known))
    }
}

pub fn suggestion<S: AsRef<str>>(name: &str, known: impl IntoIterator<Item = S>) -> String {
    const LISTED: usize = 30;
    let known: Vec<String> = known.into_iter().map(|known| known.as_ref().to_owned()).collect();
    let likeness = |known: &&String| strsim::jaro_winkler(&name.to_lowercase(), &known.to_lowercase());
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        None => "none is defined".to_owned(),
        Some(nearest) if likeness(&nearest) > 0.8 => format!("did you mean `{nearest}`?"),
        Some(_) if known.len() > LISTED => format!("use one of: {}, …", known[..LISTED].join(", ")),
        Some(_) => format!("use one of: {}", known.join(", ")),
    }
}

impl Diagnostic for Problem {
    fn help<'a>(&'a self) -> Option<Box<dyn Display + 'a>> {
        self.help.as_ref().map(|help| Box::new(help) as _)
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        self.origin.0.as_ref().map(|_| &self.origin as _)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        let (source, bytes) = self.origin.0.as_ref()?;
        let end = source.inner().floor_char_boundary(bytes.start + QUOTED_BYTES).clamp(bytes.start, bytes.end);
        Some(Box::new(std::iter::once(LabeledSpan::underline(bytes.start..end))))
    }
}

/// Shows the lines around a place only if they are short.
impl SourceCode for Origin {
    fn read_span<'a>(
        &'a self,
        span: &SourceSpan,
        before: usize,
        after: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let (source, _) = self.0.as_ref().ok_or(MietteError::OutOfBounds)?;
        let lines = source.read_span(span, before, after)?;
        if lines.data().len() > 2 * QUOTED_BYTES { source.read_span(span, 0, 0) } else { Ok(lines) }
    }
}

impl serde::de::Error for Problem {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(message)
    }

    fn unknown_field(field: &str, expected: &'static [&'static str]) -> Self {
        Self::unknown("key", field, expected)
    }

    fn unknown_variant(variant: &str, expected: &'static [&'static str]) -> Self {
        Self::unknown("value", variant, expected)
    }

    fn missing_field(field: &'static str) -> Self {
        Self::new(format_args!("`{field}` is missing")).help(format_args!("add `{field}:`"))
    }
}
