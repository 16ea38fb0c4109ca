//! A model that reads its replies from the scenario, for testing scenarios at no cost.

use crate::{ErrorKind, Model, ModelError, Request};
use async_trait::async_trait;
use troupe_scenarios::{Line, Scope, Script};
use troupe_session::{Finish, Message, Part, Reply, ToolCall, Usage, text_of};

/// Its reply depends only on the conversation, so it is the same after a restart. With no script, it echoes.
pub struct Scripted<'a> {
    pub script: Option<&'a Script>,
    pub scope: &'a Scope,
}

#[async_trait]
impl Model for Scripted<'_> {
    async fn complete(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        let rejected = |message: String| ModelError::new(ErrorKind::Rejected, message);
        let text = |message: &Message| match message {
            Message::User(parts) | Message::Assistant(parts) => text_of(parts),
            Message::Tool(result) => result.output.clone(),
        };
        let messages = request.history.messages();
        let earlier = messages.iter().filter(|message| matches!(message, Message::Assistant(_))).count();
        let last = messages.last().map(text).unwrap_or_default();
        let Line { say, calls, error } = match self.script {
            Some(script) => {
                script.line(earlier, &self.scope.with("message", last)).map_err(|problem| rejected(problem.message))?
            }
            None => Line { say: Some(last), calls: Vec::new(), error: None },
        };
        if let Some(error) = error {
            return Err(rejected(error));
        }
        let calls: Vec<ToolCall> = (0..)
            .zip(calls)
            .map(|(index, (name, arguments))| ToolCall {
                id: format!("call_{earlier}_{index}").into(),
                name: name.into(),
                arguments: arguments.to_string().into(),
            })
            .collect();
        // About four bytes to a token, so that limits and prices can be tried out.
        let tokens = |bytes: usize| bytes.div_ceil(4) as u64;
        let input = tokens(request.system.len() + messages.iter().map(|message| text(message).len()).sum::<usize>());
        let output = tokens(say.iter().chain(calls.iter().map(|call| &call.arguments)).map(|text| text.len()).sum());
        let parts = say.map(Part::Text).into_iter().chain(calls.into_iter().map(Part::ToolCall)).collect();
        Ok(Reply { parts, finish: Finish::Done, usage: Some(Usage { input, output, ..Usage::default() }) })
    }
}
