//! What a session knows of one step.

use crate::{Product, Purpose, Response, Stop, Text, Turn, TurnKey, Verdict};
use std::sync::Arc;
use troupe_scenarios::{Output, Ran, Said};

#[derive(Debug, Default)]
pub(crate) struct StepState {
    pub name: Text,
    pub round: u32,
    /// Those of a chat's earlier requests.
    pub earlier_rounds: u32,
    pub progress: Progress,
    /// The turns of this round, for each seat.
    pub seats: Vec<Vec<TurnState>>,
    pub ran: Option<Arc<Ran>>,
    pub response: Option<Response>,
    pub is_snapshotted: bool,
    /// The diff at its last snapshot, and how many snapshots came before that.
    pub diff: Option<(u32, Text)>,
    /// From the last round that ended.
    pub output: Option<Output>,
    pub product: Option<Product>,
    pub stop: Option<Stop>,
    pub verdict: Option<Verdict>,
    /// Each review that sent the step back, with its text.
    pub feedback: Vec<(Text, Text)>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Progress {
    #[default]
    Waiting,
    Running,
    Ended,
}

#[derive(Debug, Clone)]
pub struct TurnState {
    pub turn: Arc<Turn>,
    pub reply: Text,
    pub stop: Option<Stop>,
}

impl StepState {
    pub fn text(&self) -> Text {
        self.output.as_ref().map(Output::text).unwrap_or_default()
    }

    pub fn seat(&self, seat: usize) -> &[TurnState] {
        self.seats.get(seat).map_or(&[], Vec::as_slice)
    }

    /// The last turn of each seat that has had one.
    pub fn turns(&self) -> impl Iterator<Item = &TurnState> {
        self.seats.iter().filter_map(|turns| turns.last())
    }

    pub fn turn_mut(&mut self, key: &TurnKey) -> Option<&mut TurnState> {
        self.seats.get_mut(key.copy as usize)?.get_mut(key.turn as usize)
    }

    pub fn begin(&mut self, turn: TurnState) {
        let seat = turn.turn.key.copy as usize;
        self.seats.resize_with(self.seats.len().max(seat + 1), Vec::new);
        self.seats[seat].push(turn);
        self.is_snapshotted = false;
    }

    /// What a seat last said, up to the round `pass`. A verdict that had to be asked for follows its review.
    pub fn said(&self, seat: usize, pass: u32) -> Option<Said> {
        let turns = self.seat(seat);
        let at = turns.iter().rposition(|turn| turn.turn.pass <= pass)?;
        let text = match turns[at].turn.purpose {
            Purpose::Verdict => format!("{}\n\n{}", turns[at.saturating_sub(1)].reply, turns[at].reply).into(),
            Purpose::Work | Purpose::Repair => turns[at].reply.clone(),
        };
        Some(Said { speaker: turns[at].turn.speaker.clone(), text })
    }

    pub fn output_as(&self, product: &Product) -> Option<Output> {
        let lasts = || (0..self.seats.len()).filter_map(|seat| self.said(seat, u32::MAX));
        Some(match product {
            Product::Own | Product::Malformed => match (&self.ran, &self.response) {
                (Some(ran), _) => Output::Command(ran.clone()),
                (_, Some(response)) => Output::Text(response.text.clone()),
                _ => Output::Text(lasts().next().map(|said| said.text).unwrap_or_default()),
            },
            Product::Replies => Output::Replies(lasts().collect()),
            Product::Dialogue => {
                let passes = 0..=self.turns().map(|turn| turn.turn.pass).max().unwrap_or(0);
                let spoke =
                    |(pass, seat): &(u32, usize)| self.seat(*seat).last().is_some_and(|last| last.turn.pass >= *pass);
                let order = passes.flat_map(|pass| (0..self.seats.len()).map(move |seat| (pass, seat))).filter(spoke);
                Output::Dialogue(order.filter_map(|(pass, seat)| self.said(seat, pass)).collect())
            }
            Product::Data(json) => Output::Data(Arc::new(serde_json::from_str(json).ok()?)),
            Product::Chosen(text) => Output::Text(text.clone()),
            Product::Skipped => return None,
        })
    }

    pub fn end(&mut self, product: &Product, verdict: Option<Verdict>) {
        // Several replies are not the worse for one that was cut off.
        self.stop = if let [only] = &self.seats[..] { only.last().and_then(|turn| turn.stop) } else { None };
        (self.output, self.product) = (self.output_as(product), Some(product.clone()));
        (self.progress, self.verdict) = (Progress::Ended, verdict);
        self.feedback.clear();
    }

    pub fn ended_as(&self, product: &Product) -> bool {
        self.progress == Progress::Ended && self.product.as_ref() == Some(product)
    }
}
