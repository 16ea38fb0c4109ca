//! Hands work to another agent, as a child session with the same budget and no tool that its parent lacks.

use crate::{agent::digest, context::Context, ledger::Interrupt, session};
use std::sync::Arc;
use troupe_session::{Delegation, Part, Place, Purpose, Stop, Text, Turn, TurnKey};
use troupe_tools::{Delegate, Tool, ToolboxTool};

const MAX_DEPTH: u32 = 3;

impl Context {
    /// The child's reply. `tools` are those of `parent`, whose call at `place` this is.
    pub async fn delegate(
        &self,
        parent: &Turn,
        tools: &[Arc<dyn Tool>],
        place: &Place,
        to: &str,
        task: &str,
    ) -> Result<Text, Interrupt> {
        // Its place is its id, so a parent that starts again finds the same child.
        let key = TurnKey { session: digest(place).0 | 1, copy: 0, turn: 0, ..place.turn.clone() };
        if self.ledger.read(|state| state.delegated(&key).is_none()) {
            self.ledger
                .record_with(self.brief.open_turn(self.child(parent, tools, key.clone(), place, to, task)?), |_| {
                    Vec::new()
                })?;
            if let Some(session) = self.session.get() {
                let _ = session.cast(session::Message::Delegated);
            }
        }
        loop {
            let ended = self.ledger.progressed.notified();
            match self
                .ledger
                .read(|state| state.delegated(&key).and_then(|child| Some((child.stop?, child.reply.clone()))))
            {
                Some((Stop::Spent(limit), _)) => return Err(Interrupt::Spent(limit)),
                Some((_, reply)) => return Ok(reply),
                None => self.wait(ended).await?,
            }
        }
    }

    fn child(
        &self,
        parent: &Turn,
        tools: &[Arc<dyn Tool>],
        key: TurnKey,
        place: &Place,
        to: &str,
        task: &str,
    ) -> Result<Turn, Interrupt> {
        let agents = &self.brief.trial.variant.agents;
        let position = agents
            .iter()
            .position(|agent| *agent.name == *to)
            .ok_or_else(|| Interrupt::Failed(format!("there is no agent `{to}`")))?;
        let (agent, own) = (&agents[position], self.team.members[position].kit.names());
        let depth = parent.delegation.as_ref().map_or(1, |delegation| delegation.depth + 1);
        let of_its_servers = |name: &Text| {
            agent.mcp.iter().any(|server| name.strip_prefix(&*server.name).is_some_and(|rest| rest.starts_with("__")))
        };
        let is_kept = |name: &Text| {
            (own.contains(name) || of_its_servers(name) || name.starts_with(ToolboxTool::PREFIX))
                && (**name != *Delegate::NAME || depth < MAX_DEPTH)
        };
        Ok(Turn {
            agent: agent.name.clone(),
            speaker: agent.name.clone(),
            conversation: format!("{}@{:x}", agent.name, key.session).into(),
            key,
            pass: 0,
            purpose: Purpose::Work,
            wants_json: false,
            phase: troupe_sparks::Phase::Execute,
            prompt: vec![Part::Text(task.into())],
            tools: tools.iter().map(|tool| tool.spec().name.clone()).filter(is_kept).collect(),
            delegation: Some(Delegation { parent: place.clone(), depth }),
        })
    }
}
