//! What an agent's next call is: a notice, a shortening of its conversation, or the model's reply.

use crate::{ledger::Interrupt, model_call::ModelCall};
use troupe_models::{History, Request};
use troupe_scenarios::Overflow;
use troupe_session::{Answer, Limit, Message, Part, Size, compaction};

const RESTORED: &str = include_str!("../prompts/restored.md");
/// The share of the context window at which a conversation is shortened.
const NEARLY_FULL: f64 = 0.85;

/// `is_shortest` if the conversation has just been summarised.
pub async fn next(
    call: ModelCall<'_>,
    mut request: Request<'_>,
    size: Size,
    is_shortest: bool,
) -> Result<Answer, Interrupt> {
    let (agent, model) = (call.agent, || call.member.model.clone());
    if call.context.owes_notice(agent) {
        return Ok(Answer::Notice(RESTORED.trim_end().into()));
    }
    let may_shorten = agent.overflow == Overflow::Compact && !is_shortest && request.history.messages().len() > 1;
    // A reply needs room too, though never most of the window.
    let room =
        agent.facts.context_window.map(|window| window - agent.settings.output_limit().unwrap_or(0).min(window / 2));
    let fits =
        room.is_none_or(|room| size.likely() as f64 <= room as f64 * if may_shorten { NEARLY_FULL } else { 1.0 });
    if fits && let Some((reply, cost)) = call.make(request.again(), size).await? {
        return Ok(Answer::Model { model: model(), reply, cost });
    }
    if !may_shorten {
        return Err(Interrupt::Spent(Limit::Context));
    }
    if compaction::is_worth_trimming(request.history.messages()) {
        return Ok(Answer::Trimmed);
    }
    // Where the window is not known, the server has shown only that it is smaller than this.
    let mut tokens = room.unwrap_or(u64::MAX).min(size.likely()) * 2 / 3;
    for _ in 0..3 {
        let prompt = Message::User(vec![Part::Text(compaction::summary_prompt(request.history.messages(), tokens))]);
        let size = Size::default().and(&prompt);
        let history = &mut History::from_iter([prompt]);
        let summarise = Request { system: "", tools: &[], output: None, history, heard: &|_| {}, ..request };
        if let Some((reply, cost)) = Box::pin(call.make(summarise, size)).await? {
            return Ok(Answer::Summary { model: model(), reply, cost });
        }
        tokens /= 2;
    }
    Err(Interrupt::Spent(Limit::Context))
}
