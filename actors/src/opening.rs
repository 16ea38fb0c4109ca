//! Takes a trial up: reads its past, says so in the journal, and finds it a workspace.

use crate::{
    context::{Context, RunContext},
    ledger::{Interrupt, Ledger},
    queue::Ticket,
    servers::Servers,
    workspace::Workspace,
};
use std::sync::Arc;
use troupe_session::{Event, Status, decide, send_to_review};

/// The session's context, and the trial's events so far.
pub async fn open(
    run: &Arc<RunContext>,
    ticket: &Ticket,
    ledger: &Arc<Ledger>,
) -> Result<(Context, Vec<Event>), Interrupt> {
    let Ticket { cell, amendment, team, judges, .. } = ticket.clone();
    let (mut past, failure) = (ledger.reload()?, ledger.log.row().error);
    let spans = crate::spans::Spans::begin(ticket, &team.scenario);
    let attempt = ledger.read(|state| state.attempt) + 1;
    ledger.record(Event::Started { cell, attempt, amendment })?;
    let inherited = inheritance(run, ticket, &past)?;
    if !inherited.is_empty() {
        ledger.record_with(inherited, |_| Vec::new())?;
        past = ledger.reload()?;
    }
    let mut brief = ticket.brief()?.on(ledger.read(|state| state.request.clone()).as_deref())?;
    for list in &ticket.attachments {
        let parts: Vec<_> = run.store.get_value(*list).map_err(crate::attachments::unreadable)?;
        brief.attachments.extend(parts);
    }
    if let Some(error) = failure.filter(|_| ticket.to_review) {
        ledger.record_with(ledger.read(|state| send_to_review(state, &brief, error)), |_| Vec::new())?;
        past = ledger.reload()?;
    }
    // A trial that only lacks scores may need no files at all.
    if ledger.read(|state| state.conclusion.is_some()) {
        ledger.record_with(Vec::new(), |state| decide(state, &brief))?;
    }
    let runs_graders = brief.panel.variant.graders.iter().any(|grader| grader.as_run().is_some());
    let needs_files =
        ledger.read(|state| state.status == Status::Running && (state.conclusion.is_none() || runs_graders));
    let workspace = match &ticket.base {
        Some(base) if needs_files && run.in_place.is_none() => Some(if brief.writes() || run.is_chat {
            let (changes, is_packed, has_acted) =
                ledger.read(|state| (state.layers(), state.luggage.is_some(), state.has_acted));
            let (workspace, is_as_left) = Workspace::private(base, run, &team.guard, ticket.id, changes).await?;
            if has_acted && !is_as_left && !is_packed {
                ledger.record(Event::Restored)?;
            }
            // After the event, so that a crash in between restores it again and the agent is still told.
            workspace.area.mark_ready().map_err(|error| Interrupt::Failed(error.to_string()))?;
            workspace
        } else {
            Workspace::shared(base, run, &team.guard).await?
        }),
        _ => run.in_place.clone().map(|base| Workspace { area: base.area.clone(), base }),
    };
    let context = Context {
        run: run.clone(),
        trial: ticket.id,
        brief,
        team,
        judges,
        ledger: ledger.clone(),
        workspace,
        servers: Servers::default(),
        spans,
        fence: Default::default(),
        session: Default::default(),
    };
    context.lay_out_toolboxes().await?;
    Ok((context, past))
}

/// The events that a fork's trial starts with, less any that a crash let it record already.
fn inheritance(run: &RunContext, ticket: &Ticket, own: &[Event]) -> Result<Vec<Event>, Interrupt> {
    let Some(past) = ticket.past.filter(|_| !own.iter().any(|event| matches!(event, Event::Forked { .. }))) else {
        return Ok(Vec::new());
    };
    let past: Vec<Event> = run
        .store
        .get_value(past)
        .map_err(|error| Interrupt::Failed(format!("cannot read the fork's past: {error}")))?;
    let recorded = own.iter().filter(|event| event.is_inherited()).count();
    Ok(past.into_iter().skip(recorded).collect())
}
