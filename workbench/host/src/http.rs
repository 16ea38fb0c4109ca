//! The door: it lets in only requests that have the token, and that no other site has made.

use crate::{Server, connection, page};
use axum::{
    Router,
    extract::{Request, State, WebSocketUpgrade},
    http::{HeaderName, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{any, get},
    serve::ListenerExt,
};
use std::{io, sync::Arc};

/// Of one message from a client. It has room for the largest attachment.
const MAX_MESSAGE: usize = 32 << 20;

pub async fn serve(listener: std::net::TcpListener, server: Arc<Server>) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let listener = tokio::net::TcpListener::from_std(listener)?.tap_io(|stream| drop(stream.set_nodelay(true)));
    let router = Router::new().route("/ahp", any(upgrade)).fallback(get(page::serve));
    axum::serve(listener, router.layer(middleware::from_fn_with_state(server.clone(), admit)).with_state(server)).await
}

async fn upgrade(State(server): State<Arc<Server>>, socket: WebSocketUpgrade) -> Response {
    let Some(outbox) = server.hub.connect() else {
        return (StatusCode::SERVICE_UNAVAILABLE, "The host has too many clients.\n").into_response();
    };
    let socket = socket.max_message_size(MAX_MESSAGE).max_frame_size(MAX_MESSAGE).read_buffer_size(16 << 10);
    socket.on_upgrade(|socket| connection::serve(socket, outbox, server))
}

async fn admit(State(server): State<Arc<Server>>, request: Request, next: Next) -> Response {
    match refusal(&server, &request) {
        Some(refusal) => refusal.into_response(),
        None => next.run(request).await,
    }
}

fn refusal(server: &Server, request: &Request) -> Option<(StatusCode, &'static str)> {
    let header = |name: HeaderName| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    // Any port, since a tunnel may bring the host to another. The origin must then be that very one.
    let is_loopback = |host: &&str| {
        ["127.0.0.1", "localhost", "[::1]"].contains(&host.rsplit_once(':').map_or(*host, |(name, _)| name))
    };
    let is_own = |host| header(header::ORIGIN).is_none_or(|origin| origin.strip_prefix("http://") == Some(host));
    if !header(header::HOST).filter(is_loopback).is_some_and(is_own) {
        return Some((StatusCode::FORBIDDEN, "This host answers only its own page, on loopback.\n"));
    }
    let in_query = request
        .uri()
        .query()
        .into_iter()
        .flat_map(|query| query.split('&'))
        .find_map(|pair| pair.strip_prefix("token="));
    let token = in_query.or_else(|| header(header::AUTHORIZATION)?.strip_prefix("Bearer ")).unwrap_or_default();
    // Hashes compare in constant time. The page's scripts and styles hold nothing of the user's.
    let is_known = blake3::hash(token.as_bytes()) == blake3::hash(server.address.token.as_bytes())
        || page::is_asset(request.uri().path());
    (!is_known).then_some((StatusCode::UNAUTHORIZED, "Use the address that `troupe serve` printed, with its token.\n"))
}
