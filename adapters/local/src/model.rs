//! A loaded model behind the `Model` trait: one call at a time, off the async threads.

use crate::LoadError;
use crate::candle::Transformer;
use crate::files::ModelFiles;
use crate::generate::{Generator, failed};
use crate::options::Options;
use crate::template::Conversation;
use async_trait::async_trait;
use std::sync::Arc;
use tokio::sync::{Mutex, watch};
use troupe_models::{ErrorKind, Model, ModelError, Request, Settings};
use troupe_session::{Message, Part, Reply, ToolSpec};

pub(crate) struct LocalModel {
    generator: Arc<Generator>,
    /// One call already uses every core.
    turn: Arc<Mutex<()>>,
}

impl LocalModel {
    /// Reads the whole model into memory. Blocks.
    pub fn load(files: &ModelFiles) -> Result<Self, LoadError> {
        Generator::load(files.folder(), || Transformer::load(files)).map(Self::new)
    }

    pub fn new(generator: Generator) -> Self {
        Self { generator: Arc::new(generator), turn: Arc::default() }
    }

    fn options(&self, tools: &[ToolSpec], settings: &Settings) -> Result<Options, LoadError> {
        self.generator.template.check_tools(tools)?;
        self.generator.defaults.with(settings)
    }
}

#[async_trait]
impl Model for LocalModel {
    async fn complete(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        let Request { system, tools, history, settings, heard, .. } = request;
        refuse_attachments(history.messages())?;
        let options = self.options(tools, settings).map_err(|e| ModelError::new(ErrorKind::Rejected, e.to_string()))?;
        let chat = Conversation { system: system.into(), tools: tools.into(), messages: history.messages().into() };
        let generator = self.generator.clone();
        let turn = self.turn.clone().lock_owned().await;

        // Dropping this future drops `so_far`, which is how the thread learns to stop.
        let (caller, mut so_far) = watch::channel(String::new());
        let work = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            generator.reply(&chat, &options, &caller)
        });
        while so_far.changed().await.is_ok() {
            heard(&so_far.borrow_and_update());
        }
        work.await.map_err(failed)?
    }

    fn accepts(&self, _: &str, tools: &[ToolSpec], settings: &Settings) -> Result<Vec<&'static str>, String> {
        self.options(tools, settings).map(|_| Vec::new()).map_err(|error| error.to_string())
    }

    fn capacity(&self) -> Option<usize> {
        Some(1)
    }
}

pub(crate) fn refuse_attachments(messages: &[Message]) -> Result<(), ModelError> {
    for message in messages {
        let (Message::User(parts) | Message::Assistant(parts)) = message else { continue };
        if let Some(Part::Attachment(file)) = parts.iter().find(|part| matches!(part, Part::Attachment(_))) {
            let fix = "Remove the attachment, or give this step to a model that takes images and files";
            let why = format!("a local model reads only text, and `{}` is attached. {fix}", file.name);
            return Err(ModelError::new(ErrorKind::Rejected, why));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests;
