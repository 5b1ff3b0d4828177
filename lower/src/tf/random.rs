//! Random ops. They draw on the host, and with the same seeds they give TensorFlow's numbers.

use std::hash::{BuildHasher, RandomState};

use devplace_host::random::Distribution::{
    self, AnyInteger, BoundedInteger, Categorical, Gamma, Normal, Permutation, Truncated, Uniform,
};
use devplace_host::random::{Draw, Philox, joined};
use devplace_host::{HostError, HostOp};
use devplace_prim::{Dim, NodeId, OutOfRange, TensorType};
use devplace_tensor::{DType, Scalar, Tensor};

use super::common::{
    components, integers, require_all, require_shape, results, stacked, vector_of,
};
use crate::Value;
use crate::context::{Context, Result, invalid, unsupported};
use crate::rules::{Rule, many, one};

pub(super) const RULES: &[Rule] = &[
    one("tf.RandomUniform", |cx| sample(cx, Source::Op, Uniform)),
    one("tf.RandomUniformInt", |cx| sample(cx, Source::Op, BoundedInteger)),
    one("tf.RandomStandardNormal", |cx| sample(cx, Source::Op, Normal)),
    one("tf.TruncatedNormal", |cx| sample(cx, Source::Op, Truncated)),
    one("tf.RandomGamma", |cx| sample_gamma(cx, Source::Op)),
    one("tf.Multinomial", |cx| sample_classes(cx, Source::Op)),
    one("tf.RandomShuffle", |cx| shuffle(cx, Source::Op)),
    one("tf.StatelessRandomUniform", |cx| sample(cx, Source::Seed, Uniform)),
    one("tf.StatelessRandomUniformInt", |cx| sample(cx, Source::Seed, BoundedInteger)),
    one("tf.StatelessRandomUniformFullInt", |cx| sample(cx, Source::Seed, AnyInteger)),
    one("tf.StatelessRandomNormal", |cx| sample(cx, Source::Seed, Normal)),
    one("tf.StatelessTruncatedNormal", |cx| sample(cx, Source::Seed, Truncated)),
    one("tf.StatelessRandomGammaV2", |cx| sample_gamma(cx, Source::Seed)),
    one("tf.StatelessMultinomial", |cx| sample_classes(cx, Source::Seed)),
    one("tf.StatelessRandomUniformV2", |cx| sample(cx, Source::Key, Uniform)),
    one("tf.StatelessRandomUniformIntV2", |cx| sample(cx, Source::Key, BoundedInteger)),
    one("tf.StatelessRandomUniformFullIntV2", |cx| sample(cx, Source::Key, AnyInteger)),
    one("tf.StatelessRandomNormalV2", |cx| sample(cx, Source::Key, Normal)),
    one("tf.StatelessTruncatedNormalV2", |cx| sample(cx, Source::Key, Truncated)),
    one("tf.StatelessRandomGammaV3", |cx| sample_gamma(cx, Source::Key)),
    one("tf.StatelessShuffle", |cx| shuffle(cx, Source::Key)),
    one("tf.StatelessRandomGetAlg", |cx| cx.scalar(DType::I32, Scalar::Int(PHILOX))),
    many("tf.StatelessRandomGetKeyCounter", key_and_counter),
    many("tf.StatelessRandomGetKeyCounterAlg", key_and_counter),
    one("tf.RngReadAndSkip", read_and_skip),
];

/// TensorFlow's numbers for its algorithm, and for leaving the choice to the device.
const PHILOX: i128 = 1;
const AUTOMATIC: i128 = 3;
const ONLY_PHILOX: &str = "devplace has the Philox generator only";

/// Where a generator comes from.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    /// The op keeps it between calls. It starts from two attributes, or anywhere if both are 0.
    Op,
    /// An operand with two seeds.
    Seed,
    /// Three operands: a key, a counter and an algorithm.
    Key,
}

impl Source {
    /// The op's first `N` operands, those that give the generator, and the rest.
    fn split<const N: usize>(
        self,
        cx: &mut Context,
    ) -> Result<([NodeId; N], Vec<NodeId>, Vec<NodeId>)> {
        let shapes: &[&[Dim]] = match self {
            Self::Op => &[],
            Self::Seed => &[&[2.into()]],
            Self::Key => &[&[1.into()], &[2.into()], &[]],
        };
        let operands = cx.variadic()?;
        let parts = operands
            .split_first_chunk()
            .and_then(|(first, others)| Some((*first, others.split_at_checked(shapes.len())?)));
        let Some((first, (source, rest))) = parts else { return invalid("it lacks an operand") };
        for (&operand, shape) in source.iter().zip(shapes) {
            require_shape(cx, operand, shape)?;
        }
        Ok((first, source.into(), rest.into()))
    }
}

fn word(tensor: &Tensor, index: usize) -> u64 {
    tensor.get(index).as_int().unwrap_or(0) as u64
}

/// The generator that the operands of a stateless op give.
fn generator(source: &[Tensor]) -> std::result::Result<Philox, HostError> {
    match source {
        [key, counter, algorithm]
            if matches!(algorithm.get(0).as_int(), Some(PHILOX | AUTOMATIC)) =>
        {
            Ok(Philox { key: word(key, 0), counter: joined(word(counter, 0), word(counter, 1)) })
        }
        [seeds] => Ok(Philox::scrambled([word(seeds, 0), word(seeds, 1)])),
        _ => Err(HostError(ONLY_PHILOX.into())),
    }
}

fn seeded(seeds: [i64; 2]) -> Philox {
    let anywhere = || RandomState::new().hash_one(());
    let [key, high] =
        if seeds == [0, 0] { [anywhere(), anywhere()] } else { seeds.map(|seed| seed as u64) };
    Philox { key, counter: joined(0, high) }
}

/// The host op's operands are the result's shape, then the generator's, then the parameters.
pub(crate) fn drawn(
    cx: &mut Context,
    distribution: Distribution,
    ty: TensorType,
    [source, parameters]: [Vec<NodeId>; 2],
) -> Result<NodeId> {
    for size in &ty.shape {
        cx.graph.require_at_most(&0.into(), size, "a size cannot be negative")?;
    }
    let (dtype, first_parameter) = (ty.dtype, 1 + source.len());
    let draw = move |operands: &[Tensor]| Draw {
        distribution,
        dtype,
        shape: operands[0].as_slice::<i64>().iter().map(|&size| size as usize).collect(),
        parameters: operands[first_parameter..].into(),
    };
    let op = if source.is_empty() {
        let (own, seeds) = (cx.index.0, [cx.or("seed", 0)?, cx.or("seed2", 0)?]);
        HostOp::stateful(move |operands, state| {
            let draw = draw(operands);
            let generator = state.with(own, |kept: &mut Option<Philox>| {
                let generator = kept.unwrap_or_else(|| seeded(seeds));
                *kept = Some(generator.skipped(draw.blocks()));
                generator
            });
            Ok(vec![draw.with(generator)?])
        })
    } else {
        HostOp::pure(move |all| Ok(vec![draw(all).with(generator(&all[1..first_parameter])?)?]))
    };
    let shape = cx.graph.sizes(DType::I64, &[ty.shape.len()], ty.shape.clone());
    Ok(cx.one_on_host(op, &[vec![shape], source, parameters].concat(), ty))
}

fn sample(cx: &mut Context, source: Source, distribution: Distribution) -> Result<NodeId> {
    let (([shape], source, bounds), dtype) = (source.split(cx)?, cx.result_dtype()?);
    let is_whole = matches!(distribution, AnyInteger | BoundedInteger);
    if !(if is_whole { dtype.is_integer() && dtype.size() >= 4 } else { dtype.is_float() }) {
        return unsupported(format!("for {dtype}"));
    }
    if bounds.len() != if distribution == BoundedInteger { 2 } else { 0 } {
        return invalid("it has the wrong number of operands");
    }
    bounds.iter().try_for_each(|&bound| require_shape(cx, bound, &[]))?;
    let shape = cx.contents(shape)?;
    drawn(cx, distribution, TensorType { dtype, shape }, [source, bounds])
}

/// The stateless ops are given the whole shape, and the other one that of each alpha's samples.
fn sample_gamma(cx: &mut Context, source: Source) -> Result<NodeId> {
    let ([shape], generator, parameters) = source.split(cx)?;
    let (mut shape, &[alphas]) = (cx.contents(shape)?, &parameters[..]) else {
        return invalid("it has the wrong number of operands");
    };
    if source == Source::Op {
        shape.extend(cx.shape(alphas));
    }
    require_shape(cx, alphas, &shape[shape.len().saturating_sub(cx.rank(alphas))..])?;
    match cx.dtype(alphas) {
        dtype if dtype.is_float() => {
            drawn(cx, Gamma, TensorType { dtype, shape }, [generator, parameters])
        }
        dtype => invalid(format!("it is not defined for {dtype}")),
    }
}

fn sample_classes(cx: &mut Context, source: Source) -> Result<NodeId> {
    let ([logits, count], source, _) = source.split(cx)?;
    let ([rows, classes], [count], dtype) =
        (cx.dims(logits)?, integers(cx, count)?, cx.result_dtype()?);
    cx.graph.require_at_most(&1.into(), &classes, "it needs a class")?;
    let ty = TensorType { dtype: DType::I64, shape: vec![rows, count] };
    let classes = drawn(cx, Categorical, ty, [source, vec![logits]])?;
    cx.convert(classes, dtype)
}

fn shuffle(cx: &mut Context, source: Source) -> Result<NodeId> {
    let ([x], source, _) = source.split(cx)?;
    let Some(rows) = cx.shape(x).into_iter().next() else { return Ok(x) };
    let order = drawn(cx, Permutation, vector_of(DType::I64, &rows), [source, vec![]])?;
    cx.take(x, 0, order, OutOfRange::Clamp)
}

fn key_and_counter(cx: &mut Context) -> Result<Vec<Value>> {
    let [seeds] = cx.tensors()?;
    require_shape(cx, seeds, &[2.into()])?;
    let op = HostOp::pure(|seeds| {
        let Philox { key, counter } = generator(seeds)?;
        let counter = vec![counter as u64, (counter >> 64) as u64];
        Ok(vec![Tensor::from_vec(&[1], vec![key]), Tensor::from_vec(&[2], counter)])
    });
    let types = [1, 2].map(|length| vector_of(DType::U64, &length.into()));
    let (made, algorithm) =
        (cx.on_host(op, &[seeds], types.into()), cx.scalar(DType::I32, Scalar::Int(PHILOX))?);
    results(made.into_iter().chain([algorithm]).take(cx.declared.len()))
}

/// The variable holds the two halves of a counter, and a key. Each sample takes 256 blocks.
fn read_and_skip(cx: &mut Context) -> Result<NodeId> {
    let (state, [algorithm, samples]) = (cx.read_variable(0)?, cx.tensors_from(1)?);
    let is_philox = cx.formula([algorithm], |[x]| x.eq(x.int(PHILOX)) | x.eq(x.int(AUTOMATIC)))?;
    require_all(cx, is_philox, ONLY_PHILOX.into())?;
    let [low, high, key] = components(cx, state)?;
    let [low, high] = cx.formulas([low, high, samples], |terms| {
        let [low, high, samples] = terms.map(|term| term.to(DType::U64));
        let moved = low + samples * 256.0;
        [moved, high + moved.lt(low).to(DType::U64)].map(|half| half.to(DType::I64))
    })?;
    let moved = stacked(cx, &[low, high, key], 0)?;
    cx.write_variable(0, moved)?;
    Ok(state)
}
