//! Inner loops, shaped for the compiler to vectorise and compiled once for each instruction set.

use half::bf16;

/// Floats do not add in any order, so a sum vectorises only if it is written as this many separate sums.
const LANES: usize = 16;

/// Runs `work` with the widest vectors that this processor has. It must be an `#[inline(always)]` closure.
#[inline(always)]
pub(super) fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(work)
}

/// A type that weights are kept in.
pub(super) trait Weight: Copy + Sync {
    fn widen(self) -> f32;
}

impl Weight for f32 {
    #[inline(always)]
    fn widen(self) -> f32 {
        self
    }
}

impl Weight for bf16 {
    /// `to_f32` tests for NaN, which costs more than the multiplication that follows.
    #[inline(always)]
    fn widen(self) -> f32 {
        f32::from_bits(u32::from(self.to_bits()) << 16)
    }
}

#[inline(always)]
pub(super) fn dot<W: Weight>(weights: &[W], values: &[f32]) -> f32 {
    let (weights, weights_tail) = weights.as_chunks::<LANES>();
    let (values, values_tail) = values.as_chunks::<LANES>();
    let mut sums = [0.; LANES];
    for (weights, values) in weights.iter().zip(values) {
        for lane in 0..LANES {
            sums[lane] += weights[lane].widen() * values[lane];
        }
    }
    let tail = weights_tail.iter().zip(values_tail).map(|(weight, value)| weight.widen() * value);
    sums.into_iter().chain(tail).sum()
}
