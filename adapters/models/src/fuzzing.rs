//! The way in for `fuzz/`: a reply read from packets, with no server.

use crate::{
    ModelError,
    anthropic::Anthropic,
    http::{Dialect, reply},
    openai_chat::OpenaiChat,
    openai_responses::OpenaiResponses,
};
use bytes::Bytes;
use std::convert::Infallible;
use troupe_session::Reply;

/// What each API makes of `body`, when it arrives `packet` bytes at a time.
pub async fn replies(body: &[u8], packet: usize) -> [Result<Reply, ModelError>; 3] {
    [
        read::<OpenaiChat>(body, packet).await,
        read::<OpenaiResponses>(body, packet).await,
        read::<Anthropic>(body, packet).await,
    ]
}

async fn read<D: Dialect>(body: &[u8], packet: usize) -> Result<Reply, ModelError> {
    let packets = body.chunks(packet).map(|packet| Ok::<_, Infallible>(Bytes::copy_from_slice(packet)));
    reply::streamed::<D::Reading, _>(futures_util::stream::iter(packets), D::maker("m"), &|_| {}).await
}
