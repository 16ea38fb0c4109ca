//! The files of a model in the transformers layout.

use crate::LoadError;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

pub(crate) const CONFIG: &str = "config.json";
pub(crate) const GENERATION_CONFIG: &str = "generation_config.json";
pub(crate) const TOKENIZER: &str = "tokenizer.json";
pub(crate) const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
pub(crate) const CHAT_TEMPLATE: &str = "chat_template.jinja";
pub(crate) const WEIGHTS: &str = "model.safetensors";
pub(crate) const SHARD_INDEX: &str = "model.safetensors.index.json";

/// A folder that was seen to hold a model's configuration, tokenizer and weights.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct ModelFiles {
    folder: PathBuf,
    weights: Vec<PathBuf>,
}

impl ModelFiles {
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn weights(&self) -> &[PathBuf] {
        &self.weights
    }

    pub(crate) fn in_folder(folder: PathBuf) -> Result<Self, LoadError> {
        let require = |file: &str| {
            Some(folder.join(file))
                .filter(|path| path.is_file())
                .ok_or_else(|| LoadError::MissingFile { model: folder.display().to_string(), file: file.into() })
        };
        require(CONFIG)?;
        require(TOKENIZER)?;
        let weights = weight_names(&folder)?.iter().map(|file| require(file)).collect::<Result<_, _>>()?;
        Ok(Self { folder, weights })
    }
}

/// The shards that the folder's index lists, or else the single file.
pub(crate) fn weight_names(folder: &Path) -> Result<BTreeSet<String>, LoadError> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: BTreeMap<String, String>,
    }

    let path = folder.join(SHARD_INDEX);
    let Some(index) = read_json::<Index>(&path)? else { return Ok([WEIGHTS.into()].into()) };
    let shards: BTreeSet<_> = index.weight_map.into_values().collect();
    // A download writes to these names, so they must not lead out of the folder.
    let is_plain = |name: &str| matches!(Path::new(name).components().collect::<Vec<_>>()[..], [Component::Normal(_)]);
    match shards.iter().find(|name| !is_plain(name)) {
        Some(name) => Err(LoadError::unreadable(&path, format!("the shard `{name}` is not a plain file name"))),
        None => Ok(shards),
    }
}

/// `None` when there is no such file.
pub(crate) fn read_text(path: &Path) -> Result<Option<String>, LoadError> {
    match std::fs::read_to_string(path) {
        Ok(text) => Ok(Some(text)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(LoadError::unreadable(path, error)),
    }
}

/// `None` when there is no such file.
pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, LoadError> {
    read_text(path)?.map(|text| serde_json::from_str(&text).map_err(|e| LoadError::unreadable(path, e))).transpose()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{patch, tiny_model};
    use crate::inspect;
    use serde_json::json;

    fn problem(folder: &Path) -> String {
        inspect(".", folder).unwrap_err().to_string()
    }

    #[test]
    fn a_name_is_a_folder_or_shaped_for_the_hub() {
        let model = tiny_model("llama");
        for name in [".", "Qwen/Qwen2.5-1.5B-Instruct"] {
            inspect(name, model.path()).unwrap();
        }
        for name in ["smol", "./smol", "../no-such-model", "/no-such-model", "a/b/c", "a b/c", "a/"] {
            assert!(matches!(inspect(name, model.path()), Err(LoadError::NotAModel { .. })), "{name}");
        }
    }

    #[test]
    fn an_unusable_folder_says_why() {
        let model = tiny_model("llama");
        let folder = model.path();
        patch(folder, CONFIG, json!({"model_type": "gpt2"}));
        assert!(problem(folder).contains("`gpt2`") && problem(folder).contains("llama, qwen2 or qwen3"));
        patch(folder, SHARD_INDEX, json!({"weight_map": {"a": "second.safetensors"}}));
        assert!(problem(folder).contains("has no second.safetensors"));
        patch(folder, SHARD_INDEX, json!({"weight_map": {"a": "../second.safetensors"}}));
        assert!(problem(folder).contains("not a plain file name"));
        std::fs::remove_file(folder.join(TOKENIZER)).unwrap();
        assert!(problem(folder).contains("has no tokenizer.json"));
    }
}
