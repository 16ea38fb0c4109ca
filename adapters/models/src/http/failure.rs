//! Sorts what servers and networks report into failures that may pass and failures that will not.

use crate::{ErrorKind, ModelError};
use http::{HeaderMap, StatusCode};
use reqwest::Url;
use serde_json::Value;
use std::{error::Error, time::Duration};

const MAX_MESSAGE: usize = 600;

pub fn of_status(status: StatusCode, headers: &HeaderMap, body: &str) -> ModelError {
    let kind = match status.as_u16() {
        429 => ErrorKind::RateLimited { retry_after: retry_after(headers) },
        408 | 409 | 425 | 500..=599 => ErrorKind::Transient,
        _ => ErrorKind::Rejected,
    };
    let said = serde_json::from_str(body).map_or_else(|_| body.to_owned(), |json| message(&json));
    let hint = match status.as_u16() {
        300..=399 => " (redirects are not followed: give the final address as `base_url`)",
        401 | 403 => " (check the key)",
        404 => " (check `base_url` and the model's name)",
        _ => "",
    };
    ModelError::new(kind, format!("HTTP {}{hint}: {said}", status.as_u16()))
}

/// An error that came inside a successful response.
pub fn in_stream(error: &Value) -> ModelError {
    ModelError::new(ErrorKind::Transient, format!("the server reported an error: {}", message(error)))
}

pub fn malformed(error: &serde_json::Error) -> ModelError {
    ModelError::new(ErrorKind::Transient, format!("the server's reply is not in this API's form: {error}"))
}

pub fn unreachable(url: &Url, error: reqwest::Error) -> ModelError {
    let what = if error.is_timeout() { "no answer in time from" } else { "cannot reach" };
    ModelError::new(
        ErrorKind::Transient,
        format!("{what} {}: {}", url.origin().ascii_serialization(), causes(&error.without_url())),
    )
}

pub fn broken(error: &(dyn Error + 'static)) -> ModelError {
    ModelError::new(ErrorKind::Transient, format!("the reply broke off: {}", causes(error)))
}

/// The innermost cause, which is the one that says something.
pub fn causes(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source()).last().map(ToString::to_string).unwrap_or_default()
}

/// Puts the message on one short line, without the key, which some servers quote.
pub fn tidy(error: ModelError, key: Option<&str>) -> ModelError {
    // A placeholder such as `x` is no secret, and replacing it would garble the message.
    let message =
        key.filter(|key| key.len() >= 6).map_or(error.message.clone(), |key| error.message.replace(key, "[redacted]"));
    let message = &message[..message.floor_char_boundary(MAX_MESSAGE)];
    ModelError::new(error.kind, message.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn message(json: &Value) -> String {
    let inner = json.get(0).or_else(|| ["error", "message", "detail"].iter().find_map(|key| json.get(key)));
    match (json.as_str(), inner) {
        (Some(text), _) => text.to_owned(),
        (None, Some(inner)) => message(inner),
        (None, None) => json.to_string(),
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| headers.get(name)?.to_str().ok().map(str::trim);
    let number = |name| text(name)?.parse::<f64>().ok();
    let until_date = || {
        let date = jiff::fmt::rfc2822::parse(text("retry-after")?).ok()?;
        Some(date.timestamp().duration_since(jiff::Timestamp::now()).as_secs_f64())
    };
    let seconds =
        number("retry-after-ms").map(|ms| ms / 1000.0).or_else(|| number("retry-after")).or_else(until_date)?;
    Duration::try_from_secs_f64(seconds).ok()
}
