//! The turn of an agent that is a CLI. It runs its own loop; troupe answers what it asks, and records what it does.

mod billing;
pub mod install;
mod minutes;
mod past;
mod process;

pub use process::Running;

use crate::{agent::digest, attachments, cast::Member, context::Context, gate::Passage, ledger::Interrupt};
use minutes::Minutes;
use past::Past;
use process::Process;
use std::time::Duration;
use troupe_acp::{Ask, Ending, Failure, Happening};
use troupe_scenarios::{Agent, Cli};
use troupe_session::{Answer, Event, Finish, Part, Place, Text, ToolCall, Turn, text_of};

const INTERRUPTED: &str = include_str!("../../prompts/interrupted.md");
const RESTORED: &str = include_str!("../../prompts/restored.md");
const DENIED: &str = include_str!("../../prompts/denied.md");
const EARLIER: &str = include_str!("../../prompts/earlier.md");
/// How long a CLI that is out of time has to say what it used.
const GRACE: Duration = Duration::from_secs(5);
/// How many times one turn is continued after a denial has ended it.
const MAX_CONTINUATIONS: u32 = 20;

/// Why a turn has no reply.
pub enum Setback {
    Cli(Failure),
    Troupe(Interrupt),
}

impl From<Interrupt> for Setback {
    fn from(interrupt: Interrupt) -> Self {
        Self::Troupe(interrupt)
    }
}

struct Exchange<'a> {
    context: &'a Context,
    position: usize,
    agent: &'a Agent,
    member: &'a Member,
    cli: &'a Cli,
    turn: &'a Turn,
    system: &'a str,
    minutes: Minutes<'a>,
    past: Past,
    /// The cost of the whole session, if it has reported one since its last reply.
    total: Option<f64>,
    /// The refusal of its last request, until it says or does something more.
    refusal: Option<String>,
}

/// The outer error is a crash or a hang, after which the agent is restarted and the turn goes on.
pub async fn turn(
    context: &Context,
    position: usize,
    cli: &Cli,
    turn: &Turn,
    system: &str,
) -> Result<Result<Finish, Interrupt>, String> {
    let (agent, member) = (&context.brief.trial.variant.agents[position], &context.team.members[position]);
    let opened = Minutes::open(context, turn, digest(&(&member.model, &agent.mode, system, &turn.prompt)));
    let stack = context.permissions(turn);
    let minutes = match opened {
        Ok((_, Some(finish))) if context.ledger.recording.is_some() || !context.owes_notice(agent) => {
            // A crash may have come between its reply and the undoing of its writes.
            return Ok(context.fenced(&stack, async {}).await.map(|_| finish));
        }
        Ok((minutes, _)) => minutes,
        Err(interrupt) => return Ok(Err(interrupt)),
    };
    let mut exchange = Exchange {
        context,
        position,
        agent,
        member,
        cli,
        turn,
        system,
        minutes,
        past: Past::default(),
        total: None,
        refusal: None,
    };
    let (mut running, mut unopened) = (context.servers.clis.lock().await.remove(&turn.conversation), None);
    // One whose writes may be undone must be gone by then. A conversation that is one step's own is loaded again if need
    // be, so that a long list leaves no crowd behind.
    let stays = !cli.is_amp() && !stack.limits_files() && !turn.conversation.contains('@');
    let held = context.fenced(&stack, async {
        let ended = exchange.hold(&mut running, &mut unopened).await;
        if let Some(running) = running.take_if(|_| ended.is_ok() && stays) {
            context.servers.clis.lock().await.insert(turn.conversation.clone(), running);
        }
        match running.take().map(|running| running.process).or(unopened.take()) {
            Some(process) => (ended, process.stop().await),
            None => (ended, String::new()),
        }
    });
    let ((ended, log), undone) = match held.await {
        Ok(held) => held,
        Err(interrupt) => return Ok(Err(interrupt)),
    };
    if let Some(undone) = undone {
        let call = ToolCall { id: Text::default(), name: "cli".into(), arguments: Text::default() };
        let passage =
            Passage { context, agent: position, turn, tools: &[], place: &exchange.minutes.next_reply, call: &call };
        // A journal that cannot be written halts the run by itself.
        let _ = passage.report_undone(&undone).await;
    }
    let failure = match ended {
        Ok(finish) => return Ok(Ok(finish)),
        Err(Setback::Troupe(interrupt)) => return Ok(Err(interrupt)),
        Err(Setback::Cli(failure)) => failure,
    };
    let redact = |text: String| context.team.guard.redactor.redact(text.trim_end()).into_owned();
    Ok(Err(Interrupt::Failed(match failure {
        Failure::Broke(why) => return Err(redact(format!("{}: {why}\n{log}", cli.name))),
        Failure::Unable(why) => format!("{}: {why}", cli.name),
        Failure::Login(why) => {
            let help =
                cli.known.map_or("name its key's variable in the agent's `env`".into(), |known| known.login_help());
            member.endpoint.barred.get_or_init(|| redact(format!("{} cannot log in: {why}; {help}", cli.name))).clone()
        }
    })))
}

impl Exchange<'_> {
    /// Prompts the CLI until it has replied. Its process is left with the caller, however that goes.
    async fn hold(&mut self, running: &mut Option<Running>, unopened: &mut Option<Process>) -> Result<Finish, Setback> {
        let Self { context, turn, .. } = *self;
        let events = context.ledger.log.events().map_err(|error| Interrupt::Failed(error.to_string()))?;
        self.past = Past::of(&events, turn);
        let mut continuation: Option<Text> = None;
        for _ in 0..=MAX_CONTINUATIONS {
            context.may_go_on()?;
            self.member.endpoint.barred.get().map_or(Ok(()), |why| Err(Interrupt::Failed(why.clone())))?;
            context.ledger.check_limits(&context.brief.trial.variant.limits)?;
            let running = match running {
                Some(running) => running,
                None => match process::start(
                    context,
                    self.position,
                    self.cli,
                    &turn.conversation,
                    self.past.session.as_deref(),
                )
                .await?
                {
                    Ok(started) => running.insert(started),
                    Err((failure, process)) => {
                        *unopened = Some(process);
                        return Err(Setback::Cli(failure));
                    }
                },
            };
            let parts = match continuation {
                Some(text) => vec![Part::Text(text)],
                None => self.first_prompt(running.remembers)?,
            };
            let reservation = self.reserve().await?;
            // The whole turn is one effect, since a CLI does not ask before all that it does.
            context
                .declare(&self.minutes.next_reply, "cli", &self.cli.argv, "the scenario itself casts this program")
                .await?;
            let span = context.chat_span(
                self.agent,
                &self.minutes.next_reply,
                "",
                &[troupe_session::Message::User(parts.clone())],
            );
            let sent = context.work(self.agent.provider.idle_timeout, running.speaker.prompt(&parts)).await;
            sent.map_err(silence)?.map_err(Setback::Cli)?;
            running.remembers = true;
            let (ending, cut) = self.listen(running).await?;
            let usage = self.usage(&ending, &mut running.reported);
            let refusal = self.refusal.take().filter(|_| cut.is_none());
            if cut.is_none() && refusal.is_none() {
                self.check_reply(&ending, usage.map_or(0, |usage| usage.total()))?;
            }
            let (mut events, cost) = self.bill(&ending, usage);
            let reply = events
                .iter()
                .find_map(|event| if let Event::Called(call) = event { Some(call.answer.billed()?.0) } else { None });
            span.into_iter().for_each(|span| span.replied(self.agent, reply.ok_or("broken")));
            continuation = refusal.map(|refusal| format!("{} {refusal}", DENIED.trim_end()).into());
            let notice = continuation.clone().or(cut.as_ref().map(|_| "The time is up.".into()));
            events.extend(notice.map(|notice| self.minutes.said(Answer::Notice(notice))));
            context.ledger.record_with(events, |_| Vec::new())?;
            match (reservation, cost) {
                (Some(reservation), Some(cost)) => reservation.settle(cost, usage),
                (Some(_), None) if cut.is_none() => drop(context.stop_run(&format!(
                    "`max_cost` cannot hold, because the cost of `{}` is unknown; give it a `price`",
                    self.agent.name
                ))),
                _ => {}
            }
            match (cut, &continuation) {
                (Some(interrupt), _) => return Err(interrupt.into()),
                (None, None) => return Ok(ending.finish),
                (None, Some(_)) => {}
            }
        }
        Err(Interrupt::Spent(troupe_session::Limit::MaxTurns).into())
    }

    /// Copilot ends a turn that its provider refused as if it had gone well, with the error for its text.
    fn check_reply(&self, ending: &Ending, tokens: u64) -> Result<(), Setback> {
        if ending.was_cancelled {
            return Err(Setback::Cli(Failure::Broke("it cancelled its own turn".into())));
        }
        let always_counts = self.cli.known.is_some_and(|known| known.counts_all_turns);
        if always_counts && tokens == 0 {
            Err(Setback::Cli(Failure::from_words(self.minutes.text.clone())))
        } else {
            Ok(())
        }
    }

    fn first_prompt(&mut self, remembers: bool) -> Result<Vec<Part>, Interrupt> {
        let Self { context, turn, .. } = *self;
        let mut parts = turn.prompt.clone();
        attachments::fill(&mut parts, &context.run.store).map_err(attachments::unreadable)?;
        let was_begun = Some(INTERRUPTED).filter(|_| !self.past.decided.is_empty());
        let notice = Some(RESTORED).filter(|_| context.owes_notice(self.agent)).or(was_begun).map(str::trim_end);
        notice.map_or(Ok(()), |notice| context.ledger.record(self.minutes.said(Answer::Notice(notice.into()))))?;
        let earlier = Some(&self.past.transcript).filter(|transcript| !remembers && !transcript.is_empty());
        let earlier = earlier.map(|transcript| format!("{EARLIER}\n{transcript}\n[user]")).unwrap_or_default();
        let own = text_of(&parts);
        let pieces =
            [self.system, &earlier, &own, notice.unwrap_or_default()].into_iter().filter(|piece| !piece.is_empty());
        let text = Vec::from_iter(pieces).join("\n\n");
        // A CLI would take this for one of its own commands.
        let text = if text.trim_start().starts_with('/') { format!("[user]\n{text}") } else { text };
        parts.retain(|part| !matches!(part, Part::Text(_)));
        Ok([vec![Part::Text(text.into())], parts].concat())
    }

    /// Follows the CLI to the end of its reply. The interrupt is for one that ran out of the trial's time.
    async fn listen(&mut self, running: &mut Running) -> Result<(Ending, Option<Interrupt>), Setback> {
        let cut = loop {
            match self.context.work(self.agent.provider.idle_timeout, running.speaker.next()).await {
                Ok(happening) => {
                    if let Some(ending) = self.take(happening.map_err(Setback::Cli)?).await? {
                        return Ok((ending, None));
                    }
                }
                Err(cut @ Interrupt::Spent(_)) => break cut,
                Err(interrupt) => return Err(silence(interrupt)),
            }
        };
        running.speaker.cancel();
        let deadline = tokio::time::Instant::now() + GRACE;
        while let Ok(Ok(happening)) = tokio::time::timeout_at(deadline, running.speaker.next()).await {
            match happening {
                Happening::Asks(ask) => (ask.answer)(false),
                happening if tokio::time::Instant::now() < deadline => {
                    if let Some(ending) = self.take(happening).await? {
                        return Ok((ending, Some(cut)));
                    }
                }
                _ => break,
            }
        }
        Ok((Ending { finish: Finish::Done, was_cancelled: true, usage: None, model: None }, Some(cut)))
    }

    async fn take(&mut self, happening: Happening) -> Result<Option<Ending>, Setback> {
        match happening {
            Happening::Session { id, version, tools } => {
                let (conversation, session) = (self.turn.conversation.clone(), Text::from(id));
                self.past.enter(&session);
                let (cli, tools) = (
                    format!("{} {version}", self.cli.name).trim_end().into(),
                    tools.into_iter().map(Text::from).collect(),
                );
                self.context.ledger.record(Event::CliSession { conversation, cli, session, tools })?;
            }
            Happening::Text(text) => {
                self.refusal.take_if(|_| !text.trim().is_empty());
                self.minutes.hear(&text);
            }
            Happening::Thought(text) => self.minutes.thought += &text,
            Happening::Asks(ask) => self.answer(ask).await?,
            Happening::Used(used) => self.minutes.used(&self.member.model, used)?,
            Happening::Cost(total) => self.total = Some(total).filter(|total| *total >= 0.0),
            Happening::Stirred => {}
            Happening::Ended(ending) => return Ok(Some(ending)),
        }
        if self.minutes.is_too_long() {
            Err(Setback::Cli(Failure::Unable("its reply has no end".into())))
        } else {
            Ok(None)
        }
    }

    async fn answer(&mut self, Ask { tool, action, answer }: Ask) -> Result<(), Interrupt> {
        // The place comes from the request, so that a parked answer is never taken for another's after a resume.
        let call = (1 << 31) | digest(&(&tool, format!("{action:?}"))).0 as u32;
        let mut place = Place { turn: self.turn.key.clone(), call };
        while !self.past.decided.insert(place.clone()) {
            place.call = (1 << 31) | place.call.wrapping_add(1);
        }
        let call = ToolCall { id: Text::default(), name: tool.into(), arguments: Text::default() };
        let passage = Passage {
            context: self.context,
            agent: self.position,
            turn: self.turn,
            tools: &[],
            place: &place,
            call: &call,
        };
        let refusal = passage.permit(action).await?;
        answer(refusal.is_none());
        self.refusal = refusal.or(self.refusal.take());
        Ok(())
    }
}

fn silence(interrupt: Interrupt) -> Setback {
    match interrupt {
        Interrupt::Stalled(patience) => Setback::Cli(Failure::Broke(format!("it was silent for {patience:?}"))),
        interrupt => interrupt.into(),
    }
}
