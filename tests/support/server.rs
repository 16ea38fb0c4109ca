//! A model server on loopback that sends exactly the bytes that a test gives it.

use serde_json::{Value, json};
use std::{
    collections::HashMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

pub struct Server {
    pub url: String,
    received: Arc<Mutex<Vec<Received>>>,
}

#[derive(Debug, Clone)]
pub struct Received {
    /// How many requests came before.
    pub number: usize,
    pub path: String,
    pub headers: HashMap<String, String>,
    pub body: Value,
    pub bytes: Vec<u8>,
}

#[derive(Clone)]
pub struct Response {
    status: u16,
    headers: Vec<(&'static str, String)>,
    /// Each is sent as a packet of its own.
    packets: Vec<Vec<u8>>,
    /// Keeps the connection open, and silent, after the last packet.
    hangs: bool,
}

impl Server {
    pub fn start(respond: impl Fn(&Received) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}/v1", listener.local_addr().unwrap()), received: Arc::default() };
        let shared = Arc::new((respond, server.received.clone()));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = shared.clone();
                thread::spawn(move || serve(&stream, &shared.0, &shared.1));
            }
        });
        server
    }

    /// Gives `responses` in order, and then the last again.
    pub fn sequence(responses: Vec<Response>) -> Self {
        Self::start(move |request| responses[request.number.min(responses.len() - 1)].clone())
    }

    pub fn received(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }
}

fn serve(
    mut stream: &TcpStream,
    respond: &dyn Fn(&Received) -> Response,
    log: &Mutex<Vec<Received>>,
) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream);
    loop {
        let head: Vec<String> =
            reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else { return Ok(()) };
        let headers = head.iter().filter_map(|line| line.split_once(": "));
        let headers: HashMap<_, _> = headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
        let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body)?;
        let request = {
            let mut log = log.lock().unwrap();
            let request = Received {
                number: log.len(),
                path: path.into(),
                headers,
                body: serde_json::from_slice(&body).unwrap_or_default(),
                bytes: body,
            };
            log.push(request.clone());
            request
        };
        let response = respond(&request);
        let headers: String = response.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        stream.write_all(
            format!("HTTP/1.1 {} X\r\n{headers}transfer-encoding: chunked\r\n\r\n", response.status).as_bytes(),
        )?;
        for packet in response.packets.iter().filter(|packet| !packet.is_empty()) {
            stream.write_all(&[format!("{:x}\r\n", packet.len()).as_bytes(), packet, b"\r\n"].concat())?;
        }
        if response.hangs {
            thread::sleep(Duration::from_secs(120));
        }
        stream.write_all(b"0\r\n\r\n")?;
    }
}

impl Received {
    pub fn model(&self) -> &str {
        self.body["model"].as_str().unwrap()
    }

    /// The text of each message in `role`.
    pub fn said(&self, role: &str) -> Vec<&str> {
        let messages = self.body["messages"].as_array().unwrap().iter().filter(|message| message["role"] == role);
        messages.map(|message| message["content"].as_str().unwrap_or_default()).collect()
    }
}

impl Response {
    pub fn stream(text: &str) -> Self {
        Self {
            status: 200,
            headers: vec![("content-type", "text/event-stream".into())],
            packets: vec![text.into()],
            hangs: false,
        }
    }

    pub fn page(html: &str) -> Self {
        Self { headers: vec![("content-type", "text/html".into())], ..Self::stream(html) }
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self { status, headers: vec![("content-type", "application/json".into())], ..Self::stream(&body.to_string()) }
    }

    /// A chat completion's events, with 10 tokens in and 5 out.
    pub fn chunks(deltas: &[Value], finish: &str) -> Self {
        let chunks =
            deltas.iter().map(|delta| json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]}));
        let end = json!({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]});
        let usage = json!({"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 5}});
        Self::stream(
            &(chunks.chain([end, usage]).map(|chunk| format!("data: {chunk}\n\n")).collect::<String>()
                + "data: [DONE]\n\n"),
        )
    }

    pub fn text(text: &str) -> Self {
        Self::chunks(&[json!({"role": "assistant", "content": text})], "stop")
    }

    pub fn tool(name: &str, arguments: Value) -> Self {
        let call = json!({"index": 0, "id": "call_1", "function": {"name": name, "arguments": arguments.to_string()}});
        Self::chunks(&[json!({"tool_calls": [call]})], "tool_calls")
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub fn edited(self, edit: impl Fn(String) -> String) -> Self {
        Self { packets: vec![edit(String::from_utf8(self.packets.concat()).unwrap()).into()], ..self }
    }

    pub fn byte_by_byte(self) -> Self {
        Self { packets: self.packets.concat().into_iter().map(|byte| vec![byte]).collect(), ..self }
    }

    pub fn then_hang(self) -> Self {
        Self { hangs: true, ..self }
    }
}
