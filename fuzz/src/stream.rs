//! Any bytes as a streamed reply of each API: how they are cut into packets makes no difference.

#![no_main]

use std::sync::LazyLock;
use tokio::runtime::{Builder, Runtime};
use troupe_models::fuzzing::replies;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Builder::new_current_thread().enable_time().build().unwrap());

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let read = |packet| RUNTIME.block_on(replies(body, packet)).map(|reply| reply.map_err(|error| error.kind));
    assert_eq!(read(body.len() % 61 + 1), read(usize::MAX));
});
