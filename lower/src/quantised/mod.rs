//! Integers that stand for real numbers, in every dialect that has them.
//!
//! Unless they stand for `f64`, the arithmetic is in `f32` and `i32`, which any accelerator has.

mod calibration;
mod products;
mod uniform;

use devplace_ir::{QuantizedType, Type};
use devplace_prim::{Dim, NodeId, Unary};
use devplace_tensor::{DType, Scalar, Tensor};
pub(crate) use products::{Steps, exact_sums};

use crate::Value;
use crate::analysis::storage;
use crate::context::{Context, Result, invalid, unsupported, wide_dtype};
use crate::rules::Rule;

pub(crate) const RULES: &[&[Rule]] = &[calibration::RULES, uniform::RULES];

/// How a dialect finds the nearest integer for a real number.
#[derive(Clone, Copy)]
pub(crate) enum Rounding {
    /// Multiplies by the scale's reciprocal. Ties go to the even step.
    LiteRt,
    /// Divides by the scale. Ties go to the even stored integer.
    StableHlo,
    /// Multiplies by the scale's reciprocal. Ties go up.
    TensorFlow,
}

/// The real numbers that a quantised tensor can hold.
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    /// These two are floats, and broadcast with the tensor.
    pub scale: NodeId,
    zero_point: NodeId,
    /// The least and the greatest stored integer.
    pub range: [f64; 2],
    dtype: DType,
    /// The type of the real numbers.
    expressed: DType,
}

pub(crate) fn quantised(ty: &Type) -> Option<&QuantizedType> {
    if let Type::Quantized(quantised) = ty.element() { Some(quantised) } else { None }
}

impl Grid {
    /// The grid of a tensor of this type and rank, if it is quantised.
    pub fn of(cx: &mut Context, ty: &Type, rank: usize) -> Result<Option<Self>> {
        if matches!(ty.element(), Type::Opaque(name) if name.starts_with("!quant.")) {
            return unsupported(format!("for {}", ty.element()));
        }
        let (Some(own), Some(dtype)) = (quantised(ty), storage(ty)) else { return Ok(None) };
        let Some(expressed) = own.expressed.dtype().filter(|dtype| dtype.is_float()) else {
            return unsupported(format!("for {}", own.expressed));
        };
        let (scales, zero_points): (Vec<f64>, Vec<f64>) =
            own.parameters.iter().map(|&(scale, zero)| (scale, zero as f64)).unzip();
        let parameters = [scales, zero_points].map(|mut each| {
            // A scalar costs a kernel less than a vector, and most zero points are all the same.
            if each.iter().all(|&value| value == each[0]) {
                each.truncate(1);
            }
            let (dtype, count) = (wide_dtype(expressed), each.len());
            cx.graph.constant(Tensor::from_scalars(
                dtype,
                &[count],
                each.into_iter().map(Scalar::Float),
            ))
        });
        let half = 2f64.powi(own.storage_bits as i32 - 1);
        let whole = if own.signed { [-half, half - 1.0] } else { [0.0, 2.0 * half - 1.0] };
        let range = own.range.map_or(whole, |(least, greatest)| [least as f64, greatest as f64]);
        Self::new(
            cx,
            parameters,
            own.axis.map(|axis| axis as usize),
            rank,
            range,
            [dtype, expressed],
        )
        .map(Some)
    }

    /// `parameters` are the scales and the zero points: one of each, or one for each place on `axis`.
    fn new(
        cx: &mut Context,
        parameters: [NodeId; 2],
        axis: Option<usize>,
        rank: usize,
        range: [f64; 2],
        [dtype, expressed]: [DType; 2],
    ) -> Result<Self> {
        let [scale, zero_point] = parameters.map(|parameter| {
            let count = cx.graph[parameter].ty.elements();
            let shape = match axis.filter(|_| !count.is(1)) {
                None => vec![],
                Some(axis) if axis < rank => {
                    [vec![count], vec![Dim::from(1); rank - axis - 1]].concat()
                }
                Some(axis) => return invalid(format!("it has no axis {axis} to quantise along")),
            };
            let parameter = cx.reshape(parameter, shape)?;
            cx.convert(parameter, wide_dtype(expressed))
        });
        Ok(Self { scale: scale?, zero_point: zero_point?, range, dtype, expressed })
    }

    /// How many steps from zero each stored integer is.
    pub fn steps(self, cx: &mut Context, stored: NodeId) -> Result<NodeId> {
        cx.require_dtype(stored, self.dtype)?;
        cx.formula([stored, self.zero_point], |[stored, zero]| stored.to(zero.dtype()) - zero)
    }

    pub fn dequantise(self, cx: &mut Context, stored: NodeId) -> Result<NodeId> {
        let steps = self.steps(cx, stored)?;
        cx.formula([steps, self.scale], |[steps, scale]| (steps * scale).to(self.expressed))
    }

    /// The stored integers for whole numbers of steps from zero, which saturate.
    pub fn store(self, cx: &mut Context, steps: NodeId) -> Result<NodeId> {
        let [least, greatest] = self.range;
        cx.formula([steps, self.zero_point], |[steps, zero]| {
            (steps + zero).max(least).min(greatest).to(self.dtype)
        })
    }

    pub fn quantise(self, cx: &mut Context, real: NodeId, rounding: Rounding) -> Result<NodeId> {
        let real = cx.convert(real, cx.dtype(self.scale))?;
        let reciprocal = cx.formula([self.scale], |[scale]| 1.0 / scale)?;
        let operands = [real, self.scale, reciprocal, self.zero_point];
        let steps = cx.formula(operands, |[real, scale, reciprocal, zero]| match rounding {
            Rounding::StableHlo => (real / scale + zero).unary(Unary::Round) - zero,
            Rounding::LiteRt => (real * reciprocal).unary(Unary::Round),
            Rounding::TensorFlow => (real * reciprocal + 0.5).floor(),
        })?;
        self.store(cx, steps)
    }
}

impl<'a> Context<'a> {
    /// As the module has them, so also for an op in a region that the program does not list.
    pub fn written_operand_types(&self) -> impl Iterator<Item = &'a Type> + use<'a> {
        self.module.types_of(&self.module[self.source.id].operands)
    }

    /// The grid of an operand that exists, if it is a quantised tensor.
    pub fn operand_grid(&mut self, position: usize) -> Result<Option<Grid>> {
        let ty = self.operand_type(position).clone();
        self.operands[position].node().map_or(Ok(None), |x| Grid::of(self, &ty, self.rank(x)))
    }

    /// Lowers this op as `lower` does for floats: its quantised operands are dequantised before,
    /// and its quantised results are quantised after.
    pub fn on_reals(
        &mut self,
        rounding: Rounding,
        lower: impl FnOnce(&mut Context) -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        let mut operands = self.operands.to_vec();
        for (operand, ty) in operands.iter_mut().zip(self.written_operand_types()) {
            if let Value::Tensor(stored) = operand
                && let Some(grid) = Grid::of(self, ty, self.rank(*stored))?
            {
                *stored = grid.dequantise(self, *stored)?;
            }
        }
        let real = |ty: &Type| {
            quantised(ty).map_or(ty.clone(), |own| ty.with_element(own.expressed.clone()))
        };
        let reals: Vec<Type> = self.declared.iter().map(|ty| real(ty)).collect();
        let reals: Vec<&Type> = reals.iter().collect();
        let mut results = lower(&mut self.child(self.source, &operands, &reals))?;
        for (result, ty) in results.iter_mut().zip(self.declared) {
            if let Value::Tensor(real) = result
                && let Some(grid) = Grid::of(self, ty, self.rank(*real))?
            {
                *real = grid.quantise(self, *real, rounding)?;
            }
        }
        Ok(results)
    }
}
