//! Follows a CLI through one reply: records what it does, and puts what it asks to the gate.

use super::{Exchange, Running, Setback, named, silence};
use crate::{agent::digest, ledger::Interrupt};
use std::time::Duration;
use troupe_acp::{Ask, Ending, Failure, Happening};
use troupe_session::{Event, Finish, Place, Text};

/// How long a CLI that is out of time has to say what it used.
const GRACE: Duration = Duration::from_secs(5);

impl Exchange<'_> {
    /// Follows the CLI to the end of its reply. The interrupt is for one that ran out of the trial's time.
    pub(super) async fn listen(&mut self, running: &mut Running) -> Result<(Ending, Option<Interrupt>), Setback> {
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
        let call = named(&tool);
        let refusal = self.passage(&place, &call).permit(action).await?;
        answer(refusal.is_none());
        self.refusal = refusal.or(self.refusal.take());
        Ok(())
    }
}
