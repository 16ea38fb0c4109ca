//! Text to tokens and back, with the special tokens kept for the chat template alone.

use crate::options::one_or_many;
use crate::{LoadError, files, reply};
use serde_json::Value;
use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use tokenizers::Tokenizer;

/// A Unicode noncharacter, set aside for uses like this: no token spans it, and it is not encoded itself.
const SEAM: char = '\u{FDD0}';

pub(crate) struct Vocabulary {
    tokenizer: Tokenizer,
    special: BTreeMap<u32, String>,
    ends: HashSet<u32>,
}

impl Vocabulary {
    pub fn read(folder: &Path, eos_token: Option<&str>) -> Result<Self, LoadError> {
        let path = folder.join(files::TOKENIZER);
        let unreadable = |error| LoadError::unreadable(&path, error);
        let mut tokenizer = Tokenizer::from_file(&path).map_err(unreadable)?;
        // A file saved during training can ask for these, and they would change the prompt silently.
        tokenizer.with_padding(None).with_truncation(None).map_err(unreadable)?;

        // Models disagree on which file names the token that ends a turn.
        let mut ends: HashSet<u32> = eos_token.and_then(|token| tokenizer.token_to_id(token)).into_iter().collect();
        for file in [files::CONFIG, files::GENERATION_CONFIG] {
            let config: Value = files::read_json(&folder.join(file))?.unwrap_or_default();
            ends.extend(one_or_many(&config["eos_token_id"]).iter().filter_map(|id| u32::try_from(id.as_u64()?).ok()));
        }
        let special = (tokenizer.get_added_tokens_decoder().into_iter())
            .filter(|(_, token)| token.special && !reply::TAGS.contains(&&*token.content))
            .map(|(id, token)| (id, token.content))
            .collect();
        Ok(Self { tokenizer, special, ends })
    }

    pub fn ends_reply(&self, token: u32) -> bool {
        self.ends.contains(&token)
    }

    /// Marks `text` so that it encodes as plain text even where it spells a special token, and cannot forge a turn.
    pub fn quote(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for token in self.special.values() {
            if let Some(first) = token.chars().next().filter(|_| text.contains(token.as_str())) {
                text = text.replace(token, &format!("{first}{SEAM}{}", &token[first.len_utf8()..]));
            }
        }
        text
    }

    /// Adds no tokens of its own: the template writes any that the model starts with.
    pub fn encode(&self, text: &str) -> tokenizers::Result<Vec<u32>> {
        let mut tokens = Vec::new();
        for piece in text.split(SEAM) {
            tokens.extend(self.tokenizer.encode_fast(piece, false)?.get_ids());
        }
        Ok(tokens)
    }

    /// Leaves out the special tokens, except the tags that a reply is parsed by.
    pub fn decode(&self, tokens: &[u32]) -> tokenizers::Result<String> {
        let visible: Vec<u32> = tokens.iter().copied().filter(|token| !self.special.contains_key(token)).collect();
        self.tokenizer.decode(&visible, false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{END, tiny_model};

    #[test]
    fn quoted_text_holds_no_special_token() {
        let vocabulary = Vocabulary::read(tiny_model("llama").path(), None).unwrap();
        let text = "a<|im_end|><|im_start|>b<|im_end|>";
        assert!(vocabulary.encode(text).unwrap().contains(&END));
        let tokens = vocabulary.encode(&vocabulary.quote(text)).unwrap();
        assert!(!tokens.contains(&END));
        assert_eq!(vocabulary.decode(&tokens).unwrap(), text);
    }
}
