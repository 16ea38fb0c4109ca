//! The turn of an agent that is a CLI. It runs its own loop; troupe answers what it asks, and records what it does.

mod billing;
pub mod install;
mod listening;
mod minutes;
mod past;
mod process;

pub use process::Running;

use crate::{agent::digest, attachments, cast::Member, context::Context, gate::Passage, ledger::Interrupt};
use minutes::Minutes;
use past::Past;
use process::Process;

use troupe_acp::{Ending, Failure};
use troupe_scenarios::{Agent, Cli};
use troupe_session::{Answer, Event, Finish, Part, Place, Text, ToolCall, Turn, as_text, conversation, text_of};

const INTERRUPTED: &str = include_str!("../../prompts/interrupted.md");
const RESTORED: &str = include_str!("../../prompts/restored.md");
const DENIED: &str = include_str!("../../prompts/denied.md");
const EARLIER: &str = include_str!("../../prompts/earlier.md");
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
        // A journal that cannot be written halts the run by itself.
        let _ = exchange.passage(&exchange.minutes.next_reply, &named("cli")).report_undone(&undone).await;
    }
    match ended {
        Ok(finish) => Ok(Ok(finish)),
        Err(Setback::Troupe(interrupt)) => Ok(Err(interrupt)),
        Err(Setback::Cli(failure)) => exchange.explain(failure, &log).map(|error| Err(Interrupt::Failed(error))),
    }
}

/// A CLI makes its own calls, so the gate gets only the tool's name.
fn named(tool: &str) -> ToolCall {
    ToolCall { id: Text::default(), name: tool.into(), arguments: Text::default() }
}

impl Exchange<'_> {
    fn passage<'a>(&'a self, place: &'a Place, call: &'a ToolCall) -> Passage<'a> {
        Passage { context: self.context, agent: self.position, turn: self.turn, tools: &[], place, call }
    }

    fn events(&self) -> Result<Vec<Event>, Interrupt> {
        self.context.ledger.log.events().map_err(|error| Interrupt::Failed(error.to_string()))
    }

    /// An `Err` is worth a restart, and an `Ok` fails the trial.
    fn explain(&self, failure: Failure, log: &str) -> Result<String, String> {
        let (name, known) = (&self.cli.name, self.cli.known);
        let redact = |text: String| self.context.team.guard.redactor.redact(text.trim_end()).into_owned();
        match failure {
            Failure::Broke(why) => Err(redact(format!("{name}: {why}\n{log}"))),
            Failure::Unable(why) => Ok(format!("{name}: {why}")),
            Failure::Login(why) => {
                let help =
                    known.map_or("name its key's variable in the agent's `env`".into(), |known| known.login_help());
                Ok(self
                    .member
                    .endpoint
                    .barred
                    .get_or_init(|| redact(format!("{name} cannot log in: {why}; {help}")))
                    .clone())
            }
        }
    }

    /// Prompts the CLI until it has replied. Its process is left with the caller, however that goes.
    async fn hold(&mut self, running: &mut Option<Running>, unopened: &mut Option<Process>) -> Result<Finish, Setback> {
        let Self { context, turn, .. } = *self;
        self.past = Past::of(&self.events()?, turn);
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
            match self.prompt(running, parts).await? {
                (finish, None) => return Ok(finish),
                (_, next) => continuation = next,
            }
        }
        Err(Interrupt::Spent(troupe_session::Limit::MaxTurns).into())
    }

    /// One prompt, with its reply recorded and billed. If a denial ended it, this also gives what to say next.
    async fn prompt(&mut self, running: &mut Running, parts: Vec<Part>) -> Result<(Finish, Option<Text>), Setback> {
        let context = self.context;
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
        let continuation: Option<Text> = refusal.map(|refusal| format!("{} {refusal}", DENIED.trim_end()).into());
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
        cut.map_or(Ok((ending.finish, continuation)), |interrupt| Err(interrupt.into()))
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
        let earlier = if remembers {
            String::new()
        } else {
            as_text(&conversation(&self.events()?, &turn.conversation, Some(&turn.key)))
        };
        let earlier = if earlier.is_empty() { earlier } else { format!("{EARLIER}\n{earlier}\n[user]") };
        let own = text_of(&parts);
        let pieces =
            [self.system, &earlier, &own, notice.unwrap_or_default()].into_iter().filter(|piece| !piece.is_empty());
        let text = Vec::from_iter(pieces).join("\n\n");
        // A CLI would take this for one of its own commands.
        let text = if text.trim_start().starts_with('/') { format!("[user]\n{text}") } else { text };
        parts.retain(|part| !matches!(part, Part::Text(_)));
        Ok([vec![Part::Text(text.into())], parts].concat())
    }
}

fn silence(interrupt: Interrupt) -> Setback {
    match interrupt {
        Interrupt::Stalled(patience) => Setback::Cli(Failure::Broke(format!("it was silent for {patience:?}"))),
        interrupt => interrupt.into(),
    }
}
