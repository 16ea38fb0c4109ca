//! The variables that a command sees: a list of what is let through, never of what is kept out.

use std::{collections::BTreeMap, path::Path};

/// Variables that say where a toolchain is installed.
pub(crate) const TOOLCHAIN_HOMES: &str =
    "RUSTUP_HOME PYENV_ROOT RBENV_ROOT NVM_DIR JAVA_HOME MAVEN_HOME GRADLE_HOME GOROOT DOTNET_ROOT";

/// Variables that name trusted certificates.
pub(crate) const CERTIFICATES: &str = "SSL_CERT_FILE SSL_CERT_DIR NIX_SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE \
    PIP_CERT NODE_EXTRA_CA_CERTS NPM_CONFIG_CAFILE GIT_SSL_CAINFO GIT_SSL_CAPATH CARGO_HTTP_CAINFO";

const SETTINGS: &str = "LANG LANGUAGE TZ USER LOGNAME RUSTUP_TOOLCHAIN PYENV_VERSION RBENV_VERSION GOTOOLCHAIN";

/// Matched in either case, since proxies and npm's settings are commonly written in both.
const ROUTES: &str = "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_FIND_LINKS \
    PIP_TRUSTED_HOST PIP_PROXY UV_INDEX UV_DEFAULT_INDEX UV_INDEX_URL UV_EXTRA_INDEX_URL UV_NATIVE_TLS \
    NPM_CONFIG_REGISTRY NPM_CONFIG_PROXY NPM_CONFIG_HTTPS_PROXY YARN_REGISTRY YARN_NPM_REGISTRY_SERVER \
    COREPACK_NPM_REGISTRY CARGO_HTTP_PROXY GOPROXY GONOPROXY GOPRIVATE GOSUMDB GONOSUMDB";

const LOCALE: &str = "LC_ALL LC_COLLATE LC_CTYPE LC_MESSAGES LC_MONETARY LC_NUMERIC LC_TIME";

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// The whole environment of a command, sorted by name. `pass` names the host's variables that go through as they are.
pub fn environment(
    host: &[(String, String)],
    home: &Path,
    tmp: &Path,
    network: bool,
    pass: &[String],
) -> Vec<(String, String)> {
    let (home, tmp) = (home.display(), tmp.display());
    // The command's own folders come last, so that what it installs cannot stand in for a grader's tools.
    let path = format!("{}:{home}/.local/bin:{home}/.cargo/bin:{home}/go/bin", search_path(host).join(":"));
    let mut variables = BTreeMap::from([
        ("PATH", path),
        ("HOME", home.to_string()),
        ("TMPDIR", tmp.to_string()),
        ("LANG", "C.UTF-8".into()),
        ("TERM", "dumb".into()),
        ("CARGO_HOME", format!("{home}/.cargo")),
        ("PYTHONUSERBASE", format!("{home}/.local")),
        ("GOPATH", format!("{home}/go")),
        // Java takes neither folder from the environment.
        ("JAVA_TOOL_OPTIONS", format!(r#"-Duser.home="{home}" -Djava.io.tmpdir="{tmp}""#)),
        // As root, tar restores owners, which takes a capability that commands lack.
        ("TAR_OPTIONS", "--no-same-owner".into()),
    ]);
    if let Some(host_home) = lookup(host, "HOME") {
        variables.insert("RUSTUP_HOME", format!("{host_home}/.rustup"));
    }
    if search_path(host).iter().any(|folder| folder.contains("pyenv")) {
        // pyenv's wrapper fails a `pip install` that worked when it cannot rewrite its shims. Bash prefers a function.
        variables.insert("BASH_FUNC_pyenv-rehash%%", "() { :; }".into());
    }
    if !network {
        // Otherwise cargo retries the index instead of using what is already fetched.
        variables.insert("CARGO_NET_OFFLINE", "true".into());
    }
    for (name, value) in host {
        let local = [TOOLCHAIN_HOMES, SETTINGS, LOCALE].iter().any(|names| lists(names, name));
        if local || pass.contains(name) || network && is_route(name) && !embeds_credentials(value) {
            variables.insert(name, value.clone());
        }
    }
    variables.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

pub(crate) fn lookup<'a>(host: &'a [(String, String)], name: &str) -> Option<&'a str> {
    host.iter().rfind(|(other, value)| other == name && !value.is_empty()).map(|(_, value)| value.as_str())
}

/// The host's `PATH` without its relative entries, which would mean the workspace.
pub(crate) fn search_path(host: &[(String, String)]) -> Vec<&str> {
    let folders = lookup(host, "PATH").unwrap_or_default().split(':').filter(|folder| folder.starts_with('/'));
    let folders: Vec<_> = folders.collect();
    if folders.is_empty() { DEFAULT_PATH.split(':').collect() } else { folders }
}

fn lists(names: &str, name: &str) -> bool {
    names.split(' ').any(|listed| listed == name)
}

fn is_route(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    lists(ROUTES, &name)
        || lists(CERTIFICATES, &name)
        || name.starts_with("CARGO_REGISTRIES_") && name.ends_with("_INDEX")
}

/// Whether an address has a user or a query, the two places where a token usually goes.
fn embeds_credentials(value: &str) -> bool {
    !value.starts_with('/') && value.contains(['@', '?']) || value.contains("://") && value.contains('@')
}
