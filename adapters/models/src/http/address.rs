//! A provider's address and key, from the scenario and the environment.

use reqwest::Url;
use std::net::IpAddr;
use troupe_scenarios::{Problem, Provider};

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub fn key(provider: &Provider) -> Result<Option<String>, Problem> {
    let read = |name: &String| {
        let problem = || {
            provider.origin.problem(format_args!("the provider `{}` needs a key, and {name} is not set", provider.name))
        };
        variable(name).ok_or_else(|| problem().help(format_args!("run `export {name}=…` with your key first")))
    };
    provider.api_key_env.as_ref().map(read).transpose()
}

pub fn base(provider: &Provider) -> Result<Url, Problem> {
    let (source, address) = match provider.base_url_env.and_then(|name| Some((name, variable(name)?))) {
        Some((name @ "OLLAMA_HOST", host)) => (name, ollama(&host)),
        Some(overridden) => overridden,
        None => ("`base_url`", provider.base_url.clone().unwrap_or_default()),
    };
    Url::parse(&address).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
        let problem =
            provider.origin.problem(format_args!("{source} of the provider `{}` is not a web address", provider.name));
        problem.help("write it in full, as in `http://127.0.0.1:8080/v1`")
    })
}

/// Ollama's variable names a host, often with no scheme or port.
fn ollama(host: &str) -> String {
    let host = host.trim_end_matches('/').trim_end_matches("/v1");
    match (host.contains("://"), host.rsplit(']').next().is_some_and(|rest| rest.contains(':'))) {
        (true, _) => format!("{host}/v1"),
        (false, true) => format!("http://{host}/v1"),
        (false, false) => format!("http://{host}:11434/v1"),
    }
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

#[test]
fn ollama_hosts_are_completed() {
    assert_eq!(ollama("box"), "http://box:11434/v1");
    assert_eq!(ollama("[::1]:9"), "http://[::1]:9/v1");
    assert_eq!(ollama("https://box/"), "https://box/v1");
}
