//! The agent actor: it takes one prompt of a conversation to its reply, and hands the conversation back.

use crate::{
    attachments, cast::Kit, context::Context, gate::Passage, ledger::Interrupt, model_call::ModelCall, session, window,
};
use agent_client_protocol_schema::v1::{ContentBlock, PromptRequest, PromptResponse, ResourceLink, StopReason};
use ractor::{Actor, ActorProcessingErr, ActorRef};
use std::sync::Arc;
use troupe_journal::codec;
use troupe_models::{History, Request, Settings};
use troupe_scenarios::Digest;
use troupe_session::{Answer, Finish, Message, Part, Place, Size, Turn, tool_calls};

pub struct Agent;

pub struct Prompt {
    pub request: PromptRequest,
    pub turn: Arc<Turn>,
    /// The instructions and the spark stack, composed for this turn's phase.
    pub system: String,
}

pub struct Conversation {
    context: Arc<Context>,
    /// The agent's position in its variant.
    position: usize,
    history: History,
    /// Of every message so far.
    digest: Digest,
    size: Size,
    /// Whether it has been summarised since the model last replied.
    is_shortest: bool,
}

impl Actor for Agent {
    type Msg = (Prompt, Box<Conversation>);
    type State = ();
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Self::Msg>, (): ()) -> Result<(), ActorProcessingErr> {
        Ok(())
    }

    async fn handle(
        &self,
        _: ActorRef<Self::Msg>,
        (prompt, mut conversation): Self::Msg,
        (): &mut (),
    ) -> Result<(), ActorProcessingErr> {
        let Prompt { request, turn, system } = prompt;
        let (context, position) = (conversation.context.clone(), conversation.position);
        let span = context.turn_span(&turn);
        let stop = match &context.brief.trial.variant.agents[position].cli {
            Some(cli) => {
                Box::pin(crate::cli::turn(&context, position, cli, &turn, &system)).await?.map(|finish| match finish {
                    Finish::Done => StopReason::EndTurn,
                    Finish::Truncated => StopReason::MaxTokens,
                    Finish::Refused => StopReason::Refusal,
                })
            }
            // Boxed, or ractor would hold room for it several times over.
            None => Box::pin(conversation.turn(request.prompt, &turn, &system)).await,
        };
        if turn.phase == troupe_sparks::Phase::Learn && matches!(stop, Ok(StopReason::EndTurn)) {
            context.learn(position, &turn);
        }
        drop(span);
        let response = stop.map(PromptResponse::new);
        if let Err(Interrupt::Stalled(patience)) = response {
            return Err(format!("a call stalled for {patience:?}").into());
        }
        conversation.history.rest();
        if let Some(session) = context.session.get() {
            let _ = session.cast(session::Message::Replied(turn, response, conversation));
        }
        Ok(())
    }
}

impl Conversation {
    pub fn new(context: Arc<Context>, position: usize, past: Vec<Message>) -> Result<Self, Interrupt> {
        let (history, digest, size) = Default::default();
        let mut conversation = Self { context, position, history, digest, size, is_shortest: false };
        past.into_iter().try_for_each(|message| conversation.receive(message)).map(|()| conversation)
    }

    fn receive(&mut self, mut message: Message) -> Result<(), Interrupt> {
        if let Message::User(parts) = &mut message {
            attachments::fill(parts, &self.context.run.store).map_err(attachments::unreadable)?;
        }
        self.push(message);
        Ok(())
    }

    async fn turn(&mut self, prompt: Vec<ContentBlock>, turn: &Turn, system: &str) -> Result<StopReason, Interrupt> {
        let context = self.context.clone();
        let (trial, member) = (&context.brief.trial, &context.team.members[self.position]);
        let agent = &trial.variant.agents[self.position];
        let seed = agent.settings.seed.map(|seed| trial.seed(seed ^ turn.key.session, &turn.key.step, turn.key.copy));
        let settings = Settings { seed, ..agent.settings.clone() };
        let kit = self.kit(turn).await?;
        let setup = digest(&(&member.model, system, kit.names(), &settings));

        let preamble =
            system.len() + kit.specs.iter().map(|spec| spec.description.len() + spec.parameters.len()).sum::<usize>();

        self.receive(received(prompt, turn))?;
        let mut place = Place { turn: turn.key.clone(), call: 0 };
        loop {
            let request = Request {
                model: &agent.model,
                system,
                tools: &kit.specs,
                history: &mut self.history,
                settings: &settings,
                output: context.brief.schema_of(turn),
                heard: &|so_far| context.run.host.on_speech.iter().for_each(|hook| hook(&place, so_far)),
            };
            let call =
                ModelCall { context: &context, agent, member, place: &place, limits: Some(&trial.variant.limits) };
            let ask = window::next(call, request, self.size.with_preamble(preamble), self.is_shortest);
            let answered = context.ledger.call(&place, setup.and(self.digest.0), ask).await?;
            self.take(&answered.answer, &mut place);
            let Answer::Model { reply, .. } = &answered.answer else { continue };
            let is_last = tool_calls(&reply.parts).next().is_none();
            match reply.finish {
                Finish::Truncated => return Ok(StopReason::MaxTokens),
                Finish::Refused => return Ok(StopReason::Refusal),
                // An agent that had finished goes on if its work was lost with its workspace.
                Finish::Done if is_last && !context.ledger.has(&place) && !context.owes_notice(agent) => {
                    return Ok(StopReason::EndTurn);
                }
                Finish::Done => {}
            }
            for call in tool_calls(&reply.parts) {
                let passage =
                    Passage { context: &context, agent: self.position, turn, tools: &kit.tools, place: &place, call };
                passage.replay_delegate().await?;
                let answered = context.ledger.call(&place, self.digest, passage.pass()).await?;
                self.take(&answered.answer, &mut place);
            }
        }
    }

    /// The agent's own tools, and those of its MCP servers and its toolbox. A delegate has only those that its turn names.
    async fn kit(&self, turn: &Turn) -> Result<Arc<Kit>, Interrupt> {
        let mut kit = self.context.team.members[self.position].kit.clone();
        for server in 0..self.context.brief.trial.variant.agents[self.position].mcp.len() {
            let prefix = format!("{}__", self.context.server((self.position, server)).name);
            if turn.delegation.is_some() && !turn.tools.iter().any(|tool| tool.starts_with(&prefix)) {
                continue;
            }
            let offered = Box::pin(self.context.mcp_tools((self.position, server))).await?;
            kit = Arc::new(Kit::new([&kit.tools[..], &offered].concat()));
        }
        if !self.context.brief.trial.variant.agents[self.position].toolbox.is_empty() {
            let offered = Box::pin(self.context.toolbox_tools(self.position)).await?;
            kit = Arc::new(Kit::new([&kit.tools[..], &offered].concat()));
        }
        let stack = self.context.permissions(turn);
        let is_kept = |name: &troupe_session::Text| {
            stack.bars_tool(name).is_none() && (turn.delegation.is_none() || turn.tools.contains(name))
        };
        if !kit.specs.iter().all(|spec| is_kept(&spec.name)) {
            kit = Arc::new(Kit::new(kit.tools.iter().filter(|tool| is_kept(&tool.spec().name)).cloned().collect()));
        }
        Ok(kit)
    }

    fn take(&mut self, answer: &Answer, place: &mut Place) {
        place.call += 1;
        self.is_shortest = matches!(answer, Answer::Summary { .. });
        match answer.message() {
            Some(message) => self.push(message),
            None => {
                let mut messages = std::mem::take(&mut self.history).messages().to_vec();
                answer.apply(&mut messages);
                (self.digest, self.size) = Default::default();
                messages.into_iter().for_each(|message| self.push(message));
            }
        }
        if let Answer::Model { reply: troupe_session::Reply { usage: Some(usage), .. }, .. } = answer {
            self.size = Size::counted(*usage);
        }
    }

    fn push(&mut self, message: Message) {
        self.digest = self.digest.and(digest(&message).0);
        self.size = self.size.and(&message);
        self.history.push(message);
    }
}

pub fn digest(value: &impl serde::Serialize) -> Digest {
    let mut bytes = Vec::with_capacity(4096);
    let _ = codec::encode(value, &mut bytes);
    Digest::of(&bytes)
}

pub fn block(part: &Part) -> Option<ContentBlock> {
    match part {
        Part::Text(text) => Some(text.as_ref().into()),
        Part::Stored { name, media_type, content } => {
            let link = ResourceLink::new(&**name, format!("troupe:{}", blake3::Hash::from(*content)));
            Some(ContentBlock::ResourceLink(link.mime_type(media_type.to_string())))
        }
        _ => None,
    }
}

/// It lasts as long as its session, so it shares its text with the turn, and keeps none of the blocks' room.
fn received(prompt: Vec<ContentBlock>, turn: &Turn) -> Message {
    let shared = |part: Part| turn.prompt.iter().find(|own| **own == part).cloned().unwrap_or(part);
    let mut parts = Vec::with_capacity(prompt.len());
    parts.extend(prompt.into_iter().filter_map(part).map(shared));
    Message::User(parts)
}

fn part(block: ContentBlock) -> Option<Part> {
    match block {
        ContentBlock::Text(content) => Some(Part::Text(content.text.as_str().into())),
        ContentBlock::ResourceLink(link) => Some(Part::Stored {
            name: link.name.as_str().into(),
            media_type: link.mime_type.as_deref()?.into(),
            content: blake3::Hash::from_hex(link.uri.strip_prefix("troupe:")?).ok()?.into(),
        }),
        _ => None,
    }
}
