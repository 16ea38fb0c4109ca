//! The only module that knows bincode.

use bincode::config::{Config, standard};
use serde::{Serialize, de::DeserializeOwned};
use std::io;

/// The most that one value may take. It also bounds what a damaged length can make the decoder allocate.
pub(crate) const MAX_BYTES: usize = 1 << 30;

fn config() -> impl Config {
    standard().with_limit::<MAX_BYTES>()
}

pub fn encode(value: &impl Serialize, into: &mut Vec<u8>) -> io::Result<()> {
    bincode::serde::encode_into_std_write(value, into, config()).map(drop).map_err(io::Error::other)
}

pub fn encoded(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(1024);
    encode(value, &mut bytes).map(|()| bytes)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    bincode::serde::decode_from_slice(bytes, config()).map(|(value, _)| value).map_err(io::Error::other)
}
