//! Splitting strings, and joining them.

use devplace_host::HostOp;
use devplace_host::text::{Ngrams, Splitter, join_runs, join_segments};
use devplace_prim::{Dim, NodeId, TensorType};
use devplace_tensor::{DType, Tensor};

use super::same_shape;
use crate::Value;
use crate::context::{Context, Result, invalid};
use crate::rules::{Rule, many, one};
use crate::tf::axes_operand;
use crate::tf::common::{require_shape, results, split_first, vector_of};
use crate::tf::hosted::{
    TYPICAL_ROW, bytes, computed, index_count, one_computed, require_integers, single, size_in,
    typed,
};
use crate::tf::sparse::sparse_types;

pub(crate) const RULES: &[Rule] = &[
    many("tf.StringSplit", |cx| {
        split(cx, Splitter::AtAnyByte { skip_empty: cx.or("skip_empty", true)? })
    }),
    many("tf.StringSplitV2", |cx| {
        let most_splits = cx.or("maxsplit", -1i64)?.try_into().ok();
        split(cx, Splitter::AtSeparator { most_splits })
    }),
    many("tf.StringNGrams", ngrams),
    one("tf.StringJoin", |cx| join(cx, &cx.variadic()?, cx.or("separator", "")?)),
    one("tf.ReduceJoin", reduce_join),
    one("tf.UnsortedSegmentJoin", segment_join),
];

fn split(cx: &mut Context, splitter: Splitter) -> Result<Vec<Value>> {
    let [strings, separator] = cx.tensors()?;
    let ([rows], separator) =
        (typed(cx, strings, DType::String)?, single(cx, separator, DType::String)?);
    let count = cx.data_size(rows * TYPICAL_ROW);
    let types = sparse_types(DType::String, &count, &2.into());
    results(computed(cx, [strings, separator], types, move |[strings, separator]| {
        Ok(splitter.split(strings, &separator.strings()[0]))
    }))
}

fn ngrams(cx: &mut Context) -> Result<Vec<Value>> {
    let [tokens, splits] = cx.tensors()?;
    let ([length], _) = (typed(cx, tokens, DType::String)?, index_count(cx, splits)?);
    let pad_width = usize::try_from(cx.required::<i64>("pad_width")?).ok();
    let ngrams = Ngrams {
        separator: bytes(cx, "separator", "")?,
        widths: cx.required("ngram_widths")?,
        pads: [bytes(cx, "left_pad", "")?, bytes(cx, "right_pad", "")?],
        pad_width,
        keeps_short_rows: cx.or("preserve_short_sequences", false)?,
    };
    if ngrams.widths.contains(&0) {
        return invalid("each of its `ngram_widths` must be positive");
    }
    let count = cx.data_size(length * ngrams.widths.len());
    let types = [vector_of(DType::String, &count), cx.graph[splits].ty.clone()];
    results(computed(cx, [tokens, splits], types, move |[tokens, splits]| {
        ngrams.of(tokens, splits)
    }))
}

pub(in crate::tf) fn join(cx: &mut Context, parts: &[NodeId], separator: &str) -> Result<NodeId> {
    let (parts, separator) = (cx.broadcast_together(parts)?, Vec::from(separator));
    parts.iter().try_for_each(|&part| cx.require_dtype(part, DType::String))?;
    let op = HostOp::pure(move |parts| {
        let joined = |index: usize| {
            let parts: Vec<&[u8]> = parts.iter().map(|part| &*part.strings()[index]).collect();
            parts.join(&separator[..])
        };
        Ok(vec![Tensor::from_strings(parts[0].shape(), (0..parts[0].len()).map(joined))])
    });
    Ok(cx.one_on_host(op, &parts, cx.graph[parts[0]].ty.clone()))
}

/// The axis that is listed first varies fastest.
fn reduce_join(cx: &mut Context) -> Result<NodeId> {
    let [strings, axes] = cx.tensors()?;
    let shape = same_shape(cx, strings, DType::String)?.shape;
    let mut joined = axes_operand(cx, axes, shape.len())?;
    joined.reverse();
    let kept: Vec<usize> = (0..shape.len()).filter(|axis| !joined.contains(axis)).collect();
    let runs = cx.transpose(strings, [&kept[..], &joined].concat())?;
    let keeps_axes = cx.or("keep_dims", false)?;
    let size = |axis| match kept.contains(&axis) {
        true => Some(shape[axis].clone()),
        false => keeps_axes.then(|| 1.into()),
    };
    let ty =
        TensorType { dtype: DType::String, shape: (0..shape.len()).filter_map(size).collect() };
    let run = Dim::product(joined.iter().map(|&axis| &shape[axis]));
    let runs = cx.reshape(runs, [&ty.shape[..], &[run]].concat())?;
    let separator = bytes(cx, "separator", "")?;
    Ok(one_computed(cx, [runs], ty, move |[runs]| Ok(join_runs(runs, &separator))))
}

fn segment_join(cx: &mut Context) -> Result<NodeId> {
    let [strings, ids, count] = cx.tensors()?;
    cx.require_dtype(strings, DType::String)?;
    require_integers(cx, &[ids, count])?;
    let [outer, inner] = split_first(cx, strings, cx.rank(ids))?;
    require_shape(cx, ids, &outer)?;
    let count = cx.reshape(count, vec![])?;
    let shape = [vec![size_in(cx, count, 0)], inner].concat();
    let ty = TensorType { dtype: DType::String, shape };
    let separator = bytes(cx, "separator", "")?;
    Ok(one_computed(cx, [strings, ids, count], ty, move |[strings, ids, count]| {
        join_segments(strings, ids, count, &separator)
    }))
}
