//! A journal's events as ACP's updates. A live turn and a loaded session go through the same fold.

use agent_client_protocol::v1::schema::{
    ContentChunk, SessionUpdate, ToolCall, ToolCallId, ToolCallStatus as Status, ToolCallUpdate,
    ToolCallUpdateFields as Fields, ToolKind,
};
use serde_json::Value;
use troupe_session::{Answer, Event, Part, Place, Reply, text_of};

/// ACP takes no text back.
const BROKE_OFF: &str = "\n\n*(This reply broke off.)*\n\n";

#[derive(Default)]
pub struct Updates {
    /// The tool calls that have no result yet, each with its arguments.
    open: Vec<(Place, Option<Value>)>,
    owes_prompt: bool,
    /// What the editor has of the reply under way.
    said: String,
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

    /// What the editor lacks of a reply's text. A text that does not go on from the last is another attempt's.
    pub fn hear(&mut self, place: &Place, so_far: &str) -> Option<SessionUpdate> {
        if !speaks(place) || so_far.is_empty() {
            return None;
        }
        let new = so_far.strip_prefix(&self.said).map_or_else(|| [BROKE_OFF, so_far].concat(), str::to_owned);
        so_far.clone_into(&mut self.said);
        (!new.is_empty()).then(|| SessionUpdate::AgentMessageChunk(chunk(&new)))
    }

    /// The call at `place`, with all that a person needs to judge it.
    pub fn asking(&self, place: &Place, tool: &str, subject: &str, why: &str) -> ToolCallUpdate {
        let arguments = self.open.iter().find(|(open, _)| open == place).and_then(|(_, arguments)| arguments.clone());
        let fields = Fields::new().title(title(tool, subject)).kind(kind(tool)).raw_input(arguments);
        ToolCallUpdate::new(id(place), fields.content(vec![format!("This needs approval: {why}.").into()]))
    }

    fn reply(&mut self, place: &Place, reply: &Reply) -> Vec<SessionUpdate> {
        let (mut rest, mut place, speaks) = (self.hear(place, &text_of(&reply.parts)), place.clone(), speaks(place));
        self.said.clear();
        let shown = |part: Part| match part {
            Part::Text(_) => rest.take(),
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

/// A delegate's words come as the result of its parent's call.
fn speaks(place: &Place) -> bool {
    place.turn.session == 0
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
