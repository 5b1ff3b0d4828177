//! Slices that start where the data says. A start is clamped so that its slice fits.

use devplace_prim::{Binary, Dim, NodeId, OutOfRange, Prim, SliceAxis};
use devplace_tensor::{DType, Scalar};

use crate::context::{Context, Result, invalid};
use crate::rules::{Rule, one};

pub(super) const RULES: &[Rule] =
    &[one("stablehlo.gather", gather), one("stablehlo.dynamic_slice", dynamic_slice)];

fn take(cx: &mut Context, table: NodeId, axis: usize, indices: NodeId) -> Result<NodeId> {
    cx.add(Prim::Take { axis, out_of_range: OutOfRange::Clamp }, &[table, indices])
}

fn slice_sizes(cx: &mut Context, x: NodeId) -> Result<Vec<Dim>> {
    let sizes: Vec<Dim> =
        cx.per_axis("slice_sizes", cx.rank(x), 0_usize)?.into_iter().map(Dim::from).collect();
    for (size, whole) in sizes.iter().zip(cx.shape(x)) {
        cx.graph.require_at_most(size, &whole, "a slice must fit its operand")?;
    }
    Ok(sizes)
}

/// The narrowest type that every accelerator has and that can number `count` elements.
fn index_type(cx: &mut Context, count: &Dim) -> Result<DType> {
    if count.value(cx.sizes) > i32::MAX.into() {
        return Ok(DType::I64);
    }
    cx.graph.require_at_most(
        count,
        &i32::MAX.into(),
        "it was compiled for indices that fit i32",
    )?;
    Ok(DType::I32)
}

/// `starts` as `dtype`, from 0 to `last`.
fn clamped(cx: &mut Context, starts: NodeId, last: &Dim, dtype: DType) -> Result<NodeId> {
    let own = cx.dtype(starts);
    let (Some(range), true) = (dtype.range(), own.is_integer()) else {
        return invalid(format!("indices must be integers, not {own}"));
    };
    // The conversion must not wrap a start that is far out of range back into it.
    let fitting = match own.size() >= dtype.size() && own != dtype {
        true => {
            let most = cx.scalar(own, Scalar::Int(*range.end()))?;
            cx.clamp(starts, 0.0, most)?
        }
        false => starts,
    };
    let (starts, last) = (cx.convert(fitting, dtype)?, cx.size_as(last, dtype)?);
    cx.clamp(starts, 0.0, last)
}

fn dynamic_slice(cx: &mut Context) -> Result<NodeId> {
    let operands = cx.variadic()?;
    let (mut x, starts) = (operands[0], &operands[1..]);
    if starts.len() != cx.rank(x) {
        return invalid("it needs a start for each axis");
    }
    for (axis, (size, whole)) in slice_sizes(cx, x)?.into_iter().zip(cx.shape(x)).enumerate() {
        cx.dims::<0>(starts[axis])?;
        if size != whole {
            let dtype = index_type(cx, &whole)?;
            let start = clamped(cx, starts[axis], &(whole - &size), dtype)?;
            let steps = cx.graph.iota(dtype, size)?;
            let indices = cx.binary(Binary::Add, steps, start)?;
            x = take(cx, x, axis, indices)?;
        }
    }
    Ok(x)
}

/// A gather's dimension numbers, checked against its operands.
struct Gather {
    /// The operand's axes that the indices give starts for, then those that it shares with them.
    addressed: Vec<usize>,
    /// The axis of the batch that each shared axis runs along.
    shared_with: Vec<usize>,
    /// The operand's axes that the result keeps, and the result's axes that they become.
    kept: Vec<usize>,
    offset_axes: Vec<usize>,
    sizes: Vec<Dim>,
    /// With the vectors of starts along the last axis.
    indices: NodeId,
}

impl Gather {
    fn of(cx: &mut Context, x: NodeId, mut indices: NodeId) -> Result<Self> {
        let list = |field: &str| cx.or::<Vec<usize>>(&format!("dimension_numbers.{field}"), vec![]);
        let (started, shared) = (list("start_index_map")?, list("operand_batching_dims")?);
        let (collapsed, offset_axes) = (list("collapsed_slice_dims")?, list("offset_dims")?);
        let vector_axis: usize = cx.or("dimension_numbers.index_vector_dim", 0)?;
        let shared_with = list("start_indices_batching_dims")?;
        let shared_with: Vec<usize> =
            shared_with.iter().map(|&axis| axis - usize::from(axis > vector_axis)).collect();
        if vector_axis == cx.rank(indices) {
            indices = cx.reshape(indices, [cx.shape(indices), vec![1.into()]].concat())?;
        }
        let batch = (0..cx.rank(indices)).filter(|&axis| axis != vector_axis);
        let indices = cx.transpose(indices, batch.chain([vector_axis]).collect())?;
        let batch_rank = cx.rank(indices) - 1;
        cx.graph.require_equal(
            &cx.shape(indices)[batch_rank],
            &started.len().into(),
            "it needs a start for each mapped axis",
        )?;
        let kept: Vec<usize> = (0..cx.rank(x))
            .filter(|axis| !collapsed.contains(axis) && !shared.contains(axis))
            .collect();
        let is_consistent = kept.len() == offset_axes.len()
            && shared.len() == shared_with.len()
            && offset_axes.is_sorted_by(|a, b| a < b)
            && offset_axes.iter().all(|&axis| axis < batch_rank + kept.len());
        if !is_consistent {
            return invalid("its dimension numbers do not suit its operands");
        }
        Ok(Self {
            addressed: [started, shared].concat(),
            shared_with,
            kept,
            offset_axes,
            sizes: slice_sizes(cx, x)?,
            indices,
        })
    }

    /// For each batch position and each element of the slice along the addressed axes, its
    /// row-major number among those axes, which have the sizes `extent`.
    fn positions(&self, cx: &mut Context, extent: &[Dim]) -> Result<NodeId> {
        let mut batch = cx.shape(self.indices);
        batch.pop();
        let window: Vec<Dim> =
            self.addressed.iter().map(|&axis| self.sizes[axis].clone()).collect();
        let shape = [&batch[..], &window].concat();
        let started = self.addressed.len() - self.shared_with.len();
        // An embedding lookup needs no arithmetic, and so takes indices of any width anywhere.
        if started == 1 && matches!(&window[..], [size] if size.is(1)) {
            return cx.reshape(self.indices, shape);
        }
        let dtype = index_type(cx, &Dim::product(extent))?;
        let zero = cx.scalar(dtype, Scalar::Int(0))?;
        let mut positions = cx.broadcast_to(zero, &shape)?;
        for (i, (whole, size)) in extent.iter().zip(&window).enumerate() {
            let along_axis = if i < started {
                let starts = cx.slice_axis(self.indices, batch.len(), SliceAxis::range(i, 1))?;
                let starts =
                    cx.reshape(starts, [batch.clone(), vec![1.into(); window.len()]].concat())?;
                let (starts, steps) = (
                    clamped(cx, starts, &(whole - size), dtype)?,
                    cx.iota(dtype, batch.len() + i, &shape)?,
                );
                cx.binary(Binary::Add, steps, starts)?
            } else {
                cx.iota(dtype, self.shared_with[i - started], &shape)?
            };
            let whole = cx.size_as(whole, dtype)?;
            let scaled = cx.binary(Binary::Mul, positions, whole)?;
            positions = cx.binary(Binary::Add, scaled, along_axis)?;
        }
        Ok(positions)
    }
}

/// Merges the addressed axes into one, takes along it, and puts the axes in the result's order.
fn gather(cx: &mut Context) -> Result<NodeId> {
    let [x, indices] = cx.tensors()?;
    let gather = Gather::of(cx, x, indices)?;
    let others = (0..cx.rank(x)).filter(|axis| !gather.addressed.contains(axis));
    let order: Vec<usize> = gather.addressed.iter().copied().chain(others).collect();
    let x = cx.transpose(x, order.clone())?;
    let mut extent = cx.shape(x);
    let rest = extent.split_off(gather.addressed.len());
    let mut table = cx.reshape(x, [vec![Dim::product(&extent)], rest].concat())?;
    for (position, &axis) in order[extent.len()..].iter().enumerate() {
        table = cx.slice_axis(table, 1 + position, SliceAxis::range(0, &gather.sizes[axis]))?;
    }
    let positions = gather.positions(cx, &extent)?;
    let taken = take(cx, table, 0, positions)?;

    let batch_rank = cx.rank(gather.indices) - 1;
    let in_operand_order: Vec<usize> =
        (0..batch_rank).chain(order.iter().map(|axis| batch_rank + axis)).collect();
    let slices = cx.untranspose(taken, &in_operand_order)?;
    let shape = cx.shape(slices);
    let kept = (0..batch_rank).chain(gather.kept.iter().map(|axis| batch_rank + axis));
    let slices = cx.reshape(slices, kept.map(|axis| shape[axis].clone()).collect())?;
    let batch_axes = (0..cx.rank(slices)).filter(|axis| !gather.offset_axes.contains(axis));
    cx.untranspose(
        slices,
        &batch_axes.chain(gather.offset_axes.iter().copied()).collect::<Vec<_>>(),
    )
}
