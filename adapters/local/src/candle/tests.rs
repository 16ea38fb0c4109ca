//! The forward pass against numbers from another implementation.

use super::*;
use crate::fixtures::tiny_model;

fn load(architecture: &str) -> Transformer {
    Transformer::load(&ModelFiles::in_folder(tiny_model(architecture).path().into()).unwrap()).unwrap()
}

/// The numbers are what transformers 5.27 computes in f32 from the same folders, in one pass over all the tokens.
#[test]
fn logits_match_transformers() {
    let tokens: Vec<u32> = (0..600).map(|i| i * 7 % 128).collect();
    for (architecture, expected) in [
        ("llama", [1.3763, 1.4397, -0.6396, -2.476]),
        ("qwen2", [1.7649, -0.0016, 0.5734, -0.6792]),
        ("qwen3", [1.3112, 0.4508, -0.5023, -0.7635]),
    ] {
        let model = load(architecture);
        let mut sequence = model.start();
        // A prompt of more than one batch, then single tokens.
        let [.., logits] = [0..598, 598..599, 599..600].map(|part| sequence.feed(&tokens[part], &|| false).unwrap());
        let close = logits.iter().zip(expected).all(|(got, want)| (got - want).abs() < 2e-4);
        assert!(close, "{architecture}: {:?}", &logits[..4]);
    }
}

#[test]
fn a_pass_that_cannot_finish_is_an_error() {
    let model = load("llama");
    assert!(model.start().feed(&[1, 2], &|| true).unwrap_err().to_string().contains("abandoned"));
    assert!(model.start().feed(&[], &|| false).is_err());
    assert!(model.start().feed(&[9999], &|| false).is_err());
}
