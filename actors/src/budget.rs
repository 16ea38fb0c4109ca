//! The run's spend cap. Each call's worst case is set aside before the call is sent, so the cap holds at any parallelism.

use crate::recording::locked;
use std::{collections::HashMap, sync::Mutex};
use tokio::sync::Notify;
use troupe_scenarios::Price;
use troupe_session::{Text, Usage};

/// A reply is not squeezed into fewer tokens than this.
const SHORTEST_REPLY: u64 = 1024;

pub struct Budget {
    cap: f64,
    account: Mutex<Account>,
    /// Held by the first in line, so that a large call is not starved by small ones.
    line: tokio::sync::Mutex<()>,
    cleared: Notify,
}

#[derive(Default)]
struct Account {
    spent: f64,
    held: f64,
    holders: usize,
    /// For each model, the most by which a bill has been over its reservation, and its longest reply.
    seen: HashMap<Text, (f64, u64)>,
}

/// The most that one call can use.
pub struct Claim<'a> {
    pub model: &'a Text,
    pub price: Price,
    pub input: u64,
    pub output: u64,
    /// Whether `output` is only the model's own limit, which troupe may lower to use the last of the cap.
    pub may_shorten: bool,
}

/// Dropped unsettled, it is charged in full.
pub struct Reservation<'a> {
    close: Option<Box<dyn FnOnce(Bill) + Send + Sync + 'a>>,
    pub dollars: f64,
    /// The output limit to send, if the claim's own did not fit.
    pub shortened_to: Option<u64>,
    bill: Bill,
}

/// What a call cost, and what it used.
pub type Bill = Option<(f64, Option<Usage>)>;

impl Budget {
    pub fn new(cap: f64, spent: f64) -> Self {
        Self {
            cap,
            account: Account { spent, ..Account::default() }.into(),
            line: Default::default(),
            cleared: Notify::new(),
        }
    }

    /// Waits for other reservations to clear. When none is left and the claim still does not fit, says so in words.
    pub async fn reserve(&self, claim: &Claim<'_>) -> Result<Reservation<'_>, String> {
        let _first = self.line.lock().await;
        loop {
            if let Some(reserved) = self.try_reserve(claim) {
                return reserved;
            }
            self.cleared.notified().await;
        }
    }

    fn try_reserve(&self, claim: &Claim) -> Option<Result<Reservation<'_>, String>> {
        let mut account = locked(&self.account);
        let (overrun, longest) = account.seen.get(claim.model).copied().unwrap_or_default();
        let worst = |output| claim.price.worst_case(claim.input, output) + overrun;
        let left = self.cap - account.spent - account.held;
        let affordable = ((left - worst(0)) * 1e6 / claim.price.output) as u64;
        let shortened_to = match () {
            () if worst(claim.output) <= left => None,
            () if account.holders > 0 => return None,
            () if claim.may_shorten && affordable >= SHORTEST_REPLY.max(2 * longest) => Some(affordable),
            () => return Some(Err(self.spent(account.spent, worst(claim.output)))),
        };
        let dollars = worst(shortened_to.unwrap_or(claim.output));
        (account.held, account.holders) = (account.held + dollars, account.holders + 1);
        let model = claim.model.clone();
        Some(Ok(Reservation::new(dollars, shortened_to, move |bill| self.charge(model, dollars, bill))))
    }

    fn charge(&self, model: Text, reserved: f64, bill: Bill) {
        let (mut account, (cost, usage)) = (locked(&self.account), bill.unwrap_or((reserved, None)));
        // A server that bills more than it could have used will do so again.
        let (overrun, longest) = account.seen.entry(model).or_default();
        (*overrun, *longest) =
            (*overrun + (cost - reserved).max(0.0), usage.map_or(0, |usage| usage.output).max(*longest));
        account.holders -= 1;
        account.held = if account.holders == 0 { 0.0 } else { account.held - reserved };
        account.spent += cost;
        self.cleared.notify_one();
    }

    fn spent(&self, spent: f64, next: f64) -> String {
        format!(
            "${spent:.2} of the ${} that `max_cost` allows is spent, and the next call could cost ${next:.4}",
            self.cap
        )
    }
}

impl<'a> Reservation<'a> {
    pub fn new(dollars: f64, shortened_to: Option<u64>, close: impl FnOnce(Bill) + Send + Sync + 'a) -> Self {
        Self { close: Some(Box::new(close)), dollars, shortened_to, bill: None }
    }

    pub fn settle(mut self, cost: f64, usage: Option<Usage>) {
        self.bill = Some((cost, usage));
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.close.take().into_iter().for_each(|close| close(self.bill));
    }
}
