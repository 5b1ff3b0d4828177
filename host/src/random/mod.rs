//! Tensors of random samples, in the order in which TensorFlow draws them.

mod philox;

use std::iter;

use devplace_tensor::{DType, Scalar, Tensor, element_count};

use crate::Result;
use crate::tensors::allowed_count;
use philox::Words;
pub use philox::{Philox, joined};

/// TensorFlow sets aside this many blocks of a stateful op's stream for each sample.
const BLOCKS_EACH: u128 = 256;

#[derive(Clone, Copy, PartialEq)]
pub enum Distribution {
    Uniform,
    Normal,
    /// Normal, within two deviations.
    Truncated,
    /// Its parameter has the shapes of the distributions, which repeat along the result.
    Gamma,
    AnyInteger,
    /// Its parameters are the least integer, and the one after the greatest.
    BoundedInteger,
    /// Its parameter is a matrix of logits. Each row of the result has classes of one row.
    Categorical,
    /// An order of as many places as the result has.
    Permutation,
}

/// What to draw. The generator is given apart, since stateful ops keep theirs.
pub struct Draw {
    pub distribution: Distribution,
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub parameters: Vec<Tensor>,
}

impl Draw {
    /// How far a stateful op's generator moves on.
    pub fn blocks(&self) -> u128 {
        let count = element_count(&self.shape) as u128;
        match self.distribution {
            Distribution::Categorical => {
                let padded = element_count(&[self.shape[0], self.shape[1].next_multiple_of(4)]);
                padded as u128 * 2 * BLOCKS_EACH
            }
            Distribution::Permutation => count.saturating_sub(1).div_ceil(4),
            _ => count * BLOCKS_EACH,
        }
    }

    pub fn with(&self, generator: Philox) -> Result<Tensor> {
        let (dtype, mut words) = (self.dtype, generator.words());
        let count = allowed_count(dtype, &self.shape)?;
        Ok(match self.distribution {
            Distribution::Uniform => self.floats(iter::repeat_with(|| words.uniform(dtype))),
            Distribution::Normal => {
                self.floats(iter::repeat_with(|| words.normals(dtype)).flatten())
            }
            Distribution::Truncated => self.floats(truncated(generator, dtype)),
            Distribution::Gamma => {
                let alphas = &self.parameters[0];
                // The streams go by distribution, and then by sample.
                let stream =
                    |i: usize| i % alphas.len() * (count / alphas.len()) + i / alphas.len();
                self.floats((0..count).map(|i| {
                    let words = generator.skipped(stream(i) as u128 * BLOCKS_EACH).words();
                    gamma(words, alphas.get(i % alphas.len()).to_f64())
                }))
            }
            Distribution::AnyInteger => {
                self.integers(iter::repeat_with(|| words.integer(dtype).into()))
            }
            Distribution::BoundedInteger => {
                let [low, high] = [0, 1].map(|i| self.parameters[i].get(0).as_int().unwrap_or(0));
                if low >= high && count > 0 {
                    return refuse!("it needs {low} to be less than {high}");
                }
                self.integers(iter::repeat_with(|| {
                    low + i128::from(words.integer(dtype)) % (high - low)
                }))
            }
            Distribution::Categorical => {
                let mut draw = || words.uniform(DType::F64);
                let rows = (0..self.shape[0]).map(|row| running_weights(&self.parameters[0], row));
                self.integers(rows.flat_map(|sums| classes(&sums, self.shape[1], &mut draw)))
            }
            Distribution::Permutation => {
                let mut order: Vec<i128> = (0..self.shape[0] as i128).collect();
                for place in 0..order.len().saturating_sub(1) {
                    let other = place + words.word() as usize % (order.len() - place);
                    order.swap(place, other);
                }
                self.integers(order.into_iter())
            }
        })
    }

    fn floats(&self, samples: impl Iterator<Item = f64>) -> Tensor {
        let samples = samples.take(element_count(&self.shape));
        Tensor::from_scalars(self.dtype, &self.shape, samples.map(Scalar::Float))
    }

    fn integers(&self, samples: impl Iterator<Item = i128>) -> Tensor {
        let samples = samples.take(element_count(&self.shape));
        Tensor::from_scalars(self.dtype, &self.shape, samples.map(Scalar::Int))
    }
}

/// Rejection takes a varying number of words, so each group of samples has a stream of its own.
fn truncated(generator: Philox, dtype: DType) -> impl Iterator<Item = f64> {
    let group = if dtype == DType::F64 { 2 } else { 4 };
    (0..).flat_map(move |number: u128| {
        let mut words = generator.skipped(number * group as u128 * BLOCKS_EACH / 4).words();
        let samples = iter::repeat_with(move || words.normals(dtype)).flatten();
        samples.filter(|sample| sample.abs() < 2.0).take(group)
    })
}

/// By Marsaglia and Tsang's rejection. Each block gives two numbers, which are used last first.
fn gamma(mut words: Words, alpha: f64) -> f64 {
    let (mut normals, mut uniforms) = (Vec::new(), Vec::new());
    let mut uniform = |words: &mut Words| {
        next(&mut uniforms, || [words.uniform(DType::F64), words.uniform(DType::F64)])
    };
    if alpha == 1.0 {
        return -(1.0 - uniform(&mut words)).ln();
    } else if !alpha.is_finite() || alpha <= 0.0 {
        return f64::NAN;
    }
    let mode = alpha + if alpha < 1.0 { 2.0 / 3.0 } else { -1.0 / 3.0 };
    loop {
        let x = next(&mut normals, || words.normals(DType::F64));
        let cube = (1.0 + x / 3.0 / mode.sqrt()).powi(3);
        if cube <= 0.0 {
            continue;
        }
        let u = uniform(&mut words);
        if u < 1.0 - 0.0331 * x.powi(4) || u.ln() < 0.5 * x * x + mode * (1.0 - cube + cube.ln()) {
            let boost = if alpha < 1.0 { uniform(&mut words).powf(1.0 / alpha) } else { 1.0 };
            return mode * cube * boost;
        }
    }
}

fn next(spare: &mut Vec<f64>, draw: impl FnOnce() -> [f64; 2]) -> f64 {
    spare.pop().unwrap_or_else(|| {
        let [first, second] = draw();
        spare.push(first);
        second
    })
}

/// The running sums of a row's weights. A logit that is not finite has none.
fn running_weights(logits: &Tensor, row: usize) -> Vec<f64> {
    let width = logits.shape()[1];
    let logits: Vec<f64> =
        (row * width..(row + 1) * width).map(|i| logits.get(i).to_f64()).collect();
    let largest = logits.iter().copied().filter(|logit| logit.is_finite()).fold(f64::MIN, f64::max);
    let add = |sum: &mut f64, logit: f64| {
        *sum += if logit.is_finite() { (logit - largest).exp() } else { 0.0 };
        Some(*sum)
    };
    logits.into_iter().scan(0.0, add).collect()
}

fn classes(sums: &[f64], count: usize, uniform: &mut impl FnMut() -> f64) -> Vec<i128> {
    let total = sums.last().copied().unwrap_or(0.0);
    let class = |share: f64| sums.partition_point(|&sum| sum <= share * total) as i128;
    iter::repeat_with(uniform).take(count).map(class).collect()
}
