//! When one endpoint may take another call: a window that adapts to refusals, pauses, and paces by the minute.

use std::time::Duration;
use tokio::time::Instant;
use troupe_scenarios::Rates;

const LONGEST_PAUSE: Duration = Duration::from_secs(300);

/// A server that has never answered is taken to be down once this many calls have been given up.
const MAX_GIVEN_UP: u32 = 32;

/// How a call ended, as far as its endpoint's other callers care.
#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
pub enum Ending {
    /// `tokens` replaces the estimate that the call was admitted with.
    Answered {
        tokens: Option<u64>,
    },
    Refused {
        retry_after: Option<Duration>,
        error: String,
    },
    Barred(String),
    /// Its last attempt failed too.
    GivenUp(String),
    #[default]
    Other,
}

pub struct Admission {
    rates: Rates,
    retries: u32,
    in_flight: usize,
    /// How many calls may be in flight. It grows by fractions.
    window: f64,
    /// The window after the last refusal.
    known_good: Option<f64>,
    /// How many pauses long the window stays still after a refusal. It doubles each time that a probe fails.
    caution: u32,
    still_until: Instant,
    paused_until: Instant,
    next_request: Instant,
    next_tokens: Instant,
    /// Pauses since the last answer.
    fruitless: u32,
    /// `None` once any call has been answered.
    given_up: Option<u32>,
    /// Counts pauses, so that the refusals of calls that were sent together count as one.
    pub round: u64,
    pub barred: Option<String>,
}

impl Admission {
    pub fn new(rates: Rates, retries: u32, now: Instant) -> Self {
        Self {
            rates,
            retries,
            in_flight: 0,
            window: rates.max_concurrent.map_or(f64::INFINITY, f64::from),
            known_good: None,
            caution: 2,
            still_until: now,
            paused_until: now,
            next_request: now,
            next_tokens: now,
            fruitless: 0,
            given_up: Some(0),
            round: 0,
            barred: None,
        }
    }

    /// When the next call may start, or `None` if another must end first.
    pub fn opens_at(&self) -> Option<Instant> {
        (self.in_flight as f64 + 1.0 <= self.window)
            .then(|| self.paused_until.max(self.next_request).max(self.next_tokens))
    }

    pub fn start(&mut self, tokens: u64, now: Instant) {
        self.in_flight += 1;
        self.next_request = now + share(1, self.rates.requests_per_minute);
        self.next_tokens = now + share(tokens, self.rates.tokens_per_minute);
    }

    /// `tokens` and `round` are those that the call started with. `jitter` is from 0 to 1.
    pub fn end(&mut self, ending: Ending, (tokens, round): (u64, u64), jitter: f64, now: Instant) {
        let was_full = self.in_flight as f64 + 1.0 > self.window;
        self.in_flight -= 1;
        match ending {
            Ending::Answered { tokens: actual } => {
                (self.fruitless, self.given_up) = (0, None);
                let [estimate, actual] =
                    [tokens, actual.unwrap_or(tokens)].map(|tokens| share(tokens, self.rates.tokens_per_minute));
                self.next_tokens = (self.next_tokens + actual).checked_sub(estimate).unwrap_or(now);
                if was_full && now >= self.still_until {
                    self.grow();
                }
            }
            Ending::Refused { retry_after, error } => self.refuse(retry_after, error, round, jitter, now),
            Ending::Barred(error) => _ = self.barred.get_or_insert(error),
            Ending::GivenUp(error) => {
                self.given_up = self.given_up.map(|count| count + 1);
                if self.given_up >= Some(MAX_GIVEN_UP) {
                    self.barred.get_or_insert(format!("{error} (it has answered no call)"));
                }
            }
            Ending::Other => {}
        }
    }

    /// One more for each full window of answers. Well past the old limit, which has evidently gone, one for each answer.
    fn grow(&mut self) {
        let is_clear = self.known_good.is_none_or(|good| self.window >= good + 3.0);
        if is_clear {
            self.caution = 2;
        }
        self.window += if is_clear { 1.0 } else { 1.0 / self.window };
        self.window = self.window.min(self.rates.max_concurrent.map_or(f64::INFINITY, f64::from));
    }

    fn refuse(&mut self, retry_after: Option<Duration>, error: String, round: u64, jitter: f64, now: Instant) {
        if round == self.round {
            (self.round, self.fruitless) = (self.round + 1, self.fruitless + 1);
            self.caution = if self.known_good.is_some() { (self.caution * 2).min(32) } else { 2 };
        }
        if self.fruitless > 2 * self.retries + 1 || retry_after.is_some_and(|pause| pause > LONGEST_PAUSE) {
            self.barred.get_or_insert(format!("{error} (it goes on refusing)"));
        }
        // The calls that are still in flight are those that the server took.
        self.window = self.window.min(self.in_flight as f64).max(1.0);
        self.known_good = Some(self.window);
        let own = Duration::from_millis(125 << self.fruitless.min(9)).mul_f64(0.5 + jitter / 2.0);
        let pause = retry_after.unwrap_or(own).min(LONGEST_PAUSE);
        self.paused_until = self.paused_until.max(now + pause);
        self.still_until = now + pause + (pause * self.caution).min(Duration::from_secs(60));
    }
}

/// The part of a minute that `count` takes up.
fn share(count: u64, per_minute: Option<u64>) -> Duration {
    per_minute.map_or(Duration::ZERO, |rate| Duration::from_secs_f64((60.0 * count as f64 / rate as f64).min(3600.0)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::{cmp::Reverse, collections::BinaryHeap};

    /// Sends `calls` of 1,000 tokens from 64 callers, in simulated time, to a server that answers in 100 ms whatever
    /// `takes` accepts, given its load and the milliseconds so far. Gives the seconds taken and the calls refused.
    fn simulate(
        rates: Rates,
        calls: u32,
        retry_after: Option<u64>,
        mut takes: impl FnMut(usize, u128) -> bool,
    ) -> (f64, u32) {
        let start = Instant::now();
        let (mut admission, mut now, mut ends) = (Admission::new(rates, 4, start), start, BinaryHeap::new());
        let (mut unsent, mut load, mut refused) = (calls, 0, 0);
        while (unsent > 0 || !ends.is_empty()) && admission.barred.is_none() {
            let opening = admission.opens_at().filter(|_| unsent > 0 && ends.len() < 64).map(|at| at.max(now));
            match (opening, ends.peek().copied()) {
                (opening, Some(Reverse((at, is_taken, round)))) if opening.is_none_or(|opening| at < opening) => {
                    let refusal =
                        Ending::Refused { retry_after: retry_after.map(Duration::from_secs), error: String::new() };
                    admission.end(
                        if is_taken { Ending::Answered { tokens: Some(1000) } } else { refusal },
                        (100, round),
                        0.5,
                        at,
                    );
                    (now, load, unsent, refused) = (
                        at,
                        load - usize::from(is_taken),
                        unsent + u32::from(!is_taken),
                        refused + u32::from(!is_taken),
                    );
                    ends.pop();
                }
                (opening, _) => {
                    now = opening.unwrap();
                    admission.start(100, now);
                    let is_taken = takes(load, (now - start).as_millis());
                    (load, unsent) = (load + usize::from(is_taken), unsent - 1);
                    ends.push(Reverse((
                        now + Duration::from_millis(if is_taken { 100 } else { 1 }),
                        is_taken,
                        admission.round,
                    )));
                }
            }
        }
        ((now - start).as_secs_f64(), refused)
    }

    #[test]
    fn the_window_finds_a_servers_limit() {
        for (limit, retry_after) in [(6, Some(1)), (6, None), (1, Some(1)), (20, Some(1)), (6, Some(0))] {
            let calls = 150 * limit as u32;
            let (seconds, refused) = simulate(Rates::default(), calls, retry_after, |load, _| load < limit);
            assert!(
                seconds < 1.4 * 15.0 && refused < 64 + calls / 6,
                "{limit} {retry_after:?}: {seconds} s, {refused} refused"
            );
        }
    }

    #[test]
    fn the_window_opens_again_when_the_limit_lifts() {
        let (seconds, _) = simulate(Rates::default(), 6400, Some(1), |load, elapsed| load < 2 || elapsed > 2000);
        assert!(seconds < 16.0, "{seconds}");
    }

    #[test]
    fn rates_by_the_minute_set_the_pace() {
        let by_requests = Rates { requests_per_minute: Some(60), ..Rates::default() };
        let by_tokens = Rates { tokens_per_minute: Some(60_000), ..Rates::default() };
        for rates in [by_requests, by_tokens] {
            let (seconds, _) = simulate(rates, 120, None, |_, _| true);
            assert!((117.0..121.0).contains(&seconds), "{seconds}");
        }
    }

    #[test]
    fn a_server_that_only_refuses_is_given_up() {
        let (seconds, refused) = simulate(Rates::default(), 900, Some(1), |_, _| false);
        assert!(seconds < 11.0 && refused == 64 + 9, "{seconds} s, {refused} refused");
    }
}
