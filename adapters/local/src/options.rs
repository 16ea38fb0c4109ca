//! What steers one reply: an agent's settings, checked and laid over the model's own defaults.

use crate::{LoadError, files};
use serde::Deserialize;
use serde_json::Value;
use std::fmt::Display;
use std::path::Path;
use troupe_models::Settings;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Options {
    /// 0 always takes the likeliest token.
    pub temperature: f64,
    pub top_p: f64,
    /// 0 sets no limit.
    pub top_k: usize,
    pub repetition_penalty: f64,
    pub seed: Option<u64>,
    pub max_tokens: u64,
    pub stop: Vec<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self { temperature: 0., top_p: 1., top_k: 0, repetition_penalty: 1., seed: None, max_tokens: 512, stop: vec![] }
    }
}

#[derive(Default, Deserialize)]
struct GenerationConfig {
    do_sample: Option<bool>,
    temperature: Option<f64>,
    top_p: Option<f64>,
    top_k: Option<i64>,
    repetition_penalty: Option<f64>,
}

impl Options {
    /// What the model's authors recommend.
    pub fn read(folder: &Path) -> Result<Self, LoadError> {
        let config: GenerationConfig = files::read_json(&folder.join(files::GENERATION_CONFIG))?.unwrap_or_default();
        let plain = Self::default();
        Ok(Self {
            temperature: match config.do_sample {
                Some(false) => 0.,
                Some(true) => config.temperature.unwrap_or(1.),
                None => config.temperature.unwrap_or(plain.temperature),
            },
            top_p: config.top_p.unwrap_or(plain.top_p),
            top_k: config.top_k.and_then(|k| k.try_into().ok()).unwrap_or(plain.top_k),
            repetition_penalty: config.repetition_penalty.unwrap_or(plain.repetition_penalty),
            ..plain
        })
    }

    pub fn with(&self, settings: &Settings) -> Result<Self, LoadError> {
        if settings.reasoning_effort.is_some() {
            return Err(LoadError::ReasoningEffort);
        }
        let mut options = Self { seed: settings.seed, ..self.clone() };
        match settings.temperature {
            Some(value) if value.is_finite() && value >= 0. => options.temperature = value,
            Some(value) => return Err(bad("temperature", value, "0 or more")),
            None => {}
        }
        match settings.max_output_tokens {
            Some(0) => return Err(bad("max_output_tokens", 0, "1 or more")),
            Some(value) => options.max_tokens = value,
            None => {}
        }
        for (name, value) in &settings.params {
            options.set(name, value)?;
        }
        Ok(options)
    }

    fn set(&mut self, name: &str, value: &Value) -> Result<(), LoadError> {
        let expected = |what| bad(name, value, what);
        let positive = value.as_f64().filter(|&number| number > 0.);
        match name {
            "top_p" => self.top_p = positive.filter(|&p| p <= 1.).ok_or_else(|| expected("above 0 and at most 1"))?,
            "top_k" => {
                self.top_k = usize::deserialize(value).map_err(|_| expected("a whole number, 0 for no limit"))?
            }
            "repetition_penalty" => {
                self.repetition_penalty = positive.ok_or_else(|| expected("above 0, 1 for none"))?
            }
            "stop" => {
                let texts = one_or_many(value).iter().map(|v| v.as_str().filter(|s| !s.is_empty()).map(String::from));
                self.stop =
                    texts.collect::<Option<_>>().ok_or_else(|| expected("a non-empty text or a list of them"))?;
            }
            _ => return Err(LoadError::UnknownParam(name.into())),
        }
        Ok(())
    }
}

pub(crate) fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn bad(name: &str, value: impl Display, expected: &'static str) -> LoadError {
    LoadError::BadSetting { name: name.into(), value: value.to_string(), expected }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{params, patch};
    use serde_json::json;

    #[test]
    fn settings_override_the_models_defaults() {
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(Options::read(folder.path()).unwrap(), Options::default());
        patch(folder.path(), files::GENERATION_CONFIG, json!({"do_sample": true, "temperature": 0.7, "top_k": 20}));
        let options = Options::read(folder.path()).unwrap().with(&params(json!({"top_k": 5, "stop": "."}))).unwrap();
        assert_eq!(options, Options { temperature: 0.7, top_k: 5, stop: vec![".".into()], ..Options::default() });
    }

    #[test]
    fn a_bad_setting_names_its_fix() {
        for (settings, fix) in [
            (params(json!({"min_p": 0.1})), "use top_p, top_k"),
            (params(json!({"top_p": 2})), "`top_p` is 2. Make it above 0 and at most 1"),
            (params(json!({"top_k": -1})), "a whole number"),
            (params(json!({"repetition_penalty": 0})), "above 0"),
            (params(json!({"stop": ["a", ""]})), "non-empty"),
            (Settings { temperature: Some(f64::NAN), ..Settings::default() }, "0 or more"),
            (Settings { max_output_tokens: Some(0), ..Settings::default() }, "1 or more"),
            (Settings { reasoning_effort: Some("low".into()), ..Settings::default() }, "Remove it"),
        ] {
            let message = Options::default().with(&settings).unwrap_err().to_string();
            assert!(message.contains(fix), "{message}");
        }
    }
}
