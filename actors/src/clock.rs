//! A trial's working time. It runs only while a call is under way, so no wait counts against the time limit.

use std::{
    sync::{Mutex, PoisonError},
    time::Duration,
};
use tokio::time::Instant;

pub struct Clock(Mutex<Reading>);

struct Reading {
    worked: Duration,
    at: Instant,
    calls: u32,
}

pub struct Running<'a>(&'a Clock);

impl Clock {
    pub fn new(worked: Duration) -> Self {
        Self(Mutex::new(Reading { worked, at: Instant::now(), calls: 0 }))
    }

    pub fn worked(&self) -> Duration {
        self.tick(0)
    }

    pub fn run(&self) -> Running<'_> {
        self.tick(1);
        Running(self)
    }

    fn tick(&self, change: i32) -> Duration {
        let (mut reading, now) = (self.0.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
        let elapsed = if reading.calls > 0 { now - reading.at } else { Duration::ZERO };
        *reading =
            Reading { worked: reading.worked + elapsed, at: now, calls: reading.calls.saturating_add_signed(change) };
        reading.worked
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.tick(-1);
    }
}
