//! Sorts what servers and networks report into failures that may pass and failures that will not.

use crate::{ErrorKind, ModelError};
use http::{HeaderMap, StatusCode};
use reqwest::Url;
use serde_json::Value;
use std::{error::Error, time::Duration};

const MAX_MESSAGE: usize = 600;

/// In lower case, from anywhere in an error's body. "Exceeded your current quota" is not here, because Gemini says
/// that of its limits for a minute too.
const BARRED: [&str; 9] = [
    "api_key_invalid",
    "api key not valid",
    "api key expired",
    "pass a valid api key",
    "insufficient_quota",
    "billing_hard_limit_reached",
    "credit balance is too low",
    "reached your specified api usage limits",
    "requestsperday",
];
const OVERFLOW: [&str; 13] = [
    // OpenAI and vLLM
    "context_length_exceeded",
    "maximum context length",
    "exceeds the context window",
    "longer than the maximum model length",
    "model's context length",
    // Anthropic
    "prompt is too long",
    "exceed context limit",
    // Gemini
    "exceeds the maximum number of tokens allowed",
    // llama.cpp
    "exceed_context_size_error",
    "exceeds the available context size",
    "context size has been exceeded",
    // Ollama
    "exceeds the context length",
    "exceeded max context length",
];

fn kind(status: u64, body: &str, retry_after: Option<Duration>) -> ErrorKind {
    let body = body.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| body.contains(phrase));
    match status {
        // It may concern one model or one prompt, so other calls go on.
        403 => ErrorKind::Rejected,
        401 | 402 => ErrorKind::Barred,
        _ if says(&BARRED) => ErrorKind::Barred,
        429 => ErrorKind::RateLimited { retry_after },
        _ if says(&OVERFLOW) => ErrorKind::ContextOverflow,
        408 | 409 | 425 | 500..=599 => ErrorKind::Transient,
        _ => ErrorKind::Rejected,
    }
}

pub fn of_status(status: StatusCode, headers: &HeaderMap, body: &str) -> ModelError {
    let json = serde_json::from_str(body).unwrap_or_else(|_| Value::from(body));
    let kind = kind(status.as_u16().into(), body, retry_after(headers).or_else(|| retry_delay(&json)));
    let said = message(&json);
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
    let number = ["code", "status"].iter().find_map(|key| error[key].as_u64().filter(|code| (400..600).contains(code)));
    let named = ["code", "type"].iter().find_map(|key| match error[key].as_str()? {
        "authentication_error" | "invalid_api_key" => Some(401),
        "billing_error" => Some(402),
        "permission_error" => Some(403),
        "rate_limit_error" | "rate_limit_exceeded" => Some(429),
        name if name.starts_with("invalid_") || name.contains("policy") || name.contains("image") => Some(400),
        _ => None,
    });
    let kind = match kind(number.or(named).unwrap_or(500), &error.to_string(), retry_delay(error)) {
        ErrorKind::Transient => ErrorKind::Broken,
        kind => kind,
    };
    ModelError::new(kind, format!("the server reported an error: {}", message(error)))
}

pub fn malformed(data: &str, error: &serde_json::Error) -> ModelError {
    // Gemini wraps its errors in a list.
    match serde_json::from_str::<Value>(data).ok().as_ref().and_then(|json| json.pointer("/0/error")) {
        Some(error) => in_stream(error),
        None => ModelError::new(ErrorKind::Broken, format!("the server's reply is not in this API's form: {error}")),
    }
}

pub fn unreachable(url: &Url, error: reqwest::Error) -> ModelError {
    // Once connected, the server may have the request.
    let (kind, what) = match (error.is_connect(), error.is_timeout()) {
        // Like a refusal, this is cured by fewer calls at once.
        _ if causes(&error).starts_with("Too many open files") => {
            (ErrorKind::RateLimited { retry_after: None }, "cannot reach")
        }
        (true, _) => (ErrorKind::Transient, "cannot reach"),
        (false, true) => (ErrorKind::Broken, "no answer in time from"),
        (false, false) => (ErrorKind::Broken, "no answer from"),
    };
    ModelError::new(kind, format!("{what} {}: {}", url.origin().ascii_serialization(), causes(&error.without_url())))
}

pub fn broken(error: &(dyn Error + 'static)) -> ModelError {
    ModelError::new(ErrorKind::Broken, format!("the reply broke off: {}", causes(error)))
}

pub fn stopped(reason: &str) -> ModelError {
    ModelError::new(ErrorKind::Broken, format!("the server stopped the reply: {reason}"))
}

/// Another attempt would be paid for, and most likely run away again.
pub fn oversized(what: &str, limit: usize, unit: &str) -> ModelError {
    let message = format!("{what} is over the limit of {limit} {unit} (set `max_output_tokens`, or check the server)");
    ModelError { may_be_billed: true, ..ModelError::new(ErrorKind::Rejected, message) }
}

pub fn unfinished() -> ModelError {
    ModelError::new(ErrorKind::Broken, "the reply ended before the model had finished")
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
    ModelError { message: message.split_whitespace().collect::<Vec<_>>().join(" "), ..error }
}

fn message(json: &Value) -> String {
    let inner = json.get(0).or_else(|| ["error", "message", "detail"].iter().find_map(|key| json.get(key)));
    match (json.as_str(), inner) {
        (Some(text), _) => text.to_owned(),
        (None, Some(inner)) => message(inner),
        (None, None) => json.to_string(),
    }
}

/// Gemini gives its pause in the body.
fn retry_delay(json: &Value) -> Option<Duration> {
    let error = json.pointer("/0/error").or(json.get("error")).unwrap_or(json);
    let delay = error["details"].as_array()?.iter().find_map(|detail| detail["retryDelay"].as_str())?;
    Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse().ok()?).ok()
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
