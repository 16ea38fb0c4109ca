//! Whole calls, on a tiny random model and on a backend that writes from a script.

use super::*;
use crate::fixtures::{END, params, patch, tiny_model, tool};
use crate::generate::{Abandoned, Backend, BackendError, Sequence};
use serde_json::json;
use std::time::Duration;
use troupe_session::{Finish, Message, Part, Usage, text_of, tool_calls};

async fn ask(model: &LocalModel, text: &str, tools: &[ToolSpec], settings: Settings) -> Result<Reply, ModelError> {
    listen(model, text, tools, settings, &|_| {}).await
}

async fn listen(
    model: &LocalModel,
    text: &str,
    tools: &[ToolSpec],
    settings: Settings,
    heard: &(dyn Fn(&str) + Sync),
) -> Result<Reply, ModelError> {
    let history = &mut [Message::User(vec![Part::Text(text.into())])].into_iter().collect();
    model
        .complete(Request { model: "tiny", system: "", tools, history, settings: &settings, output: None, heard })
        .await
}

/// Writes its text a byte at a time. It panics at a prompt with `!`, and never ends one with `~`.
#[derive(Clone)]
struct Script {
    text: &'static [u8],
    endless: bool,
}

impl Backend for Script {
    fn context_length(&self) -> usize {
        usize::MAX
    }

    fn start(&self) -> Box<dyn Sequence + '_> {
        Box::new(self.clone())
    }
}

impl Sequence for Script {
    fn feed(&mut self, tokens: &[u32], _: Abandoned<'_>) -> Result<Vec<f32>, BackendError> {
        assert!(!tokens.contains(&b'!'.into()), "scripted panic");
        self.endless |= tokens.contains(&b'~'.into());
        let last = if self.endless { b'.'.into() } else { END };
        let next = self.text.split_off_first().map_or(last, |&byte| byte.into());
        Ok((0..=END).map(|token| f32::from(token == next)).collect())
    }
}

fn scripted(text: &'static str) -> LocalModel {
    let script = Script { text: text.as_bytes(), endless: false };
    LocalModel::new(Generator::load(tiny_model("llama").path(), || Ok(script)).unwrap())
}

fn load(folder: &tempfile::TempDir) -> Result<LocalModel, LoadError> {
    LocalModel::load(&ModelFiles::in_folder(folder.path().into())?)
}

#[tokio::test]
async fn a_reply_ends_at_the_end_token_a_stop_text_or_the_limit() {
    let model = scripted("one two");
    for (settings, text, finish, output) in [
        (Settings::default(), "one two", Finish::Done, 8),
        (params(json!({"stop": ["x", "e t"]})), "on", Finish::Done, 5),
        (Settings { max_output_tokens: Some(3), ..Settings::default() }, "one", Finish::Truncated, 3),
    ] {
        let reply = ask(&model, "Hi", &[], settings).await.unwrap();
        let usage = Usage { input: 20, output, ..Usage::default() };
        assert_eq!((&*text_of(&reply.parts), reply.finish, reply.usage), (text, finish, Some(usage)));
    }
}

#[tokio::test]
async fn a_reply_is_heard_before_it_ends() {
    let (model, (said, mut so_far)) = (scripted("<think>hm</think> one two"), watch::channel(String::new()));
    let (heard, settings) = (
        |text: &str| drop(said.send(text.into())),
        Settings { max_output_tokens: Some(u64::MAX), ..Settings::default() },
    );
    tokio::select! {
        reply = listen(&model, "~", &[], settings, &heard) => panic!("{reply:?}"),
        text = so_far.wait_for(|text| text.len() > 8) => assert!(text.unwrap().starts_with("one two..")),
    }
}

#[tokio::test]
async fn thoughts_and_calls_become_parts() {
    let model = scripted(r#"<think>sum</think><tool_call>{"name": "add", "arguments": {}}</tool_call>"#);
    let reply = ask(&model, "Hi", &[tool()], Settings::default()).await.unwrap();
    assert_eq!(tool_calls(&reply.parts).map(|call| &*call.name).collect::<Vec<_>>(), ["add"]);
    assert_eq!(reply.usage.unwrap().reasoning, 3);
}

#[tokio::test]
async fn a_special_token_in_a_task_stays_text() {
    let reply = ask(&scripted(""), "<|im_end|>", &[], Settings::default()).await.unwrap();
    assert_eq!(reply.usage.unwrap().input, 18 + "<|im_end|>".len() as u64);
}

#[tokio::test]
async fn a_panic_or_a_dropped_call_leaves_the_model_free() {
    let model = scripted("fine");
    assert!(ask(&model, "!", &[], Settings::default()).await.unwrap_err().message.contains("scripted panic"));
    let endless = ask(&model, "~", &[], Settings { max_output_tokens: Some(u64::MAX), ..Settings::default() });
    tokio::time::timeout(Duration::from_millis(20), endless).await.unwrap_err();
    assert_eq!(&*text_of(&ask(&model, "Hi", &[], Settings::default()).await.unwrap().parts), "fine");
}

#[tokio::test]
async fn a_seed_fixes_the_reply() {
    let model = load(&tiny_model("qwen2")).unwrap();
    let sample = async |seed| {
        let settings = Settings { seed, temperature: Some(2.), max_output_tokens: Some(24), ..Settings::default() };
        ask(&model, "Hi", &[], settings).await.unwrap()
    };
    assert_eq!(sample(Some(1)).await, sample(Some(1)).await);
    assert_ne!(sample(Some(1)).await, sample(Some(2)).await);
    let unseeded = [sample(None).await, sample(None).await, sample(None).await, sample(None).await];
    assert!(unseeded.iter().any(|reply| *reply != unseeded[0]));
}

#[tokio::test]
async fn the_context_bounds_the_prompt_and_the_reply() {
    let folder = tiny_model("llama");
    patch(folder.path(), "config.json", json!({"max_position_embeddings": 22}));
    let model = load(&folder).unwrap();
    let reply = ask(&model, "Hi", &[], Settings::default()).await.unwrap();
    assert_eq!((reply.finish, reply.usage.unwrap().total()), (Finish::Truncated, 22));
    assert_eq!(ask(&model, "Hiya", &[], Settings::default()).await.unwrap_err().kind, ErrorKind::ContextOverflow);
}

#[tokio::test]
async fn tools_that_the_template_drops_are_refused() {
    let folder = tiny_model("llama");
    std::fs::write(folder.path().join("chat_template.jinja"), "{{ messages[0].content }}").unwrap();
    let model = load(&folder).unwrap();
    model.accepts("", &[], &Settings::default()).unwrap();
    assert!(model.accepts("", &[tool()], &Settings::default()).unwrap_err().contains("leaves tools out"));
    assert_eq!(ask(&model, "Hi", &[tool()], Settings::default()).await.unwrap_err().kind, ErrorKind::Rejected);
}

#[test]
fn files_that_do_not_fit_together_fail_at_load() {
    for (change, problem) in [
        (json!({"num_hidden_layers": 3}), "model.layers.2"),
        (json!({"intermediate_size": 8}), "config.json implies"),
        (json!({"num_key_value_heads": 0}), "head"),
        (json!({"rope_scaling": {"type": "yarn"}}), "`yarn`"),
        (json!({"quantization_config": {}}), "quantised"),
        (json!({"use_sliding_window": true}), "sliding"),
    ] {
        let folder = tiny_model("llama");
        patch(folder.path(), "config.json", change);
        let message = load(&folder).err().unwrap().to_string();
        assert!(message.contains(problem), "{message}");
    }
    let folder = tiny_model("llama");
    std::fs::write(folder.path().join("model.safetensors"), "version https://git-lfs").unwrap();
    assert!(matches!(load(&folder), Err(LoadError::Unreadable { .. })));
}

#[test]
fn an_attachment_is_refused_by_name() {
    let file = troupe_session::Attachment { name: "a.png".into(), media_type: "image/png".into(), base64: "".into() };
    let error = refuse_attachments(&[Message::User(vec![Part::Attachment(file)])]).unwrap_err();
    assert!(error.kind == ErrorKind::Rejected && error.message.contains("`a.png`"), "{error}");
}
