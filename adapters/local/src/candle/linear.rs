//! A linear layer, which is where nearly all of the time goes.

use super::simd::{Weight, dot, vectorised};
use candle_core::{CpuStorage, CustomOp2, DType, Device, Layout, Result, Shape, Tensor};
use half::bf16;
use rayon::prelude::*;

/// Large enough to be worth handing to a thread, and small enough to even out between threads.
const ROWS_PER_TASK: usize = 64;

pub(super) struct Linear {
    /// A row for each output, in bf16 or f32.
    matrix: Tensor,
    bias: Option<Tensor>,
}

impl Linear {
    pub fn new(matrix: Tensor) -> Self {
        Self { matrix, bias: None }
    }

    pub fn with_bias(self, bias: Vec<f32>) -> Result<Self> {
        let bias = bias.iter().any(|&value| value != 0.).then(|| Tensor::new(bias, &Device::Cpu)).transpose()?;
        Ok(Self { bias, ..self })
    }

    /// `input` has a row for each token.
    pub fn apply(&self, input: &Tensor) -> Result<Tensor> {
        let output = if input.dim(0)? == 1 {
            self.matrix.apply_op2_no_bwd(input, &MatVec)?
        } else {
            input.matmul(&self.matrix.to_dtype(DType::F32)?.t()?)?
        };
        match &self.bias {
            Some(bias) => output.broadcast_add(bias),
            None => Ok(output),
        }
    }
}

/// The product for one token, whose speed is that of reading the matrix. Candle's own has no bf16.
struct MatVec;

impl CustomOp2 for MatVec {
    fn name(&self) -> &'static str {
        "matvec"
    }

    fn cpu_fwd(
        &self,
        matrix: &CpuStorage,
        rows: &Layout,
        input: &CpuStorage,
        row: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let input = elements::<f32>(input, row)?;
        let output = match matrix {
            CpuStorage::BF16(_) => matvec(elements::<bf16>(matrix, rows)?, input),
            _ => matvec(elements::<f32>(matrix, rows)?, input),
        };
        let shape = (1, output.len()).into();
        Ok((CpuStorage::F32(output), shape))
    }
}

fn elements<'a, T: candle_core::WithDType>(storage: &'a CpuStorage, layout: &Layout) -> Result<&'a [T]> {
    let (start, end) = layout.contiguous_offsets().ok_or(candle_core::Error::RequiresContiguous { op: "linear" })?;
    Ok(&storage.as_slice()?[start..end])
}

fn matvec<W: Weight>(matrix: &[W], input: &[f32]) -> Vec<f32> {
    let mut output = vec![0.; matrix.len() / input.len()];
    let tasks = output.par_chunks_mut(ROWS_PER_TASK).zip(matrix.par_chunks(ROWS_PER_TASK * input.len()));
    tasks.for_each(|(outputs, rows)| {
        vectorised(
            #[inline(always)]
            || {
                for (output, row) in outputs.iter_mut().zip(rows.chunks_exact(input.len())) {
                    *output = dot(row, input);
                }
            },
        )
    });
    output
}
