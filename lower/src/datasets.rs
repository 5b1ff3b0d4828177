//! The lengths of `tf.data`'s datasets, and the arithmetic on positions in them.
//!
//! A dataset's value is its length. [`Program`](crate::Program) lists the ops that make its elements.

use devplace_devices::DeviceName;
use devplace_prim::{Binary, ByZero, Comparison, NodeId, OutOfRange, Prim};
use devplace_tensor::{DType, Scalar};

use crate::context::{Context, Result, invalid, unsupported};
use crate::resource::Identity;
use crate::rules::{Rule, many, one};
use crate::tf::common::require_all;
use crate::{Resource, ResourceKind, Value, Variable};

/// How a dataset's elements follow from its operands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    Slices,
    Tensors,
    Range,
    /// It only tunes how its input is read.
    Same,
    Take,
    Skip,
    Repeat,
    Zip,
    Concatenate,
    /// Its last `settings` operands are not for its function.
    Map {
        settings: usize,
    },
    Batch,
    MapAndBatch,
    /// These three have to see the elements in order. Their length is that of their input, at most.
    Filter,
    Scan,
    TakeWhile,
}

const STAGES: [(&str, Stage); 19] = [
    ("tf.TensorSliceDataset", Stage::Slices),
    ("tf.TensorDataset", Stage::Tensors),
    ("tf.RangeDataset", Stage::Range),
    ("tf.OptionsDataset", Stage::Same),
    ("tf.PrefetchDataset", Stage::Same),
    ("tf.RewriteDataset", Stage::Same),
    ("tf.FilterDataset", Stage::Filter),
    ("tf.ScanDataset", Stage::Scan),
    ("tf.TakeWhileDataset", Stage::TakeWhile),
    ("tf.TakeDataset", Stage::Take),
    ("tf.SkipDataset", Stage::Skip),
    ("tf.RepeatDataset", Stage::Repeat),
    ("tf.ZipDataset", Stage::Zip),
    ("tf.ConcatenateDataset", Stage::Concatenate),
    ("tf.MapDataset", Stage::Map { settings: 0 }),
    ("tf.ParallelMapDatasetV2", Stage::Map { settings: 1 }),
    ("tf.BatchDatasetV2", Stage::Batch),
    ("tf.ParallelBatchDataset", Stage::Batch),
    ("tf.MapAndBatchDataset", Stage::MapAndBatch),
];

const STEPS: &[Rule] = &[
    one("tf_data.start", |cx| count(cx, 0)),
    one("tf_data.next", |cx| cx.binary(Binary::Add, cx.tensors::<1>()?[0], 1.0)),
    one("tf_data.row", row),
    one("tf_data.number", number),
    one("tf_data.skipped", skipped),
    one("tf_data.repeated", repeated),
    one("tf_data.batch_size", batch_size),
    one("tf_data.batched", batched),
    one("tf_data.any_shape", |cx| cx.scalar(DType::I32, Scalar::Int(-1))),
    many("tf_data.empty", |cx| cx.empty_list()),
    one("tf_data.only", only),
    one("tf_data.has_more", |cx| Ok(has_more(cx)?[1])),
    one("tf_data.advance", advance),
    many("tf.AnonymousIteratorV3", iterator),
    many("tf.MakeIterator", |cx| {
        let start = count(cx, 0)?;
        cx.write_variable(1, start).map(|()| vec![])
    }),
    // These are opened up wherever they can run.
    many("tf.ReduceDataset", refuse),
    many("tf.DatasetToSingleElement", refuse),
    many("tf.IteratorGetNext", refuse),
    many("tf.IteratorGetNextAsOptional", refuse),
];

const DIVIDE: Binary = Binary::Div(ByZero::Fault);

pub(crate) fn rules() -> impl Iterator<Item = Rule> {
    STAGES.iter().map(|(name, _)| one(name, length)).chain(STEPS.iter().copied())
}

pub(crate) fn stage_of(kind: &str) -> Option<Stage> {
    STAGES.iter().find(|(name, _)| *name == kind).map(|&(_, stage)| stage)
}

fn count(cx: &mut Context, count: i64) -> Result<NodeId> {
    cx.scalar(DType::I64, Scalar::Int(count.into()))
}

fn length(cx: &mut Context) -> Result<NodeId> {
    let tensors: Vec<NodeId> = cx.operands.iter().filter_map(|operand| operand.node()).collect();
    match (stage_of(&cx.source.kind).expect("only datasets have this rule"), &tensors[..]) {
        (Stage::Tensors, _) => count(cx, 1),
        (Stage::Slices, [_, ..]) => rows(cx, &tensors),
        (Stage::Range, &[start, stop, step]) => {
            let (distance, sign) =
                (cx.binary(Binary::Sub, stop, start)?, cx.unary(devplace_prim::Unary::Sign, step)?);
            let [distance, step] =
                [cx.binary(Binary::Mul, distance, sign)?, cx.binary(Binary::Mul, step, sign)?];
            let distance = cx.binary(Binary::Max, distance, 0.0)?;
            parts(cx, distance, step)
        }
        (
            Stage::Same | Stage::Map { .. } | Stage::Filter | Stage::Scan | Stage::TakeWhile,
            &[input, ..],
        ) => Ok(input),
        (Stage::Take, &[input, count]) => at_most(cx, input, count),
        (Stage::Skip, &[input, count]) => {
            let skipped = at_most(cx, input, count)?;
            cx.binary(Binary::Sub, input, skipped)
        }
        (Stage::Repeat, &[input, times]) => {
            let (most, divisor) = (count(cx, i64::MAX)?, cx.binary(Binary::Max, input, 1.0)?);
            let endless = cx.binary(DIVIDE, most, divisor)?;
            let times = at_most(cx, endless, times)?;
            cx.binary(Binary::Mul, input, times)
        }
        (Stage::Concatenate, &[first, second]) => {
            let most = count(cx, i64::MAX)?;
            cx.formula([first, second, most], |[first, second, most]| {
                first + second.min(most - first)
            })
        }
        (Stage::Zip, &[first, ref rest @ ..]) => {
            rest.iter().try_fold(first, |a, &b| cx.binary(Binary::Min, a, b))
        }
        (Stage::Batch, &[input, size, .., drops])
        | (Stage::MapAndBatch, &[input, .., size, _, drops]) => {
            let is_positive = cx.compare(Comparison::Gt, size, 0.0)?;
            require_all(cx, is_positive, "a batch must have one element or more".into())?;
            let (whole, all) = (cx.binary(DIVIDE, input, size)?, parts(cx, input, size)?);
            cx.select(drops, whole, all)
        }
        _ => invalid("it lacks an operand"),
    }
}

fn rows(cx: &mut Context, components: &[NodeId]) -> Result<NodeId> {
    let rows = components.iter().map(|&component| cx.shape(component).first().cloned());
    let Some(rows) = rows.collect::<Option<Vec<_>>>() else {
        return invalid("a scalar has no slices");
    };
    for other in &rows {
        cx.graph.require_equal(other, &rows[0], "its components must have as many rows")?;
    }
    Ok(cx.graph.sizes(DType::I64, &[], rows[..1].into()))
}

/// How many parts of `size` it takes to hold `total`.
fn parts(cx: &mut Context, total: NodeId, size: NodeId) -> Result<NodeId> {
    let (whole, rest) =
        (cx.binary(DIVIDE, total, size)?, cx.binary(Binary::Rem(ByZero::Fault), total, size)?);
    let partial = cx.binary(Binary::Min, rest, 1.0)?;
    cx.binary(Binary::Add, whole, partial)
}

/// A negative `count` means all.
fn at_most(cx: &mut Context, length: NodeId, count: NodeId) -> Result<NodeId> {
    let (is_all, fewer) =
        (cx.compare(Comparison::Lt, count, 0.0)?, cx.binary(Binary::Min, length, count)?);
    cx.select(is_all, length, fewer)
}

fn row(cx: &mut Context) -> Result<NodeId> {
    let [position, rows] = cx.tensors()?;
    cx.add(Prim::Take { axis: 0, out_of_range: OutOfRange::Fault }, &[rows, position])
}

fn number(cx: &mut Context) -> Result<NodeId> {
    let [position, start, _, step] = cx.tensors()?;
    let offset = cx.binary(Binary::Mul, position, step)?;
    let number = cx.binary(Binary::Add, start, offset)?;
    cx.convert(number, cx.result_dtype()?)
}

fn skipped(cx: &mut Context) -> Result<NodeId> {
    let [position, _, count] = cx.tensors()?;
    cx.binary(Binary::Add, position, count)
}

fn repeated(cx: &mut Context) -> Result<NodeId> {
    let [position, length, _] = cx.tensors()?;
    cx.binary(Binary::Rem(ByZero::Fault), position, length)
}

/// The last batch may be short.
fn batch_size(cx: &mut Context) -> Result<NodeId> {
    let [batch, length, size] = cx.tensors()?;
    let before = cx.binary(Binary::Mul, batch, size)?;
    let left = cx.binary(Binary::Sub, length, before)?;
    cx.binary(Binary::Min, left, size)
}

fn batched(cx: &mut Context) -> Result<NodeId> {
    let [batch, _, size, offset] = cx.tensors()?;
    let before = cx.binary(Binary::Mul, batch, size)?;
    cx.binary(Binary::Add, before, offset)
}

fn refuse(_: &mut Context) -> Result<Vec<Value>> {
    unsupported(
        "on this dataset, which comes out of a branch or a loop, or has `filter`, `scan` or `take_while` before a stage that counts elements",
    )
}

fn iterator(cx: &mut Context) -> Result<Vec<Value>> {
    let (&[handle], start) = (&cx.source.results[..], count(cx, 0)?) else {
        return invalid("it must give a handle");
    };
    let declared = Some(cx.graph[start].ty.clone());
    let position = Variable { declared, initial: Some(start), ..Variable::default() };
    let resource =
        Resource { name: cx.source.name.clone(), kind: ResourceKind::Variable(position) };
    let id = cx.registry.find_or_add(Identity::Result(handle), DeviceName::default(), resource);
    Ok(vec![Value::Resource(id)])
}

/// An iterator's position, and whether its dataset has an element there.
fn has_more(cx: &mut Context) -> Result<[NodeId; 2]> {
    let (position, [length]) = (cx.read_variable(0)?, cx.tensors_from(1)?);
    Ok([position, cx.compare(Comparison::Lt, position, length)?])
}

fn advance(cx: &mut Context) -> Result<NodeId> {
    let [position, has_more] = has_more(cx)?;
    require_all(cx, has_more, "its iterator is at the end of its dataset".into())?;
    let next = cx.binary(Binary::Add, position, 1.0)?;
    cx.write_variable(0, next).map(|()| position)
}

fn only(cx: &mut Context) -> Result<NodeId> {
    let is_single = cx.compare(Comparison::Eq, cx.tensors::<1>()?[0], 1.0)?;
    require_all(cx, is_single, "its dataset must have exactly one element".into())?;
    count(cx, 0)
}
