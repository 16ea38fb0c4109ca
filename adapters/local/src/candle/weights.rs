//! Hands out a model's tensors by name, each checked against the shape that its config implies.

use super::linear::Linear;
use crate::LoadError;
use crate::files::ModelFiles;
use candle_core::{DType, Device, Tensor, safetensors};
use std::collections::HashMap;
use std::fmt::Display;

pub(super) struct Weights<'a> {
    files: &'a ModelFiles,
    tensors: HashMap<String, Tensor>,
}

impl<'a> Weights<'a> {
    pub fn read(files: &'a ModelFiles) -> Result<Self, LoadError> {
        let mut tensors = HashMap::new();
        for path in files.weights() {
            let shard = safetensors::load(path, &Device::Cpu);
            tensors.extend(shard.map_err(|error| LoadError::unreadable(path, super::cause(error)))?);
        }
        Ok(Self { files, tensors })
    }

    /// bf16 stays as it is, which halves what each token reads from memory. Other floats become f32.
    pub fn matrix(&mut self, name: &str, rows: usize, columns: usize) -> Result<Tensor, LoadError> {
        let tensor = self.take(name, &[rows, columns])?;
        if tensor.dtype() == DType::BF16 { Ok(tensor) } else { self.checked(tensor.to_dtype(DType::F32)) }
    }

    pub fn vector(&mut self, name: &str, length: usize) -> Result<Vec<f32>, LoadError> {
        let tensor = self.take(name, &[length])?;
        self.checked(tensor.to_dtype(DType::F32).and_then(|tensor| tensor.to_vec1()))
    }

    /// Stacks layers that read the same input, each given with its output size, so that they run as one.
    pub fn linear(&mut self, prefix: &str, layers: &[(&str, usize)], inputs: usize) -> Result<Linear, LoadError> {
        let (mut matrices, mut bias) = (Vec::new(), Vec::new());
        for &(name, outputs) in layers {
            matrices.push(self.matrix(&format!("{prefix}{name}.weight"), outputs, inputs)?);
            let name = format!("{prefix}{name}.bias");
            bias.extend(if self.tensors.contains_key(&name) {
                self.vector(&name, outputs)?
            } else {
                vec![0.; outputs]
            });
        }
        let linear = Linear::new(self.checked(Tensor::cat(&matrices, 0))?);
        self.checked(linear.with_bias(bias))
    }

    fn take(&mut self, name: &str, shape: &[usize]) -> Result<Tensor, LoadError> {
        let tensor = self.tensors.remove(name).ok_or_else(|| self.mismatch(format!("its weights lack {name}")))?;
        if !matches!(tensor.dtype(), DType::BF16 | DType::F16 | DType::F32) {
            return Err(LoadError::Unsupported { feature: format!("{} weights", tensor.dtype().as_str()) });
        }
        if tensor.dims() != shape {
            return Err(self.mismatch(format!("{name} is {:?} where config.json implies {shape:?}", tensor.dims())));
        }
        Ok(tensor)
    }

    fn checked<T>(&self, result: candle_core::Result<T>) -> Result<T, LoadError> {
        result.map_err(|error| self.mismatch(super::cause(error)))
    }

    fn mismatch(&self, cause: impl Display) -> LoadError {
        LoadError::Mismatch { folder: self.files.folder().into(), cause: cause.to_string() }
    }
}
