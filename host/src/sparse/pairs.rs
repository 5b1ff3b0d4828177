//! What two sparse tensors of one rank make together.

use std::collections::BTreeMap;

use devplace_tensor::{DType, Scalar, Tensor, strides};

use super::Layout;
use crate::Result;
use crate::tensors::{allowed_count, index_tensor, sum, vector};

impl Layout {
    /// The indices and the values of a sum. Where both have a value, a sum smaller than `least` is
    /// left out. As in TensorFlow the two lists are merged as they stand, sorted or not.
    pub fn add(sides: [(Self, &Tensor); 2], least: f64) -> Result<[Tensor; 2]> {
        let [(a, a_values), (b, b_values)] = sides;
        if a.shape != b.shape {
            return refuse!("it adds the shapes {:?} and {:?}", a.shape, b.shape);
        }
        let mut others = b.indices.into_iter().zip(b_values.scalars()).peekable();
        let mut sums = Vec::new();
        for (index, value) in a.indices.into_iter().zip(a_values.scalars()) {
            sums.extend(std::iter::from_fn(|| others.next_if(|(other, _)| *other < index)));
            let total = match others.next_if(|(other, _)| *other == index) {
                Some((_, other)) => Some(sum(&value, &other).cast(a_values.dtype()))
                    .filter(|total| total.to_f64().abs() >= least),
                None => Some(value),
            };
            sums.extend(total.map(|total| (index, total)));
        }
        let (indices, values): (Vec<_>, Vec<_>) = sums.into_iter().chain(others).unzip();
        let indices = index_tensor(DType::I64, &[indices.len(), a.shape.len()], &indices.concat());
        Ok([indices, vector(a_values.dtype(), values)])
    }

    /// Levenshtein's distance from each row along the last axis of a guess to that of the truth.
    pub fn edit_distances(sides: [(Self, &Tensor); 2], is_relative: bool) -> Result<Tensor> {
        let sizes = sides[0].0.shape.iter().zip(&sides[1].0.shape);
        let mut shape: Vec<usize> = sizes.map(|(&a, &b)| a.max(b)).collect();
        shape.pop();
        let mut distances = vec![0.0; allowed_count(DType::F32, &shape)?];
        let (strides, mut rows) = (strides(&shape), BTreeMap::<usize, [Vec<Scalar>; 2]>::new());
        for (side, (layout, values)) in sides.iter().enumerate() {
            for (index, value) in layout.indices.iter().zip(values.scalars()) {
                let row = index.iter().zip(&strides).map(|(index, stride)| index * stride).sum();
                rows.entry(row).or_default()[side].push(value);
            }
        }
        for (row, [guess, truth]) in rows {
            let divisor = if is_relative { truth.len() } else { 1 };
            distances[row] = edit_distance(&guess, &truth) as f32 / divisor as f32;
        }
        Ok(Tensor::from_vec(&shape, distances))
    }
}

fn edit_distance(from: &[Scalar], to: &[Scalar]) -> usize {
    let mut costs: Vec<usize> = (0..=to.len()).collect();
    for item in from {
        let mut diagonal = costs[0];
        costs[0] += 1;
        for (i, other) in to.iter().enumerate() {
            let cost = (diagonal + usize::from(item != other)).min(costs[i].min(costs[i + 1]) + 1);
            diagonal = std::mem::replace(&mut costs[i + 1], cost);
        }
    }
    costs[to.len()]
}
