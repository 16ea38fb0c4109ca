//! Amp, over `--stream-json`. One process takes one prompt, and the next goes on with its thread.

use crate::{
    Ending, Failure, Happening, Speaker, ToolUse,
    reports::{items, string, words},
};
use async_trait::async_trait;
use serde_json::{Value, json};
use std::collections::VecDeque;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, Split};
use troupe_session::{Finish, Part, Usage};

pub struct Amp<I, O> {
    stdin: Option<I>,
    lines: Split<BufReader<O>>,
    version: String,
    calls: Vec<Value>,
    due: VecDeque<Happening>,
    usage: Option<Usage>,
    model: Option<String>,
    /// Since its last tool call.
    has_spoken: bool,
}

pub fn amp_arguments(thread: Option<&str>) -> Vec<String> {
    let continued = thread.into_iter().flat_map(|thread| ["threads", "continue", thread]);
    continued.chain(["--execute", "--stream-json", "--stream-json-input"]).map(str::to_owned).collect()
}

impl<I, O: AsyncRead + Unpin> Amp<I, O> {
    pub fn new(stdin: I, stdout: O, version: String) -> Self {
        let (calls, due, usage, model) = Default::default();
        Self {
            stdin: Some(stdin),
            lines: BufReader::new(stdout).split(b'\n'),
            version,
            calls,
            due,
            usage,
            model,
            has_spoken: false,
        }
    }

    fn read(&mut self, line: &Value) -> Result<(), Failure> {
        match line["type"].as_str() {
            Some("system") if line["subtype"] == "init" => self.due.push_back(Happening::Session {
                id: words(&line["session_id"]),
                version: self.version.clone(),
                tools: items(&line["tools"]).filter_map(string).collect(),
            }),
            Some("system" | "result") if line["is_error"] == true || line["error"].is_string() => {
                return Err(Failure::from_words(words(line.get("error").unwrap_or(&line["result"]))));
            }
            Some("result") => {
                self.due.extend(string(&line["result"]).filter(|_| !self.has_spoken).map(Happening::Text));
                let (usage, model) = (self.usage.or(usage(&line["usage"])), self.model.take());
                self.due.push_back(Happening::Ended(Ending {
                    finish: Finish::Done,
                    was_cancelled: false,
                    usage,
                    model,
                }));
            }
            Some(role @ ("assistant" | "user")) => {
                let (message, is_own) = (&line["message"], role == "assistant" && line["parent_tool_use_id"].is_null());
                usage(&message["usage"]).into_iter().for_each(|used| self.usage.get_or_insert_default().add(&used));
                self.model = string(&message["model"]).filter(|_| is_own).or(self.model.take());
                let happenings =
                    Vec::from_iter(items(&message["content"]).filter_map(|block| self.block(block, is_own)));
                self.due.extend(happenings);
            }
            _ => {}
        }
        Ok(())
    }

    /// What a subagent says is not `is_own`, and no part of the reply.
    fn block(&mut self, block: &Value, is_own: bool) -> Option<Happening> {
        match block["type"].as_str()? {
            "text" if is_own => string(&block["text"]).map(Happening::Text).inspect(|_| self.has_spoken = true),
            "thinking" if is_own => string(&block["thinking"]).map(Happening::Thought),
            "tool_use" => {
                self.calls.push(block.clone());
                None
            }
            "tool_result" => {
                let call = self.calls.remove(self.calls.iter().position(|call| call["id"] == block["tool_use_id"])?);
                self.has_spoken = false;
                Some(Happening::Used(ToolUse {
                    id: words(&call["id"]),
                    tool: words(&call["name"]),
                    input: call["input"].clone(),
                    output: words(&block["content"]),
                    failed: block["is_error"] == true,
                }))
            }
            _ => None,
        }
    }
}

#[async_trait]
impl<I: AsyncWrite + Unpin + Send, O: AsyncRead + Unpin + Send> Speaker for Amp<I, O> {
    async fn prompt(&mut self, parts: &[Part]) -> Result<(), Failure> {
        let block = |part: &Part| match part {
            Part::Text(text) => Ok(json!({"type": "text", "text": text})),
            _ => Err(Failure::Unable("it takes only text, and the task has an image or a PDF".into())),
        };
        let content = parts.iter().map(block).collect::<Result<Vec<_>, _>>()?;
        let line = format!("{}\n", json!({"type": "user", "message": {"role": "user", "content": content}}));
        if let Some(mut stdin) = self.stdin.take() {
            // If it has gone, its output says why.
            let _ = stdin.write_all(line.as_bytes()).await;
        }
        Ok(())
    }

    async fn next(&mut self) -> Result<Happening, Failure> {
        if self.due.is_empty() {
            let line = self.lines.next_segment().await.ok().flatten();
            let line = line.ok_or_else(|| Failure::Broke("it ended without a result".into()))?;
            self.read(&serde_json::from_slice(&line).unwrap_or_default())?;
        }
        Ok(self.due.pop_front().unwrap_or(Happening::Stirred))
    }
}

fn usage(reported: &Value) -> Option<Usage> {
    let [input, output, cache_read, cache_write] =
        ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"]
            .map(|key| reported[key].as_u64().unwrap_or(0).min(u64::MAX / 8));
    let input = input + cache_read + cache_write;
    reported.is_object().then_some(Usage { input, output, cache_read, cache_write, reasoning: 0 })
}
