//! What each input that a decoder's graph declares means, and the tensor that it takes at one step.

use crate::generate::BackendError;
use ort::memory::Allocator;
use ort::value::{DynTensor, DynValue, Outlet, Tensor, TensorElementType};

pub(super) struct Input {
    pub name: String,
    pub role: Role,
    element: TensorElementType,
    /// As declared, with -1 where it is open. For a cache, the shape that it starts with.
    shape: Vec<i64>,
}

pub(super) enum Role {
    Tokens,
    Mask,
    Positions,
    /// Picks the half of a merged graph that reads the cache.
    UseCache,
    LogitsToKeep,
    /// One layer's keys or values, which the output `present` renews.
    Cache {
        present: String,
    },
}

impl Input {
    pub fn new(declared: &Outlet, head_size: Option<i64>) -> Result<Self, BackendError> {
        let name = declared.name();
        let unknown = || format!("it takes `{name}`, which is not an input of a text decoder");
        let tensor = declared.dtype().tensor_type().zip(declared.dtype().tensor_shape());
        let (element, mut shape) = tensor.map(|(element, shape)| (element, shape.to_vec())).ok_or_else(unknown)?;
        let role = match name {
            "input_ids" => Role::Tokens,
            "attention_mask" => Role::Mask,
            "position_ids" => Role::Positions,
            "use_cache_branch" => Role::UseCache,
            "num_logits_to_keep" => Role::LogitsToKeep,
            _ => {
                let layer = name.strip_prefix("past_key_values").ok_or_else(unknown)?;
                shape = match (&shape[..], head_size) {
                    (&[_, heads @ 1..=i64::MAX, -1, size @ 1..=i64::MAX], _)
                    | (&[_, heads @ 1..=i64::MAX, -1, -1], Some(size)) => vec![1, heads, 0, size],
                    _ => return Err(format!("`{name}` is not shaped [batch, heads, any length, size]").into()),
                };
                Role::Cache { present: format!("present{layer}") }
            }
        };
        Ok(Self { name: name.into(), role, element, shape })
    }

    /// The value for `tokens`, which follow `seen` others. A cache is given empty.
    pub fn value(&self, tokens: &[u32], seen: usize) -> ort::Result<DynValue> {
        let total = seen + tokens.len();
        let single = || vec![1_usize; self.shape.len()];
        match self.role {
            Role::Tokens => self.integers(vec![1, tokens.len()], tokens.iter().map(|&token| token as usize)),
            Role::Mask => self.integers(vec![1, total], std::iter::repeat_n(1, total)),
            Role::Positions => self.integers(vec![1, tokens.len()], seen..total),
            Role::LogitsToKeep => self.integers(single(), std::iter::once(1)),
            Role::UseCache => Ok(Tensor::from_array((single(), vec![seen > 0]))?.into_dyn()),
            Role::Cache { .. } => {
                Ok(DynTensor::new(&Allocator::default(), self.element, self.shape.clone())?.into_dyn())
            }
        }
    }

    fn integers(&self, shape: Vec<usize>, values: impl Iterator<Item = usize>) -> ort::Result<DynValue> {
        Ok(match self.element {
            TensorElementType::Int32 => {
                Tensor::from_array((shape, Vec::from_iter(values.map(|n| n as i32))))?.into_dyn()
            }
            _ => Tensor::from_array((shape, Vec::from_iter(values.map(|n| n as i64))))?.into_dyn(),
        })
    }
}
