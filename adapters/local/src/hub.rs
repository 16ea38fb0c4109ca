//! Downloads a model into the Hugging Face cache, in the layout that their own clients share.
//!
//! The `hf-hub` crate would bring aws-lc and a storage client for what is two requests per file.

use crate::LoadError;
use crate::files::{self, ModelFiles};
use reqwest::blocking::{Client, Response};
use reqwest::{Method, Url, redirect};
use std::error::Error;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

const MAX_REDIRECTS: usize = 10;
const DEFAULT_PATIENCE_SECS: u64 = 60;

/// How far the download of one file has come, in bytes. `total` is 0 if the server does not say.
#[derive(Debug, Clone, Copy)]
pub struct Download<'a> {
    pub file: &'a str,
    pub done: u64,
    pub total: u64,
}

/// Whether `name` is shaped like `owner/model`.
pub(crate) fn is_name(name: &str) -> bool {
    name.split_once('/').is_some_and(|(owner, model)| is_word(owner) && is_word(model))
}

/// The model and the file in a name shaped like `owner/model/file`.
pub(crate) fn file_name(name: &str) -> Option<(&str, &str)> {
    name.rsplit_once('/').filter(|(model, file)| is_name(model) && is_word(file))
}

/// Whether `text` is safe as one part of a URL or a path.
fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

pub(crate) struct Hub {
    endpoint: String,
    token: Option<String>,
    cache: PathBuf,
    offline: bool,
    /// How long the server may stay silent.
    patience: Duration,
}

impl Hub {
    pub fn from_env() -> Self {
        let text = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let path = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let caches = path("XDG_CACHE_HOME").unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(".cache"));
        let home = path("HF_HOME").unwrap_or_else(|| caches.join("huggingface"));
        let patience = text("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|secs| secs.parse::<u32>().ok());
        Self {
            endpoint: text("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into()),
            token: text("HF_TOKEN"),
            cache: path("HF_HUB_CACHE").unwrap_or_else(|| home.join("hub")),
            offline: text("HF_HUB_OFFLINE").is_some_and(|v| ["1", "on", "true", "yes"].contains(&&*v.to_lowercase())),
            patience: Duration::from_secs(patience.map_or(DEFAULT_PATIENCE_SECS, u64::from)),
        }
    }

    pub fn offline_unless(self, may_download: bool) -> Self {
        Self { offline: self.offline || !may_download, ..self }
    }

    pub fn fetch(&self, name: &str, progress: &dyn Fn(Download<'_>)) -> Result<ModelFiles, LoadError> {
        self.obtain(name, progress, ModelFiles::in_folder, |transfer| transfer.transformers_layout())
    }

    /// The folder that holds `files` of the model `name`.
    pub fn fetch_files(
        &self,
        name: &str,
        files: &[String],
        progress: &dyn Fn(Download<'_>),
    ) -> Result<PathBuf, LoadError> {
        let missing = |file: &String| LoadError::NotOnHub { name: format!("{name}/{file}"), status: 404 };
        let whole = |folder: PathBuf| match files.iter().find(|file| !folder.join(file).is_file()) {
            Some(file) => Err(missing(file)),
            None => Ok(folder),
        };
        self.obtain(name, progress, whole, |transfer| {
            files.iter().try_for_each(|file| transfer.get(file)?.then_some(()).ok_or_else(|| missing(file)))
        })
    }

    /// Runs `download` unless `read` finds all that it needs in the cached snapshot.
    fn obtain<T>(
        &self,
        name: &str,
        progress: &dyn Fn(Download<'_>),
        read: impl Fn(PathBuf) -> Result<T, LoadError>,
        download: impl FnOnce(&mut Transfer<'_>) -> Result<(), LoadError>,
    ) -> Result<T, LoadError> {
        let entry = format!("models--{}", name.replace('/', "--"));
        let root = self.cache.join(&entry);
        let main = root.join("refs/main");
        let cached = || read(root.join("snapshots").join(fs::read_to_string(&main).ok()?.trim())).ok();
        if let Some(found) = cached() {
            return Ok(found);
        }
        if self.offline {
            return Err(LoadError::Offline { name: name.into() });
        }
        // Two runs that start together download once: the second waits here, then finds the model.
        let lock = self.cache.join(".locks").join(entry).join("troupe.lock");
        let _held = write_at(&lock, |path| File::create(path).and_then(|file| file.lock().map(|()| file)))?;
        if let Some(found) = cached() {
            return Ok(found);
        }
        let mut transfer = Transfer { hub: self, client: self.client()?, name, root, commit: None, progress };
        download(&mut transfer)?;
        write_at(&main, |path| fs::write(path, transfer.revision()))?;
        read(transfer.snapshot())
    }

    fn client(&self) -> Result<Client, LoadError> {
        troupe_models::prepare_tls();
        Client::builder()
            .user_agent(concat!("troupe/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .timeout(self.patience)
            .build()
            .map_err(|error| failed(&self.endpoint, error))
    }
}

struct Transfer<'a> {
    hub: &'a Hub,
    client: Client,
    name: &'a str,
    root: PathBuf,
    /// Set by the first answer, so that a push during the download cannot mix two versions.
    commit: Option<String>,
    progress: &'a dyn Fn(Download<'_>),
}

struct Answer {
    response: Response,
    /// The name of the file's blob in the cache.
    etag: Option<String>,
}

impl Transfer<'_> {
    fn transformers_layout(&mut self) -> Result<(), LoadError> {
        if !self.get(files::CONFIG)? {
            return Err(LoadError::NotOnHub { name: self.name.into(), status: 404 });
        }
        // Refuse an architecture now, not after gigabytes.
        crate::candle::Config::read(&self.snapshot())?;
        self.require(files::TOKENIZER)?;
        for file in [files::TOKENIZER_CONFIG, files::GENERATION_CONFIG, files::CHAT_TEMPLATE, files::SHARD_INDEX] {
            self.get(file)?;
        }
        // The weights come last, so a snapshot that has them has the optional files too.
        for file in files::weight_names(&self.snapshot())? {
            self.require(&file)?;
        }
        Ok(())
    }

    fn revision(&self) -> &str {
        self.commit.as_deref().unwrap_or("main")
    }

    fn snapshot(&self) -> PathBuf {
        self.root.join("snapshots").join(self.revision())
    }

    fn require(&mut self, file: &str) -> Result<(), LoadError> {
        self.get(file)?
            .then_some(())
            .ok_or_else(|| LoadError::MissingFile { model: self.name.into(), file: file.into() })
    }

    /// Puts `file` in the snapshot, and says whether the model has such a file.
    fn get(&mut self, file: &str) -> Result<bool, LoadError> {
        let url =
            format!("{}/{}/resolve/{}/{file}", self.hub.endpoint.trim_end_matches('/'), self.name, self.revision());
        // Mirrors are only sure to describe a file in answer to HEAD, which is how the official clients ask.
        let Some(Answer { etag, .. }) = self.ask(Method::HEAD, &url)? else { return Ok(false) };
        let etag = etag
            .filter(|_| self.commit.is_some())
            .ok_or_else(|| failed(&url, "the answer lacks a hub's ETag and X-Repo-Commit headers"))?;
        let blob = self.root.join("blobs").join(&etag);
        let link = self.snapshot().join(file);
        if !link.exists() {
            if !blob.exists() {
                let answer = self.ask(Method::GET, &url)?.ok_or_else(|| failed(&url, "the file has gone"))?;
                self.save(answer.response, &url, file, &blob)?;
            }
            write_at(&link, |path| link_blob(&etag, path).or_else(|_| fs::rename(&blob, path)))?;
        }
        Ok(true)
    }

    /// `None` when there is no such file.
    fn ask(&mut self, method: Method, url: &str) -> Result<Option<Answer>, LoadError> {
        let answer = self.follow(method, url).map_err(|error| failed(url, error))?;
        match answer.response.status().as_u16() {
            200 => Ok(Some(answer)),
            404 => Ok(None),
            status @ (401 | 403) => Err(LoadError::NotOnHub { name: self.name.into(), status }),
            status => Err(failed(url, format!("the server answered HTTP {status}"))),
        }
    }

    /// Follows redirects by hand: the commit and the blob's name are on the hub's answer, not on the CDN's.
    fn follow(&mut self, method: Method, url: &str) -> Result<Answer, Box<dyn Error>> {
        let mut url = Url::parse(url)?;
        let hub = url.origin();
        let mut etag = None;
        for _ in 0..MAX_REDIRECTS {
            let mut request = self.client.request(method.clone(), url.clone()).header("accept-encoding", "identity");
            if let Some(token) = self.hub.token.as_ref().filter(|_| url.origin() == hub) {
                request = request.bearer_auth(token.trim());
            }
            let response = request.send().map_err(reqwest::Error::without_url)?;
            let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
            let word = |name| {
                header(name).map(|v| v.trim_start_matches("W/").trim_matches('"').to_owned()).filter(|v| is_word(v))
            };
            self.commit = self.commit.take().or_else(|| word("x-repo-commit"));
            etag = etag.or_else(|| word("x-linked-etag"));
            match header("location").filter(|_| response.status().is_redirection()) {
                Some(location) => url = url.join(location)?,
                None => {
                    let etag = etag.or_else(|| word("etag"));
                    return Ok(Answer { response, etag });
                }
            }
        }
        Err("too many redirects".into())
    }

    fn save(&self, mut response: Response, url: &str, file: &str, blob: &Path) -> Result<(), LoadError> {
        // Not `.incomplete`, which the Python client appends to under a lock of its own.
        let partial = blob.with_added_extension("partial");
        let unwritable = |cause| LoadError::Cache { path: partial.clone(), cause };
        let mut out = write_at(&partial, |path| File::create(path))?;
        let mut download = Download { file, done: 0, total: response.content_length().unwrap_or(0) };
        let mut buffer = vec![0; 1 << 18];
        loop {
            (self.progress)(download);
            let count = response.read(&mut buffer).map_err(|error| failed(url, error))?;
            if count == 0 {
                return out.sync_all().and_then(|()| fs::rename(&partial, blob)).map_err(unwritable);
            }
            out.write_all(&buffer[..count]).map_err(unwritable)?;
            download.done += count as u64;
        }
    }
}

#[cfg(unix)]
fn link_blob(etag: &str, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(Path::new("../../blobs").join(etag), link)
}

#[cfg(not(unix))]
fn link_blob(_: &str, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Runs `write` once the folder of `path` exists.
fn write_at<T>(path: &Path, write: impl FnOnce(&Path) -> io::Result<T>) -> Result<T, LoadError> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder.and_then(|()| write(path)).map_err(|cause| LoadError::Cache { path: path.into(), cause })
}

/// The outer layers of a network error say only that a request failed, so this reports the innermost.
fn failed(url: &str, error: impl Into<Box<dyn Error>>) -> LoadError {
    let error = error.into();
    let innermost = std::iter::successors(Some(&*error), |&error| error.source()).last();
    LoadError::Download { url: url.into(), cause: innermost.unwrap_or(&*error).to_string() }
}

#[cfg(test)]
mod tests;
