//! The trials that a run still has to do, as tickets, made one at a time.

use crate::{
    Error,
    cast::Team,
    context::RunContext,
    edition::{Edition, Slot},
    recording::Recording,
    workspace::LazyBase,
};
use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};
use troupe_journal::{Hash, Reader};
use troupe_scenarios::{Digest, Grader, Problem, Trial};
use troupe_session::{Brief, Cell, Panel, Row, Status, TrialId};

/// All that is needed to take a trial up, at first and after a restart.
#[derive(Clone)]
pub struct Ticket {
    pub id: TrialId,
    pub trial: Trial,
    pub cell: Cell,
    pub amendment: Option<u32>,
    pub team: Arc<Team>,
    /// The team whose graders judge it: its own, or that of the run's newest plan.
    pub judges: Arc<Team>,
    /// `None` in a replay.
    pub base: Option<Arc<LazyBase>>,
    pub past: Option<Hash>,
    pub attachments: Vec<Hash>,
    pub recording: Option<Arc<Recording>>,
    pub to_review: bool,
    /// At a worker.
    pub lease: Option<Arc<crate::remote::Lease>>,
}

impl Ticket {
    pub fn new(
        Slot { id, trial, cell, amendment, past, attachments, .. }: Slot,
        team: Arc<Team>,
        judges: Arc<Team>,
    ) -> Self {
        Self {
            id,
            trial,
            cell,
            amendment,
            team,
            judges,
            base: None,
            past,
            attachments,
            recording: None,
            to_review: false,
            lease: None,
        }
    }

    pub fn brief(&self) -> Result<Brief, Problem> {
        let tools = self.team.members.iter().map(|member| member.kit.names()).collect();
        Brief::new(self.trial.clone(), tools, self.panel())
    }

    /// A grader whose files have changed is another grader.
    fn panel(&self) -> Panel {
        let files = |grader: &Grader| {
            let rule = grader.as_run().filter(|rule| rule.folder.is_some())?;
            self.judges.files_of(rule, &self.trial.scope().ok()?.0).ok()?
        };
        let digest = |grader: &Grader| files(grader).map_or(grader.digest, |tree| grader.digest.and(tree.digest().0));
        Panel {
            digests: self.judges.variant.graders.iter().map(digest).collect(),
            variant: self.judges.variant.clone(),
        }
    }

    fn is_scored(&self, row: &Row) -> bool {
        let Panel { variant, digests } = self.panel();
        let has = |(grader, digest): (&Grader, &Digest)| {
            let may_do_better = grader.as_custom().is_some()
                || grader.as_judge().is_some_and(|judge| judge.lack(&self.trial.variant.agents).is_none());
            row.scores.iter().any(|score| {
                score.grader == grader.name && score.digest == *digest && (score.value.is_some() || !may_do_better)
            })
        };
        variant.graders.iter().zip(&digests).all(has)
    }
}

pub struct Queue {
    pub context: Arc<RunContext>,
    pub reader: Arc<Reader>,
    /// Oldest first.
    pub editions: Vec<Arc<Edition>>,
    /// For each edition, those of its variants.
    pub teams: Vec<Vec<Arc<Team>>>,
    /// Whether to leave older plans' unfinished trials alone, and the only trials to take, if any.
    pub choice: (bool, Vec<TrialId>),
}

type Next = Result<(Ticket, Row), Error>;
type Pending = (Ticket, Row, crate::workspace::BaseRecipe);

impl Queue {
    /// How many trials there are to do, and each with its row so far. `over` is how many need nothing more.
    pub fn open(self, over: u64) -> Result<(u64, impl Iterator<Item = Next> + Send), Error> {
        let queue = Arc::new(self);
        let variants = || queue.editions.iter().flat_map(|edition| &edition.current.variants);
        let is_copied = queue.context.is_chat || variants().any(|variant| variant.writes());
        let varies = variants().any(|variant| variant.workspace.templates().any(|template| !template.is_plain()));
        // With a base for each task, each is let go after its last trial, or a long run would fill the disk.
        let mut uses = HashMap::<Digest, u64>::new();
        let mut count = queue.editions[0].plan.trial_count().saturating_sub(over);
        if varies
            || queue.editions.len() > 1
            || !queue.choice.1.is_empty()
            || (over > 0 && variants().any(|variant| variant.judges().next().is_some()))
        {
            queue
                .clone()
                .pending()
                .try_for_each(|next| next.map(|(.., base)| *uses.entry(base.name(&queue.context)).or_default() += 1))?;
            count = uses.values().sum();
        }
        let (run, mut bases) = (queue.context.clone(), HashMap::<Digest, Arc<LazyBase>>::new());
        let tickets = queue.pending().map(move |next| {
            let (ticket, row, recipe) = next?;
            let name = recipe.name(&run);
            let base = bases.entry(name).or_insert_with(|| Arc::new(LazyBase::new(recipe, is_copied, &run))).clone();
            if uses.get_mut(&name).is_some_and(|left| std::mem::replace(left, *left - 1) == 1) {
                bases.remove(&name);
            }
            Ok((Ticket { base: Some(base), ..ticket }, row))
        });
        Ok((count, tickets))
    }

    /// A trial that several plans have is run as the newest has it, since addresses and limits may have changed.
    fn pending(self: Arc<Self>) -> impl Iterator<Item = Result<Pending, Error>> + Send {
        let editions = self.editions.clone().into_iter().enumerate().rev();
        let slots = editions.flat_map(|(position, edition)| edition.slots().map(move |slot| (position, slot)));
        let mut seen = (self.editions.len() > 1).then(HashSet::new);
        slots.filter_map(move |(position, slot)| match slot {
            Ok(slot) if seen.as_mut().is_some_and(|seen| !seen.insert(slot.id)) => None,
            Ok(slot) => self.ticket(position, slot).transpose(),
            Err(problem) => Some(Err(problem.into())),
        })
    }

    fn ticket(&self, position: usize, slot: Slot) -> Result<Option<Pending>, Error> {
        let ((only_newest, only), newest) = (&self.choice, self.editions.len() - 1);
        let row = self.reader.row(slot.id)?;
        let judges = self.teams[newest]
            [if position == newest { slot.variant } else { self.editions[newest].judge_of(&slot.cell.variant) }]
        .clone();
        let (base, team) = (slot.base.clone(), self.teams[position][slot.variant].clone());
        let mut ticket = Ticket::new(slot, team, judges);
        let is_due = match &row {
            _ if !only.is_empty() && !only.contains(&ticket.id) => false,
            Some(row) if row.status == Status::Cancelled => false,
            Some(row) if row.status == Status::Completed => !ticket.is_scored(row),
            _ => position == newest || !only_newest,
        };
        if let Some(row) = row.as_ref().filter(|row| row.cell.plan != 0) {
            // A trial that has had its say stays as it was made, whoever grades it now.
            if row.outcome.is_some() {
                (ticket.cell, ticket.amendment) = (row.cell.clone(), row.amendment);
            }
            ticket.cell.variant = row.cell.variant.clone();
        }
        Ok(is_due.then(|| (row.unwrap_or_else(|| Row::new(ticket.id)), base)).map(|(row, base)| (ticket, row, base)))
    }
}
