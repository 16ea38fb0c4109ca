//! Starts `llama-server` on a Unix socket, and tells when it has died and why.

use super::file::{Gguf, Slots};
use crate::{LoadError, machine};
use reqwest::{Client, Url};
use serde_json::Value;
use std::collections::{BTreeMap, VecDeque};
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::sync::watch;
use troupe_sandbox::{Child, Launch};

/// Large weights on a slow disk take minutes.
const STARTUP: Duration = Duration::from_secs(600);
const POLL: Duration = Duration::from_millis(25);
const KEPT_LINES: usize = 4;
/// The variables, by prefix, that find the server's libraries and devices or tune it. Keys are not among them.
const PASSED: &str = "PATH HOME TMPDIR LD_ DYLD_ LLAMA_ARG_ GGML_ OMP_ MKL_ CUDA_ HIP_ HSA_ ROCR_ ONEAPI_ VK_";

/// How to start the server for one model, as often as it takes.
pub(super) struct Server {
    launch: Launch,
    client: Client,
    address: Url,
    architecture: String,
    pub socket: PathBuf,
    /// Only its owner can enter, which is all that guards the socket.
    _folder: TempDir,
}

/// Dropping it kills the server.
pub(super) struct Process {
    _child: Child,
    pub end: End,
}

/// Holds the server's last words once it has ended.
#[derive(Clone)]
pub(super) struct End(watch::Receiver<Option<String>>);

pub(crate) fn program() -> Result<PathBuf, LoadError> {
    let named = std::env::var("TROUPE_LLAMA_SERVER").ok().filter(|path| !path.is_empty());
    which::which(named.as_deref().unwrap_or("llama-server")).map_err(|_| {
        LoadError::NoLlamaServer(named.map_or("it is not on PATH".into(), |path| format!("{path} is not a program")))
    })
}

impl Server {
    pub fn new(file: &Gguf, slots: Slots) -> Result<Self, LoadError> {
        let private = Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("troupe-").permissions(private).tempdir().map_err(failed)?;
        // The server takes a host for a socket only if it ends in `.sock`.
        let socket = folder.path().join("llama.sock");
        if std::os::unix::net::SocketAddr::from_pathname(&socket).is_err() {
            return Err(LoadError::LongSocket(socket));
        }
        let text = |path: &Path| path.display().to_string();
        let template = Some(file.template()).filter(|path| path.is_file());
        let options = [
            ("--model", text(&file.path)),
            ("--host", text(&socket)),
            ("--parallel", slots.count.to_string()),
            ("--ctx-size", (slots.count * slots.context).to_string()),
        ];
        let mut argv = vec![text(&program()?), "--jinja".into()];
        for (name, value) in options.into_iter().chain(template.map(|path| ("--chat-template-file", text(&path)))) {
            argv.extend([name.into(), value]);
        }
        let address = Url::parse("http://localhost").map_err(failed)?;
        Ok(Self {
            launch: Launch { argv, env: environment(), ..Launch::default() },
            client: troupe_models::client_for(&address)
                .unix_socket(&*socket)
                .timeout(STARTUP)
                .build()
                .map_err(failed)?,
            architecture: file.architecture.clone(),
            address,
            socket,
            _folder: folder,
        })
    }

    /// Returns once the model is loaded.
    pub async fn start(&self) -> Result<Process, LoadError> {
        // A server that was killed leaves its socket, on which the next could not listen.
        let _ = std::fs::remove_file(&self.socket);
        let mut child = self.launch.spawn().await.map_err(failed)?;
        let (ended, end) = watch::channel(None);
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        tokio::spawn(async move { ended.send(Some(tokio::join!(last_words(stdout), last_words(stderr)).1)) });
        let end = End(end);
        let ready = async {
            while !self.is_ready().await {
                tokio::time::sleep(POLL).await;
            }
        };
        tokio::select! {
            () = ready => Ok(Process { _child: child, end }),
            ended = end.within(STARTUP) => Err(match ended {
                Some(said) if said.contains("unknown model architecture") => {
                    LoadError::GgufArchitecture(self.architecture.clone())
                }
                Some(said) => failed(said),
                None => failed(format_args!("it was not ready after {} s", STARTUP.as_secs())),
            }),
        }
    }

    async fn is_ready(&self) -> bool {
        let answer = self.client.get(format!("{}health", self.address)).send().await;
        answer.is_ok_and(|answer| answer.status().is_success())
    }

    /// The prompt that the server would make of a chat request.
    pub async fn render(&self, request: &Value) -> Result<String, String> {
        let post = self.client.post(format!("{}apply-template", self.address));
        let answer = post.header("content-type", "application/json").body(request.to_string()).send().await;
        let body = answer.map_err(|e| e.to_string())?.text().await.map_err(|e| e.to_string())?;
        let json: Value = serde_json::from_str(&body).unwrap_or_default();
        let prompt = json["prompt"].as_str().ok_or_else(|| json["error"]["message"].as_str().unwrap_or(&body))?;
        Ok(prompt.into())
    }
}

impl End {
    pub fn has_come(&self) -> bool {
        self.0.borrow().is_some()
    }

    /// The server's last words, if it ends in `time`.
    pub async fn within(&self, time: Duration) -> Option<String> {
        tokio::time::timeout(time, self.0.clone().wait_for(Option::is_some)).await.ok()?.ok()?.clone()
    }
}

/// The defaults are variables so that the user's own win, and so that an older server passes over those it lacks.
fn environment() -> Vec<(String, String)> {
    let mut variables = BTreeMap::from([
        ("LLAMA_ARG_THREADS".into(), machine::threads().to_string()),
        // Its store of past prompts would grow by gigabytes beyond what the slots were sized for.
        ("LLAMA_ARG_CACHE_RAM".into(), "0".into()),
    ]);
    let own = std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    variables.extend(own.filter(|(name, _)| PASSED.split(' ').any(|prefix| name.starts_with(prefix))));
    variables.into_iter().collect()
}

/// Drains a log, and gives its last errors, or else its last line.
async fn last_words(log: Option<impl AsyncRead + Unpin>) -> String {
    let Some(log) = log else { return String::new() };
    let (mut lines, mut errors, mut last) =
        (BufReader::new(log).split(b'\n'), VecDeque::new(), "it said nothing".into());
    while let Ok(Some(line)) = lines.next_segment().await {
        last = String::from_utf8_lossy(&line).trim().to_owned();
        if last.to_lowercase().contains("error") {
            errors.truncate(KEPT_LINES - 1);
            errors.push_front(last.clone());
        }
    }
    if errors.is_empty() { last } else { Vec::from_iter(errors.into_iter().rev()).join("; ") }
}

fn failed(cause: impl std::fmt::Display) -> LoadError {
    LoadError::LlamaServer(cause.to_string())
}
