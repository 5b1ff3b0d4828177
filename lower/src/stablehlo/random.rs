//! Random bits from a key and a counter, as XLA draws them on a CPU: by Philox 4x32 in ten rounds, or by
//! ThreeFry 2x32 in twenty.

use devplace_host::random::Distribution;
use devplace_prim::{Dim, NodeId, Prim, SliceAxis, TensorType};
use devplace_tensor::DType;

use super::values::sizes_in;
use crate::Value;
use crate::context::{Context, Result, Term, invalid, static_shape, unsupported};
use crate::rules::{Rule, many, one};
use crate::tf::common::stacked;
use crate::tf::random::drawn;

pub(super) const RULES: &[Rule] =
    &[many("stablehlo.rng_bit_generator", generate), one("stablehlo.rng", sample)];

/// From Salmon and others, "Parallel random numbers: as easy as 1, 2, 3" (2011).
const MULTIPLIERS: [i128; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_STEPS: [i128; 2] = [0x9E37_79B9, 0xBB67_AE85];

const ROTATIONS: [[f64; 4]; 2] = [[13.0, 15.0, 26.0, 6.0], [17.0, 29.0, 16.0, 24.0]];
const KEY_PARITY: i128 = 0x1BD1_1BDA;

/// The low and the high word of a `u64`.
fn words(x: Term) -> [Term; 2] {
    [x, x >> 32.0].map(|half| half.to(DType::U32))
}

/// A counter of 128 bits, after some steps.
fn advanced<'f>(low: Term<'f>, high: Term<'f>, steps: Term<'f>) -> [Term<'f>; 2] {
    let sum = low + steps;
    [sum, high + sum.lt(low).to(DType::U64)]
}

fn philox<'f>(key: Term<'f>, [low, high]: [Term<'f>; 2]) -> [Term<'f>; 4] {
    let (mut key, [mut a, mut b], [mut c, mut d]) = (words(key), words(low), words(high));
    for _ in 0..10 {
        let [[a_low, a_high], [c_low, c_high]] =
            [(a, 0), (c, 1)].map(|(x, i)| words(x.to(DType::U64) * low.int(MULTIPLIERS[i])));
        [a, b, c, d] = [c_high ^ b ^ key[0], c_low, a_high ^ d ^ key[1], a_low];
        key = [0, 1].map(|i| key[i] + a.int(KEY_STEPS[i]));
    }
    [a, b, c, d]
}

fn three_fry<'f>(key: Term<'f>, counter: Term<'f>) -> [Term<'f>; 2] {
    let ([first, second], [a, b]) = (words(key), words(counter));
    let keys = [first, second, first ^ second ^ a.int(KEY_PARITY)];
    let (mut a, mut b) = (a + keys[0], b + keys[1]);
    for group in 1..=5 {
        for bits in ROTATIONS[(group - 1) % 2] {
            a = a + b;
            b = ((b << bits) | (b >> (32.0 - bits))) ^ a;
        }
        (a, b) = (a + keys[group % 3], b + keys[(group + 1) % 3] + group as f64);
    }
    [a, b]
}

/// The bits, and how many counts they took. Two narrow elements from one count are neighbours along
/// the first even axis, or else the first of the longest.
fn by_three_fry(
    cx: &mut Context,
    [key, start]: [NodeId; 2],
    shape: &[Dim],
    dtype: DType,
) -> Result<(NodeId, Dim)> {
    let mut sizes = shape.iter().map(|size| cx.fix_size(size)).collect::<Result<Vec<_>>>()?;
    sizes.resize(sizes.len().max(1), 1);
    let longest = (0..sizes.len()).rev().max_by_key(|&axis| sizes[axis]).unwrap_or(0);
    let axis = sizes.iter().position(|size| size % 2 == 0).unwrap_or(longest);
    let mut grid: Vec<Dim> = sizes.iter().map(|&size| size.into()).collect();
    if dtype.size() < 8 {
        grid[axis] = grid[axis].ceil_div(2);
    }
    let count = Dim::product(&grid);
    let numbers = cx.iota(DType::U64, 0, std::slice::from_ref(&count))?;
    let numbers = cx.reshape(numbers, grid.clone())?;
    let halves =
        cx.formulas([key, start, numbers], |[key, start, number]| three_fry(key, start + number))?;
    if dtype.size() == 8 {
        return Ok((
            cx.formula(halves, |[low, high]| low.to(DType::U64) | (high.to(DType::U64) << 32.0))?,
            count,
        ));
    }
    let pairs = stacked(cx, &halves, axis + 1)?;
    grid[axis] = &grid[axis] * 2;
    let bits = cx.reshape(pairs, grid)?;
    Ok((cx.slice_axis(bits, axis, SliceAxis::range(0, sizes[axis]))?, count))
}

/// The bits in a row, and how many counts they took.
fn by_philox(
    cx: &mut Context,
    [key, low, high]: [NodeId; 3],
    shape: &[Dim],
    dtype: DType,
) -> Result<(NodeId, Dim)> {
    let (count, for_a_block) = (Dim::product(shape), if dtype.size() == 8 { 2 } else { 4 });
    let blocks = count.ceil_div(for_a_block);
    let numbers = cx.iota(DType::U64, 0, &[blocks.clone(), 1.into()])?;
    let columns = cx.formulas([key, low, high, numbers], |[key, low, high, number]| {
        philox(key, advanced(low, high, number))
    })?;
    let mut bits = cx.add(Prim::Concat { axis: 1 }, &columns)?;
    if dtype.size() == 8 {
        bits = cx.reshape(bits, vec![&blocks * 2, 2.into()])?;
        bits = cx.bitcast(bits, dtype)?;
    }
    let bits = cx.reshape(bits, vec![&blocks * for_a_block])?;
    Ok((cx.slice_axis(bits, 0, SliceAxis::range(0, count))?, blocks))
}

fn generate(cx: &mut Context) -> Result<Vec<Value>> {
    let ([state], &[_, declared]) = (cx.tensors()?, cx.declared) else {
        return invalid("it must give a state and the bits");
    };
    let (shape, dtype) = (static_shape(declared), declared.dtype());
    let (Some(shape), Some(dtype)) = (shape, dtype.filter(|dtype| dtype.is_integer())) else {
        return unsupported(format!("for {declared}"));
    };
    let [length] = cx.dims(state)?;
    let (is_philox, length) =
        (cx.required::<&str>("rng_algorithm")? != "THREE_FRY", cx.fix_size(&length)?);
    if cx.dtype(state) != DType::U64 || !(2..=if is_philox { 3 } else { 2 }).contains(&length) {
        return unsupported("but from a state of two u64, or three for Philox");
    }
    // In a state of two, the key is also the counter's high half.
    let [key, low, high] =
        [0, 1, 2].map(|i| cx.slice_axis(state, 0, SliceAxis::range(i % length, 1)));
    let (key, low, high) = (key?, low?, high?);
    let (bits, blocks) = match is_philox {
        true => by_philox(cx, [key, low, high], &shape, dtype)?,
        false => by_three_fry(cx, [key, low], &shape, dtype)?,
    };
    let bits = cx.convert(bits, dtype)?;

    let steps = cx.size_as(&blocks, DType::U64)?;
    let [low, high] =
        cx.formulas([low, high, steps], |[low, high, steps]| advanced(low, high, steps))?;
    let state = cx.add(Prim::Concat { axis: 0 }, &[key, low, high][..length])?;
    Ok([state, cx.reshape(bits, shape)?].map(Value::Tensor).into())
}

/// The specification leaves the generator open, so it starts anywhere.
fn sample(cx: &mut Context) -> Result<NodeId> {
    let [a, b, shape] = cx.tensors()?;
    let ([], [], dtype, shape) = (cx.dims(a)?, cx.dims(b)?, cx.dtype(a), sizes_in(cx, shape)?);
    match (cx.required("rng_distribution")?, dtype.is_float()) {
        ("UNIFORM", false) if dtype.is_integer() => {
            let bounds = vec![cx.convert(a, DType::I64)?, cx.convert(b, DType::I64)?];
            let ty = TensorType { dtype: DType::I64, shape };
            let numbers = drawn(cx, Distribution::BoundedInteger, ty, [vec![], bounds])?;
            cx.convert(numbers, dtype)
        }
        ("UNIFORM", true) => {
            let shares =
                drawn(cx, Distribution::Uniform, TensorType { dtype, shape }, Default::default())?;
            cx.formula([a, b, shares], |[low, high, share]| {
                let x = low + (high - low) * share;
                x.lt(high).select(x, low)
            })
        }
        ("NORMAL", true) => {
            let normals =
                drawn(cx, Distribution::Normal, TensorType { dtype, shape }, Default::default())?;
            cx.formula([a, b, normals], |[mean, deviation, normal]| mean + deviation * normal)
        }
        (distribution, _) => unsupported(format!("for {distribution} numbers of {dtype}")),
    }
}
