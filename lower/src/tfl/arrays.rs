//! Ops that make, move, pick and reduce elements.

use devplace_prim::{Binary, OutOfRange};
use devplace_tensor::{DType, Scalar, Tensor};

use super::{as_tf, like, moving, moving_like, required};
use crate::Value;
use crate::context::{Context, Result, unsupported};
use crate::quantised::quantised;
use crate::rules::{Rule, many};
use crate::tf::common::results;

pub(super) const RULES: &[Rule] = &[
    many("tfl.batch_to_space_nd", |cx| moving_like(cx, "tf.BatchToSpaceND")),
    many("tfl.broadcast_args", |cx| like(cx, "tf.BroadcastArgs")),
    many("tfl.broadcast_to", |cx| moving_like(cx, "tf.BroadcastTo")),
    many("tfl.concatenation", concatenate),
    many("tfl.depth_to_space", |cx| moving_like(cx, "tf.DepthToSpace")),
    many("tfl.dynamic_update_slice", |cx| moving_like(cx, "tf.XlaDynamicUpdateSlice")),
    many("tfl.embedding_lookup", embedding_lookup),
    many("tfl.expand_dims", |cx| moving_like(cx, "tf.ExpandDims")),
    many("tfl.fill", |cx| moving_like(cx, "tf.Fill")),
    many("tfl.gather", |cx| with_axis(cx, "tf.GatherV2")),
    many("tfl.gather_nd", |cx| moving_like(cx, "tf.GatherNd")),
    many("tfl.matrix_diag", |cx| like(cx, "tf.MatrixDiag")),
    many("tfl.matrix_set_diag", |cx| moving_like(cx, "tf.MatrixSetDiag")),
    many("tfl.mirror_pad", |cx| moving_like(cx, "tf.MirrorPad")),
    many("tfl.one_hot", |cx| like(cx, "tf.OneHot")),
    many("tfl.pack", |cx| moving_like(cx, "tf.Pack")),
    many("tfl.pad", |cx| moving(cx, pad)),
    many("tfl.padv2", |cx| moving_like(cx, "tf.PadV2")),
    many("tfl.range", |cx| like(cx, "tf.Range")),
    many("tfl.rank", |cx| as_tf(cx, "tf.Rank", cx.operands)),
    many("tfl.reshape", |cx| moving_like(cx, "tf.Reshape")),
    many("tfl.resize_bilinear", |cx| like(cx, "tf.ResizeBilinear")),
    many("tfl.resize_nearest_neighbor", |cx| moving_like(cx, "tf.ResizeNearestNeighbor")),
    many("tfl.reverse_sequence", |cx| moving_like(cx, "tf.ReverseSequence")),
    many("tfl.reverse_v2", |cx| moving_like(cx, "tf.ReverseV2")),
    many("tfl.scatter_nd", |cx| like(cx, "tf.ScatterNd")),
    many("tfl.select", |cx| moving_like(cx, "tf.Select")),
    many("tfl.select_v2", |cx| moving_like(cx, "tf.SelectV2")),
    many("tfl.shape", |cx| as_tf(cx, "tf.Shape", cx.operands)),
    many("tfl.slice", |cx| moving_like(cx, "tf.Slice")),
    many("tfl.space_to_batch_nd", |cx| like(cx, "tf.SpaceToBatchND")),
    many("tfl.space_to_depth", |cx| moving_like(cx, "tf.SpaceToDepth")),
    many("tfl.sparse_to_dense", |cx| moving_like(cx, "tf.SparseToDense")),
    many("tfl.split", |cx| moving_like(cx, "tf.Split")),
    many("tfl.split_v", |cx| moving_like(cx, "tf.SplitV")),
    many("tfl.squeeze", |cx| moving_like(cx, "tf.Squeeze")),
    many("tfl.strided_slice", |cx| moving(cx, strided_slice)),
    many("tfl.tile", |cx| moving_like(cx, "tf.Tile")),
    many("tfl.transpose", |cx| moving_like(cx, "tf.Transpose")),
    many("tfl.unique", |cx| moving_like(cx, "tf.Unique")),
    many("tfl.unpack", |cx| moving_like(cx, "tf.Unpack")),
    many("tfl.where", |cx| like(cx, "tf.Where")),
    many("tfl.zeros_like", |cx| like(cx, "tf.ZerosLike")),
    many("tfl.arg_max", |cx| moving_like(cx, "tf.ArgMax")),
    many("tfl.arg_min", |cx| moving_like(cx, "tf.ArgMin")),
    many("tfl.bucketize", |cx| like(cx, "tf.Bucketize")),
    many("tfl.cumsum", |cx| like(cx, "tf.Cumsum")),
    many("tfl.mean", |cx| like(cx, "tf.Mean")),
    many("tfl.reduce_all", |cx| like(cx, "tf.All")),
    many("tfl.reduce_any", |cx| like(cx, "tf.Any")),
    many("tfl.reduce_max", |cx| moving_like(cx, "tf.Max")),
    many("tfl.reduce_min", |cx| moving_like(cx, "tf.Min")),
    many("tfl.reduce_prod", |cx| like(cx, "tf.Prod")),
    many("tfl.segment_sum", |cx| like(cx, "tf.SegmentSum")),
    many("tfl.sum", |cx| like(cx, "tf.Sum")),
    many("tfl.topk_v2", |cx| moving_like(cx, "tf.TopKV2")),
    many("tfl.unsorted_segment_max", |cx| like(cx, "tf.UnsortedSegmentMax")),
    many("tfl.unsorted_segment_min", |cx| like(cx, "tf.UnsortedSegmentMin")),
    many("tfl.unsorted_segment_prod", |cx| like(cx, "tf.UnsortedSegmentProd")),
    many("tfl.unsorted_segment_sum", |cx| like(cx, "tf.UnsortedSegmentSum")),
];

/// For an op whose axis is an attribute, where TensorFlow's is the last operand.
fn with_axis(cx: &mut Context, kind: &str) -> Result<Vec<Value>> {
    let axis = Scalar::Int(cx.required::<i64>("axis")?.into());
    let axis = Value::Tensor(cx.graph.constant(Tensor::scalar(DType::I32, axis)));
    moving(cx, |cx| as_tf(cx, kind, &[cx.operands, &[axis]].concat()))
}

fn concatenate(cx: &mut Context) -> Result<Vec<Value>> {
    match cx.or("fused_activation_function", "NONE")? {
        "NONE" => with_axis(cx, "tf.ConcatV2"),
        _ => unsupported("with an activation"),
    }
}

/// Stored integers are padded with the one that stands for zero.
fn pad(cx: &mut Context) -> Result<Vec<Value>> {
    let (x, widths) = (required(cx, 0)?, required(cx, 1)?);
    let stored = quantised(cx.operand_type(0)).filter(|_| !cx.dtype(x).is_float());
    let zero = stored.and_then(|ty| ty.parameters.first()).map_or(0, |&(_, zero)| zero);
    let zero = cx.scalar(cx.dtype(x), Scalar::Int(zero.into()))?;
    as_tf(cx, "tf.PadV2", &[x, widths, zero].map(Value::Tensor))
}

fn strided_slice(cx: &mut Context) -> Result<Vec<Value>> {
    let [x, begins, mut ends, steps] = cx.tensors()?;
    if cx.or("offset", false)? {
        ends = cx.binary(Binary::Add, begins, ends)?;
    }
    as_tf(cx, "tf.StridedSlice", &[x, begins, ends, steps].map(Value::Tensor))
}

/// A quantised table may give floats. Only the rows that are taken are converted.
fn embedding_lookup(cx: &mut Context) -> Result<Vec<Value>> {
    let [ids, table] = cx.tensors()?;
    let rows = cx.take(table, 0, ids, OutOfRange::Fault)?;
    let Some(mut grid) =
        cx.operand_grid(1)?.filter(|_| cx.result_dtype().is_ok_and(DType::is_float))
    else {
        return results([rows]);
    };
    if cx.rank(grid.scale) == cx.rank(table) {
        grid.scale = cx.take(grid.scale, 0, ids, OutOfRange::Fault)?;
    }
    results([grid.dequantise(cx, rows)?])
}
