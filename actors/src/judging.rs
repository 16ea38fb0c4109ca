//! Asks a judge's model for a score. A judgement that fails is no score, and is tried again at the next resume.

use crate::{agent::digest, context::Context, ledger::Interrupt, model_call::ModelCall};
use troupe_models::{History, Request, Settings};
use troupe_scenarios::{Grade, Grader, Judge};
use troupe_session::{Answer, Event, Message, Part, Place, Size, text_of, tool_calls};
use troupe_tools::bound;

/// Of each call's arguments, and of its result.
const SHOWN_BYTES: usize = 2000;

/// `position` is the grader's.
pub async fn judge(context: &Context, position: usize, grader: &Grader, judge: &Judge) -> Result<Grade, Interrupt> {
    let no_score = |reason: String| Ok(Grade::none(reason));
    let (Some(member), None) = (&context.judges.judges[position], judge.lack(&context.brief.trial.variant.agents))
    else {
        return no_score(
            judge.lack(&context.brief.trial.variant.agents).unwrap_or("the judge's model is not available").to_owned(),
        );
    };
    let (scope, output, failures) = context.ledger.read(|state| {
        (
            context.brief.grading_scope(state),
            state.conclusion.clone().map(|(_, output)| output).unwrap_or_default(),
            state.failures_of(&grader.name),
        )
    });
    let calls = if judge.sees_tools() {
        tool_calls_of(&context.ledger.log.events().unwrap_or_default())
    } else {
        String::new()
    };
    let prompt = match grader
        .judged_part(&output, &scope)
        .and_then(|part| Ok(judge.prompt(&scope, &context.brief.input, part, &bound(&calls))?))
    {
        Ok(prompt) => prompt,
        Err(grade) => return Ok(grade),
    };

    let (agent, mut history) = (&judge.agent, History::from_iter([Message::User(vec![Part::Text(prompt)])]));
    let settings = Settings {
        seed: agent.settings.seed.map(|seed| context.brief.trial.seed(seed, &grader.name, 0)),
        ..agent.settings.clone()
    };
    let mut said = Default::default();
    for attempt in 0..2 {
        let place = Place::outside_turns(format!("{}:{}", grader.name, grader.digest).into(), failures, attempt);
        let (size, asked) = (history.messages().iter().fold(Size::default(), Size::and), digest(&history.messages()));
        let request = Request {
            model: &agent.model,
            system: "",
            tools: &[],
            history: &mut history,
            settings: &settings,
            output: None,
            heard: &|_| {},
        };
        let ask = async {
            let billed = ModelCall { context, agent, member, place: &place, limits: None }.make(request, size).await?;
            let (reply, cost) =
                billed.ok_or_else(|| Interrupt::Failed("the work does not fit the judge's context window".into()))?;
            Ok(Answer::Model { model: member.model.clone(), reply, cost })
        };
        let answered = match context.ledger.call(&place, asked, ask).await {
            Err(Interrupt::Failed(error)) => return no_score(error),
            Err(Interrupt::Stalled(patience)) => return no_score(format!("the judge stalled for {patience:?}")),
            answered => answered?,
        };
        said = answered.answer.billed().map(|(reply, _)| text_of(&reply.parts)).unwrap_or_default();
        if let Some(grade) = Judge::read(&said) {
            return Ok(grade);
        }
        answered
            .answer
            .message()
            .into_iter()
            .chain([Message::User(vec![Part::Text(Judge::AGAIN.trim_end().into())])])
            .for_each(|message| history.push(message));
    }
    no_score(format!("the judge gave no score from 0 to 1: {}", &said[..said.floor_char_boundary(SHOWN_BYTES)]))
}

/// With no agent's or model's name, which would give the variant away.
fn tool_calls_of(events: &[Event]) -> String {
    let short = |text: &str| text[..text.floor_char_boundary(SHOWN_BYTES)].to_owned();
    let lines = events
        .iter()
        .filter_map(|event| if let Event::Called(call) = event { Some(&call.answer) } else { None })
        .flat_map(|answer| match answer {
            Answer::Model { reply, .. } => {
                tool_calls(&reply.parts).map(|call| format!("call {}: {}", call.name, short(&call.arguments))).collect()
            }
            Answer::Tool { tool, result } => vec![format!("result of {tool}: {}", short(&result.output))],
            _ => Vec::new(),
        });
    lines.collect::<Vec<_>>().join("\n")
}
