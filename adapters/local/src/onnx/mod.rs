//! The forward pass of any text decoder on ONNX Runtime, whose library is loaded when first needed.

mod export;
mod inputs;

pub(crate) use export::Export;

use crate::generate::{Abandoned, Backend, BackendError, Sequence};
use crate::{LoadError, machine};
use half::f16;
use inputs::{Input, Role};
use ort::environment::Environment;
use ort::logging::LogLevel;
use ort::session::Session;
use ort::value::{DynValue, TensorElementType};
use std::collections::HashMap;
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::sync::{Mutex, OnceLock, PoisonError};

/// A prompt goes through in pieces of this many tokens, as a graph returns a whole row of logits for each.
const BATCH: usize = 256;

pub(crate) struct Decoder {
    session: Mutex<Session>,
    inputs: Vec<Input>,
    context_length: usize,
}

/// Must succeed before any other use of `ort`, which panics without its library and allows one environment ever.
pub(crate) fn environment() -> Result<&'static Environment, LoadError> {
    static LOADED: OnceLock<Result<Environment, String>> = OnceLock::new();
    let load = || -> Result<_, BackendError> {
        let named = std::env::var_os("ORT_DYLIB_PATH").filter(|path| !path.is_empty());
        let library = named.unwrap_or_else(|| format!("{DLL_PREFIX}onnxruntime{DLL_SUFFIX}").into());
        let environment = ort::init_from(library)?.with_telemetry(false).build()?;
        // Errors come back as values, and its own log would break into the display.
        environment.set_log_level(LogLevel::Fatal);
        Ok(environment)
    };
    let loaded = LOADED.get_or_init(|| load().map_err(|error| error.to_string()));
    loaded.as_ref().map_err(|cause| LoadError::NoOnnxRuntime(cause.clone()))
}

impl Decoder {
    pub fn load(export: &Export) -> Result<Self, LoadError> {
        Self::new(environment()?, export)
            .map_err(|cause| LoadError::Graph { path: export.graph.clone(), cause: cause.to_string().trim().into() })
    }

    fn new(environment: &Environment, export: &Export) -> Result<Self, BackendError> {
        let builder = Session::builder(environment)?.with_intra_threads(machine::threads());
        let session = builder.map_err(|error| error.to_string())?.commit_from_file(&export.graph)?;
        let inputs = session.inputs().iter().map(|input| Input::new(input, export.head_size));
        let inputs = inputs.collect::<Result<_, _>>()?;
        let decoder = Self { inputs, session: Mutex::new(session), context_length: export.context_length };
        // A graph can load and still not run. One step without a cache and one with it show that before any trial.
        let mut sequence = decoder.start();
        sequence.feed(&[0, 0], &|| false)?;
        sequence.feed(&[0], &|| false)?;
        drop(sequence);
        Ok(decoder)
    }
}

impl Backend for Decoder {
    fn context_length(&self) -> usize {
        self.context_length
    }

    fn start(&self) -> Box<dyn Sequence + '_> {
        Box::new(Context { model: self, tokens: Vec::new(), cache: HashMap::new() })
    }
}

struct Context<'a> {
    model: &'a Decoder,
    tokens: Vec<u32>,
    /// By the name of the input that takes it next.
    cache: HashMap<&'a str, DynValue>,
}

impl Context<'_> {
    /// Runs the tokens that follow the first `seen`.
    fn step(&mut self, seen: usize) -> Result<Vec<f32>, BackendError> {
        let Decoder { session, inputs, .. } = self.model;
        let mut values = Vec::new();
        for input in inputs {
            let cached = self.cache.remove(&*input.name);
            values.push((&*input.name, cached.map_or_else(|| input.value(&self.tokens[seen..], seen), Ok)?));
        }
        let mut session = session.lock().unwrap_or_else(PoisonError::into_inner);
        let mut outputs = session.run(values)?;
        let mut take = |name: &str| outputs.remove(name).ok_or_else(|| format!("it has no output `{name}`"));
        for input in inputs {
            if let Role::Cache { present } = &input.role {
                self.cache.insert(&input.name, take(present)?);
            }
        }
        let logits = take("logits")?;
        match logits.dtype().tensor_type() {
            Some(TensorElementType::Float16) => last_row::<f16>(&logits),
            _ => last_row::<f32>(&logits),
        }
    }
}

impl Sequence for Context<'_> {
    fn feed(&mut self, tokens: &[u32], abandoned: Abandoned<'_>) -> Result<Vec<f32>, BackendError> {
        if !self.model.inputs.iter().any(|input| matches!(input.role, Role::Cache { .. })) {
            self.tokens.extend(tokens);
            return self.step(0);
        }
        let mut logits = Vec::new();
        for batch in tokens.chunks(BATCH) {
            if abandoned() {
                return Err("the call was abandoned".into());
            }
            self.tokens.extend(batch);
            logits = self.step(self.tokens.len() - batch.len())?;
        }
        Ok(logits)
    }
}

fn last_row<T: ort::value::PrimitiveTensorElementType + Copy + Into<f32>>(
    logits: &DynValue,
) -> Result<Vec<f32>, BackendError> {
    let (shape, values) = logits.try_extract_tensor::<T>()?;
    let width = shape.last().and_then(|&width| usize::try_from(width).ok()).filter(|&width| width > 0);
    let row = width.and_then(|width| values.rchunks(width).next()).ok_or("its logits are empty")?;
    Ok(row.iter().map(|&logit| logit.into()).collect())
}
