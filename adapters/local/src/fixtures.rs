//! A tiny model with seeded random weights, for tests that download nothing.

use crate::files;
use candle_core::{DType, Device, Tensor, safetensors};
use serde_json::{Map, Value, json};
use std::collections::HashMap;
use std::path::Path;
use tempfile::TempDir;
use troupe_models::Settings;
use troupe_session::ToolSpec;

/// The last token, `<|im_end|>`. Before it come the ASCII characters, by code, and `<|im_start|>`.
pub const END: u32 = 129;

pub const TEMPLATE: &str = "\
    {% for tool in tools or [] %}{{ tool.function | tojson }}{% endfor %}\
    {% for m in messages %}<|im_start|>{{ m.role }} {{ m.reasoning_content }}{{ m.content }}\
    {% for call in m.tool_calls %}<tool_call>{{ call.function | tojson }}</tool_call>{% endfor %}\
    {{ eos_token }}{% endfor %}<|im_start|>assistant ";

pub fn tool() -> ToolSpec {
    ToolSpec { name: "add".into(), description: "Adds.".into(), parameters: r#"{"type":"object"}"#.into() }
}

pub fn params(params: Value) -> Settings {
    Settings { params: serde_json::from_value(params).unwrap(), ..Settings::default() }
}

/// Sets fields of a JSON file, which need not exist yet.
pub fn patch(folder: &Path, file: &str, fields: Value) {
    let mut json: Map<_, _> = files::read_json(&folder.join(file)).unwrap().unwrap_or_default();
    json.extend(fields.as_object().unwrap().clone());
    std::fs::write(folder.join(file), Value::from(json).to_string()).unwrap();
}

/// The architectures differ in more than they must, so that the three cover every path between them.
pub fn tiny_model(architecture: &str) -> TempDir {
    let dir = TempDir::new().unwrap();
    let folder = dir.path();
    let common = json!({
        "model_type": architecture, "vocab_size": END + 1, "hidden_size": 40, "intermediate_size": 72,
        "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 1024,
        "rms_norm_eps": 1e-5, "eos_token_id": END,
    });
    let own = match architecture {
        "llama" => json!({"tie_word_embeddings": true, "rope_theta": 500, "rope_scaling": {
            "rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0,
            "original_max_position_embeddings": 64,
        }}),
        "qwen3" => json!({"head_dim": 36, "rope_parameters": {"rope_type": "default", "rope_theta": 300}}),
        _ => json!({}),
    };
    patch(folder, files::CONFIG, common);
    patch(folder, files::CONFIG, own);
    patch(folder, files::TOKENIZER, tokenizer());
    patch(folder, files::TOKENIZER_CONFIG, json!({"chat_template": TEMPLATE, "eos_token": "<|im_end|>"}));
    safetensors::save(&weights(architecture), folder.join(files::WEIGHTS)).unwrap();
    dir
}

/// Splits the weights over two files and an index.
pub fn shard(folder: &Path) {
    let mut shards = [HashMap::new(), HashMap::new()];
    let mut index = Map::new();
    for (at, (name, tensor)) in
        safetensors::load(folder.join(files::WEIGHTS), &Device::Cpu).unwrap().drain().enumerate()
    {
        index.insert(name.clone(), format!("model-{}.safetensors", at % 2).into());
        shards[at % 2].insert(name, tensor);
    }
    for (at, shard) in shards.iter().enumerate() {
        safetensors::save(shard, folder.join(format!("model-{at}.safetensors"))).unwrap();
    }
    std::fs::remove_file(folder.join(files::WEIGHTS)).unwrap();
    patch(folder, files::SHARD_INDEX, json!({"weight_map": index}));
}

fn tokenizer() -> Value {
    let vocab: Map<_, _> = (0..128u8).map(|code| (char::from(code).into(), code.into())).collect();
    let special = |id, content| {
        json!({"id": id, "content": content, "special": true,
               "single_word": false, "lstrip": false, "rstrip": false, "normalized": false})
    };
    json!({
        "added_tokens": [special(END - 1, "<|im_start|>"), special(END, "<|im_end|>")],
        "model": {"type": "BPE", "vocab": vocab, "merges": []},
        "decoder": {"type": "Fuse"},
    })
}

fn weights(architecture: &str) -> HashMap<String, Tensor> {
    let (vocab, hidden, inner) = (END as usize + 1, 40, 72);
    let head = if architecture == "qwen3" { 36 } else { 10 };
    let dtype = if architecture == "qwen2" { DType::F16 } else { DType::BF16 };
    let mut rng = fastrand::Rng::with_seed(7);
    let mut weights = HashMap::new();
    let mut add = |name: &str, shape: &[usize]| {
        let centre = if name.contains("norm") { 1. } else { 0. };
        let values = (0..shape.iter().product()).map(|_: usize| centre + f32::from(rng.i8(..)) / 512.).collect();
        weights.insert(name.into(), Tensor::from_vec(values, shape, &Device::Cpu).unwrap().to_dtype(dtype).unwrap());
    };
    add("model.embed_tokens.weight", &[vocab, hidden]);
    add("model.norm.weight", &[hidden]);
    if architecture != "llama" {
        add("lm_head.weight", &[vocab, hidden]);
    }
    for layer in 0..2 {
        let mut add = |name: &str, shape: &[usize]| add(&format!("model.layers.{layer}.{name}"), shape);
        for (name, heads) in [("q", 4), ("k", 2), ("v", 2)] {
            add(&format!("self_attn.{name}_proj.weight"), &[heads * head, hidden]);
            match architecture {
                "qwen2" => add(&format!("self_attn.{name}_proj.bias"), &[heads * head]),
                "qwen3" if name != "v" => add(&format!("self_attn.{name}_norm.weight"), &[head]),
                _ => {}
            }
        }
        add("self_attn.o_proj.weight", &[hidden, 4 * head]);
        add("mlp.gate_proj.weight", &[inner, hidden]);
        add("mlp.up_proj.weight", &[inner, hidden]);
        add("mlp.down_proj.weight", &[hidden, inner]);
        add("input_layernorm.weight", &[hidden]);
        add("post_attention_layernorm.weight", &[hidden]);
    }
    weights
}
