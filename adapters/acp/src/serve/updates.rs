//! A journal's events as ACP's updates. A live turn and a loaded session go through the same fold.

use agent_client_protocol::v1::schema::{
    ContentChunk, SessionUpdate, ToolCall, ToolCallId, ToolCallStatus as Status, ToolCallUpdate,
    ToolCallUpdateFields as Fields, ToolKind,
};
use serde_json::Value;
use troupe_session::{Answer, Event, Part, Place, Reply, text_of};

#[derive(Default)]
pub struct Updates {
    /// The tool calls that have no result yet, each with its arguments.
    open: Vec<(Place, Option<Value>)>,
    owes_prompt: bool,
}

impl Updates {
    pub fn after(&mut self, event: &Event) -> Vec<SessionUpdate> {
        match event {
            Event::Requested(request) => vec![SessionUpdate::UserMessageChunk(chunk(&request.text))],
            Event::Prompted => {
                self.owes_prompt = true;
                Vec::new()
            }
            Event::TurnStarted(turn) if std::mem::take(&mut self.owes_prompt) => {
                vec![SessionUpdate::UserMessageChunk(chunk(&text_of(&turn.prompt)))]
            }
            Event::Decided(decision) => {
                let fields = Fields::new().title(title(&decision.tool, &decision.subject));
                vec![update(&decision.place, fields.status(decision.permits().then_some(Status::InProgress)))]
            }
            Event::Called(call) => match &call.answer {
                Answer::Model { reply, .. } => self.reply(&call.place, reply),
                Answer::Tool { result, .. } => {
                    self.open.retain(|(place, _)| *place != call.place);
                    let status = if result.failed { Status::Failed } else { Status::Completed };
                    vec![update(&call.place, Fields::new().status(status).content(vec![(&*result.output).into()]))]
                }
                _ => Vec::new(),
            },
            Event::TurnEnded { turn, .. } => {
                let given_up = self.open.extract_if(.., |(place, _)| place.turn == *turn);
                given_up.map(|(place, _)| update(&place, Fields::new().status(Status::Failed))).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The call at `place`, with all that a person needs to judge it.
    pub fn asking(&self, place: &Place, tool: &str, subject: &str, why: &str) -> ToolCallUpdate {
        let arguments = self.open.iter().find(|(open, _)| open == place).and_then(|(_, arguments)| arguments.clone());
        let fields = Fields::new().title(title(tool, subject)).kind(kind(tool)).raw_input(arguments);
        ToolCallUpdate::new(id(place), fields.content(vec![format!("This needs approval: {why}.").into()]))
    }

    fn reply(&mut self, place: &Place, reply: &Reply) -> Vec<SessionUpdate> {
        // A delegate's words come as the result of its parent's call.
        let (mut place, speaks) = (place.clone(), place.turn.session == 0);
        let shown = |part: Part| match part {
            Part::Text(text) if speaks && !text.is_empty() => Some(SessionUpdate::AgentMessageChunk(chunk(&text))),
            Part::Reasoning { text, .. } if speaks && !text.is_empty() => {
                Some(SessionUpdate::AgentThoughtChunk(chunk(&text)))
            }
            Part::ToolCall(call) => {
                place.call += 1;
                let arguments = serde_json::from_str::<Value>(&call.arguments).ok();
                self.open.push((place.clone(), arguments.clone()));
                let call = ToolCall::new(id(&place), &*call.name).kind(kind(&call.name)).raw_input(arguments);
                Some(SessionUpdate::ToolCall(call))
            }
            _ => None,
        };
        reply.kept_parts().into_iter().filter_map(shown).collect()
    }
}

/// By its place, since models repeat their own ids.
fn id(Place { turn, call }: &Place) -> ToolCallId {
    ToolCallId::new(format!("{}-{:x}-{call}", turn.round, turn.session))
}

fn update(place: &Place, fields: Fields) -> SessionUpdate {
    SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(id(place), fields))
}

fn chunk(text: &str) -> ContentChunk {
    ContentChunk::new(text.into())
}

fn title(tool: &str, subject: &str) -> String {
    if subject.is_empty() { tool.to_owned() } else { format!("{tool}: {subject}") }
}

fn kind(tool: &str) -> ToolKind {
    match tool {
        "read_file" | "list_files" => ToolKind::Read,
        "search" => ToolKind::Search,
        "write_file" | "edit_file" | "apply_patch" => ToolKind::Edit,
        "run_command" | "ssh" => ToolKind::Execute,
        _ => ToolKind::Other,
    }
}
