//! Lets a window pad as it reads, in place of a padded copy.

use devplace_prim::{Binary, NodeId, PadAxis, Prim, Reduction, ScalarOp, TensorType, WindowAxis};

use super::Rewriter;
use crate::groups::literal;

impl Rewriter<'_, '_> {
    pub(super) fn with_own_padding(
        &mut self,
        prim: &Prim,
        operands: &[NodeId],
        ty: &TensorType,
    ) -> Option<NodeId> {
        let padded = self.graph[*operands.first()?].clone();
        let (Prim::Pad(axes), &[x, filler]) = (&padded.prim, &padded.operands[..]) else {
            return None;
        };
        let value = literal(&self.graph, filler)?;
        match prim {
            Prim::Conv { window, groups } => {
                let prim =
                    Prim::Conv { window: shifted(window, of_pixels(axes)?), groups: *groups };
                (value.to_f64() == 0.0).then(|| self.add(prim, &[x, operands[1]], ty.clone()))
            }
            &Prim::Pool { reduction, ref window } if is_around(axes) => {
                let pool = Prim::Pool { reduction, window: shifted(window, axes) };
                if value == reduction.identity(ty.dtype) {
                    return Some(self.add(pool, &[x], ty.clone()));
                }
                // Zeros after a ReLU only matter to a window that holds nothing else.
                let mut ends = window.iter().zip(&padded.ty.shape);
                let is_floor = reduction == Reduction::Max
                    && ty.dtype.is_float()
                    && self.is_at_least(x, value.to_f64())
                    && ends.all(|(axis, size)| {
                        let last_start = (&axis.outputs - 1) * axis.stride;
                        axis.pad_low.is(0) && self.assuming.is_at_most(&last_start, size - 1)
                    });
                is_floor.then(|| {
                    let everywhere = Prim::Broadcast { shape: ty.shape.clone(), axes: vec![] };
                    let pooled = self.add(pool, &[x], ty.clone());
                    let floor = self.add(everywhere, &[filler], ty.clone());
                    self.add(Prim::Map(ScalarOp::Binary(Binary::Max)), &[pooled, floor], ty.clone())
                })
            }
            _ => None,
        }
    }

    /// Whether `x` is the result of a clamp that leaves no number below `floor`.
    fn is_at_least(&self, x: NodeId, floor: f64) -> bool {
        let node = &self.graph[x];
        let is_high = |&x: &NodeId| literal(&self.graph, x).is_some_and(|x| x.to_f64() >= floor);
        node.prim == Prim::Map(ScalarOp::Binary(Binary::Max)) && node.operands.iter().any(is_high)
    }
}

fn is_around(padding: &[PadAxis]) -> bool {
    padding.iter().all(|axis| axis.interior == 0)
}

/// The padding of an image's spatial axes, if it is around those alone.
pub(super) fn of_pixels(padding: &[PadAxis]) -> Option<&[PadAxis]> {
    let [batch, space @ .., channels] = padding else { return None };
    let is_bare = |axis: &PadAxis| axis.low.is(0) && axis.high.is(0);
    (is_around(padding) && is_bare(batch) && is_bare(channels)).then_some(space)
}

pub(super) fn shifted(window: &[WindowAxis], padding: &[PadAxis]) -> Vec<WindowAxis> {
    let shift = |(axis, pad): (&WindowAxis, &PadAxis)| WindowAxis {
        pad_low: &axis.pad_low + &pad.low,
        ..axis.clone()
    };
    window.iter().zip(padding).map(shift).collect()
}
