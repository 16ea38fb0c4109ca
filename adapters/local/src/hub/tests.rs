//! Downloads from a mock hub that, like the real one, redirects to another origin for the bytes.

use super::*;
use crate::fixtures::{patch, shard, tiny_model};
use crate::model::LocalModel;
use serde_json::json;
use std::cell::RefCell;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use tempfile::TempDir;

type Log = Arc<Mutex<Vec<String>>>;

/// Answers each request by the name of the file that it asks for, and logs the request's head.
fn serve(answer: impl Fn(&str) -> Vec<u8> + Send + 'static) -> (String, Log) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, log) = (format!("http://{}", listener.local_addr().unwrap()), Log::default());
    let heads = log.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
            let bytes = answer(head.split(' ').nth(1).unwrap().rsplit('/').next().unwrap());
            heads.lock().unwrap().push(head);
            let _ = stream.write_all(&bytes);
        }
    });
    (url, log)
}

fn head(status: u16, headers: &str, length: usize) -> Vec<u8> {
    format!("HTTP/1.1 {status} -\r\n{headers}connection: close\r\ncontent-length: {length}\r\n\r\n").into()
}

struct Mock {
    hub: Hub,
    hub_log: Log,
    cdn_log: Log,
    cut_weights: Arc<AtomicBool>,
    _cache: TempDir,
}

fn mock(model: &Path) -> Mock {
    let cut_weights = Arc::new(AtomicBool::new(false));
    let (folder, cut) = (model.to_owned(), cut_weights.clone());
    let (cdn, cdn_log) = serve(move |file| {
        let body = fs::read(folder.join(file)).unwrap();
        let sent = if cut.load(SeqCst) && file.ends_with("safetensors") { body.len() / 2 } else { body.len() };
        [&head(200, "etag: \"cdn\"\r\n", body.len()), &body[..sent]].concat()
    });
    let folder = model.to_owned();
    let (endpoint, hub_log) = serve(move |file| {
        let headers = format!("x-repo-commit: c0ffee\r\nx-linked-etag: \"tag-{file}\"\r\nlocation: {cdn}/{file}\r\n");
        if folder.join(file).exists() { head(302, &headers, 0) } else { head(404, "", 0) }
    });
    let cache = TempDir::new().unwrap();
    let patience = Duration::from_secs(30);
    let hub = Hub { endpoint, token: Some("made-up".into()), cache: cache.path().into(), offline: false, patience };
    Mock { hub, hub_log, cdn_log, cut_weights, _cache: cache }
}

#[test]
fn a_sharded_model_downloads_once() {
    let model = tiny_model("qwen3");
    shard(model.path());
    let mock = mock(model.path());
    let finished = RefCell::new(Vec::new());
    let progress = |d: Download<'_>| finished.borrow_mut().extend((d.done == d.total).then(|| d.file.to_owned()));
    let files = mock.hub.fetch("acme/tiny", &progress).unwrap();
    assert_eq!(files.folder(), mock.hub.cache.join("models--acme--tiny/snapshots/c0ffee"));
    assert_eq!(finished.borrow().last().unwrap(), "model-1.safetensors");
    LocalModel::load(&files).unwrap();

    let asked = std::mem::take(&mut *mock.hub_log.lock().unwrap());
    assert!(asked[2..].iter().all(|head| head.contains("/resolve/c0ffee/") && head.contains("Bearer made-up")));
    assert!(mock.cdn_log.lock().unwrap().iter().all(|head| !head.contains("made-up")));
    assert_eq!(mock.hub.fetch("acme/tiny", &progress).unwrap(), files);
    assert!(mock.hub_log.lock().unwrap().is_empty());
}

#[test]
fn a_cut_download_is_never_taken_for_the_model() {
    let model = tiny_model("llama");
    let mock = mock(model.path());
    mock.cut_weights.store(true, SeqCst);
    assert!(matches!(mock.hub.fetch("acme/tiny", &|_| ()), Err(LoadError::Download { .. })));
    mock.cut_weights.store(false, SeqCst);
    LocalModel::load(&mock.hub.fetch("acme/tiny", &|_| ()).unwrap()).unwrap();
}

#[test]
fn a_hopeless_download_stops_early() {
    let model = tiny_model("llama");
    let mut mock = mock(model.path());
    patch(model.path(), files::CONFIG, json!({"model_type": "mamba"}));
    assert!(matches!(mock.hub.fetch("acme/tiny", &|_| ()), Err(LoadError::Unsupported { .. })));
    assert_eq!(mock.hub_log.lock().unwrap().len(), 2);
    fs::remove_file(model.path().join(files::CONFIG)).unwrap();
    assert!(matches!(mock.hub.fetch("acme/typo", &|_| ()), Err(LoadError::NotOnHub { status: 404, .. })));
    mock.hub.offline = true;
    assert!(matches!(mock.hub.fetch("acme/tiny", &|_| ()), Err(LoadError::Offline { .. })));
}

#[test]
fn a_single_file_downloads_once() {
    let model = TempDir::new().unwrap();
    fs::write(model.path().join("a.gguf"), "weights").unwrap();
    let mut mock = mock(model.path());
    let fetch = |hub: &Hub, file: &str| hub.fetch_files("acme/tiny", &[file.into()], &|_| ());
    let folder = fetch(&mock.hub, "a.gguf").unwrap();
    assert_eq!(fs::read(folder.join("a.gguf")).unwrap(), b"weights");
    assert!(matches!(fetch(&mock.hub, "b.gguf"), Err(LoadError::NotOnHub { status: 404, .. })));
    mock.hub.offline = true;
    assert_eq!(fetch(&mock.hub, "a.gguf").unwrap(), folder);
}
