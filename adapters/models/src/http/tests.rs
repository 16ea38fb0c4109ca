//! What a call makes of a server that turns a schema down, stays silent or is not there.

use super::*;
use crate::{History, openai_chat::OpenaiChat};
use serde::Deserialize;
use serde_json::json;
use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
};
use troupe_session::Message;

fn listen(patience: Duration) -> (TcpListener, HttpModel<OpenaiChat>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = Url::parse(&format!("http://{}", listener.local_addr().unwrap())).unwrap();
    let client = client_for(&url).read_timeout(patience).build().unwrap();
    let (headers, refused) = Default::default();
    (listener, HttpModel { dialect: OpenaiChat::Other, client, url, headers, key: None, refused })
}

async fn ask(model: &impl Model) -> Result<Reply, ErrorKind> {
    let schema = json!({"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]});
    let (history, settings) = (&mut History::from_iter([Message::User(Vec::new())]), &Settings::default());
    let request =
        Request { model: "m", system: "", tools: &[], history, settings, output: Some(&schema), heard: &|_| {} };
    model.complete(request).await.map_err(|error| error.kind)
}

#[tokio::test]
async fn a_schema_that_is_turned_down_is_dropped_for_good() {
    let (listener, model) = listen(Duration::from_secs(30));
    let server = std::thread::spawn(move || {
        Vec::from_iter(listener.incoming().flatten().take(3).map(|mut stream| {
            let mut reader = BufReader::new(&stream);
            reader.skip_until(b'{').unwrap();
            let body = Value::deserialize(&mut serde_json::Deserializer::from_reader(b"{".chain(reader))).unwrap();
            let has_schema = body.get("response_format").is_some();
            let head = "content-type: application/json\r\nconnection: close\r\n";
            let reply = json!({"choices": [{"finish_reason": "stop"}]});
            write!(stream, "HTTP/1.1 {} X\r\n{head}\r\n{reply}", if has_schema { 400 } else { 200 }).unwrap();
            has_schema
        }))
    });
    ask(&model).await.unwrap();
    ask(&model).await.unwrap();
    assert_eq!(server.join().unwrap(), [true, false, false]);
}

#[tokio::test]
async fn only_a_call_that_reached_the_server_may_have_been_billed() {
    let (listener, model) = listen(Duration::from_millis(500));
    assert_eq!(ask(&model).await, Err(ErrorKind::Broken));
    drop(listener);
    assert_eq!(ask(&model).await, Err(ErrorKind::Transient));
}
