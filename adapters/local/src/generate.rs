//! The loop from a conversation to a reply, over any backend that can run a forward pass.

use crate::options::Options;
use crate::sampler::Sampler;
use crate::template::{ChatTemplate, Conversation};
use crate::vocabulary::Vocabulary;
use crate::{LoadError, reply};
use std::fmt::Display;
use std::path::Path;
use tokio::sync::watch;
use troupe_models::{ErrorKind, ModelError};
use troupe_session::{Finish, Reply, Usage};

/// The text so far is decoded and sent after this many tokens.
const TOKENS_IN_A_PIECE: usize = 4;

/// Says whether the caller has stopped waiting.
pub(crate) type Abandoned<'a> = &'a (dyn Fn() -> bool + Sync);
pub(crate) type BackendError = Box<dyn std::error::Error + Send + Sync>;

/// A model's weights. They never change, so a call that fails cannot harm the next.
pub(crate) trait Backend: Send + Sync {
    /// The most tokens that a sequence can hold.
    fn context_length(&self) -> usize;

    fn start(&self) -> Box<dyn Sequence + '_>;
}

/// What a backend remembers of one call's tokens.
pub(crate) trait Sequence {
    /// Appends `tokens` and returns the logits for the one after them. Long work should fail once `abandoned`.
    fn feed(&mut self, tokens: &[u32], abandoned: Abandoned<'_>) -> Result<Vec<f32>, BackendError>;
}

pub(crate) struct Generator {
    pub template: ChatTemplate,
    pub defaults: Options,
    vocabulary: Vocabulary,
    backend: Box<dyn Backend>,
}

struct Written {
    text: String,
    /// Includes the token that ended the reply.
    tokens: usize,
    finish: Finish,
}

impl Generator {
    /// `backend` is called last, so that a fault in a small file shows before the weights are read.
    pub fn load<B: Backend + 'static>(
        folder: &Path,
        backend: impl FnOnce() -> Result<B, LoadError>,
    ) -> Result<Self, LoadError> {
        let template = ChatTemplate::read(folder)?;
        let vocabulary = Vocabulary::read(folder, template.eos_token())?;
        Ok(Self { template, vocabulary, defaults: Options::read(folder)?, backend: Box::new(backend()?) })
    }

    /// `caller` is sent the reply's text so far. The work stops when nobody receives that.
    pub fn reply(
        &self,
        chat: &Conversation,
        options: &Options,
        caller: &watch::Sender<String>,
    ) -> Result<Reply, ModelError> {
        let prompt = self.template.render(chat, &|text| self.vocabulary.quote(text)).map_err(|error| {
            let fix = "Change the agent's prompts to suit it, or choose another model";
            ModelError::new(ErrorKind::Rejected, format!("the chat template refused the conversation: {error}. {fix}"))
        })?;
        let input = self.vocabulary.encode(&prompt).map_err(failed)?;
        let limit = self.room_after(input.len())?.min(usize::try_from(options.max_tokens).unwrap_or(usize::MAX));
        // Some templates open the model's thoughts for it.
        let opening = if prompt.trim_end().ends_with(reply::THINK) { reply::THINK } else { "" };
        let say = |text: &str| drop(caller.send(reply::settled(&[opening, text].concat(), &options.stop).into()));
        let written = self.write(&input, limit, options, &|| caller.is_closed(), say).map_err(failed)?;

        let parts = reply::parse(&[opening, &written.text].concat(), !chat.tools.is_empty(), chat.messages.len());
        let reasoning = self.vocabulary.encode(&reply::reasoning_of(&parts)).map_err(failed)?.len();
        let usage = Usage {
            input: input.len() as u64,
            output: written.tokens as u64,
            reasoning: reasoning.min(written.tokens) as u64,
            ..Usage::default()
        };
        Ok(Reply { parts, finish: written.finish, usage: Some(usage) })
    }

    fn room_after(&self, prompt: usize) -> Result<usize, ModelError> {
        let context = self.backend.context_length();
        if prompt < context {
            return Ok(context - prompt);
        }
        let message = format!(
            "the prompt has {prompt} tokens and the model holds {context}, reply included. Shorten the conversation, \
             or use a model with a longer context"
        );
        Err(ModelError::new(ErrorKind::ContextOverflow, message))
    }

    fn write(
        &self,
        input: &[u32],
        limit: usize,
        options: &Options,
        abandoned: Abandoned<'_>,
        say: impl Fn(&str),
    ) -> Result<Written, BackendError> {
        let mut sequence = self.backend.start();
        let mut sampler = Sampler::new(options, input);
        let mut output = Vec::new();
        while output.len() < limit && !abandoned() {
            let logits = sequence.feed(output.last().map_or(input, std::slice::from_ref), abandoned)?;
            let token = sampler.next(logits).ok_or("its logits are not numbers")?;
            let tokens = output.len() + 1;
            if self.vocabulary.ends_reply(token) {
                return Ok(Written { text: self.vocabulary.decode(&output)?, tokens, finish: Finish::Done });
            }
            output.push(token);
            if let Some(text) = self.text_before_stop(&output, &options.stop)? {
                return Ok(Written { text, tokens, finish: Finish::Done });
            }
            if tokens % TOKENS_IN_A_PIECE == 0 {
                say(&self.vocabulary.decode(&output)?);
            }
        }
        Ok(Written { text: self.vocabulary.decode(&output)?, tokens: output.len(), finish: Finish::Truncated })
    }

    /// Decodes from the start, as a stop text can begin and end inside tokens.
    fn text_before_stop(&self, output: &[u32], stops: &[String]) -> Result<Option<String>, BackendError> {
        if stops.is_empty() {
            return Ok(None);
        }
        let text = self.vocabulary.decode(output)?;
        Ok(stops.iter().filter_map(|stop| text.find(stop)).min().map(|at| text[..at].to_owned()))
    }
}

pub(crate) fn failed(cause: impl Display) -> ModelError {
    let fix = "Check that its files are whole and all come from one model";
    ModelError::new(ErrorKind::Rejected, format!("the local model failed: {cause}. {fix}"))
}
