//! Lets a product of 8-bit integers read them as they are stored, where it has been written as
//! one of floats. Its sums are then exact, and are rounded once.

use devplace_prim::{Binary, NodeId, Prim, ScalarOp, TensorType, WindowAxis};
use devplace_tensor::DType;

use super::Rewriter;
use super::padding::{of_pixels, shifted};
use crate::groups::literal;

/// No sum of this many products of bytes leaves `i32`.
const MAX_TERMS: usize = 1 << 16;

impl Rewriter<'_, '_> {
    pub(super) fn of_bytes(
        &mut self,
        prim: &Prim,
        operands: &[NodeId],
        ty: &TensorType,
    ) -> Option<NodeId> {
        (self.abilities.byte_products && ty.dtype == DType::F32).then_some(())?;
        match (prim, operands) {
            (Prim::MatMul | Prim::Conv { .. }, &[x, weights]) => {
                let shape = self.graph[x].ty.shape.clone();
                self.product(prim, TensorType { dtype: DType::I8, shape }, [x, weights], ty)
            }
            (Prim::Map(ScalarOp::Binary(Binary::Add)), &[high, low]) => {
                let (product, whole) = self.without_digits(high, low)?;
                let node = self.graph[product].clone();
                let input =
                    TensorType { dtype: DType::I8, ..self.graph[node.operands[0]].ty.clone() };
                let sums = self.product(&node.prim, input, [whole, node.operands[1]], &node.ty)?;
                Some(self.reshape(sums, ty.shape.clone()))
            }
            _ => None,
        }
    }

    /// The bytes behind `x` are read as `input`.
    fn product(
        &mut self,
        prim: &Prim,
        input: TensorType,
        [x, weights]: [NodeId; 2],
        ty: &TensorType,
    ) -> Option<NodeId> {
        let (stored, zero_point) = self.counted(x)?;
        let shape = self.graph[weights].ty.static_shape()?;
        let (mut window, groups) = match prim {
            Prim::Conv { window, groups } => (window.clone(), *groups),
            // One matrix of weights is a filter with one tap, and each row is a pixel.
            _ if shape[0] == 1 => {
                let (pad_low, outputs) = (0.into(), ty.shape[1].clone());
                (vec![WindowAxis { taps: 1, stride: 1, dilation: 1, pad_low, outputs }], 1)
            }
            _ => return None,
        };
        let (&features, terms) = shape.split_last()?;
        let repeats_channels = groups > 1 && terms.last() == Some(&1) && features > groups;
        let has_terms = (1..=MAX_TERMS).contains(&terms.iter().product());
        (has_terms && !repeats_channels).then_some(())?;
        let weights = self.as_bytes(weights)?;

        let mut stored = self.reshape(stored, input.shape);
        if let (Prim::Pad(axes), &[x, filler]) =
            (&self.graph[stored].prim, &self.graph[stored].operands[..])
            && literal(&self.graph, filler)
                .is_some_and(|filler| filler.to_f64() == f64::from(zero_point))
            && let Some(space) = of_pixels(axes)
        {
            (window, stored) = (shifted(&window, space), x);
        }
        let sums = self.graph.push(Prim::Conv { window, groups }, &[stored, weights], ty.clone());
        self.zero_points.insert(sums, zero_point);
        self.images.extend(matches!(prim, Prim::Conv { .. }).then_some(sums));
        Some(sums)
    }

    /// The `i8` tensor, and its zero point, for which `x` is the distance between the two.
    fn counted(&self, x: NodeId) -> Option<(NodeId, i8)> {
        let (floats, zero) = match self.operands_of(Binary::Sub, x) {
            Some([floats, zero]) => (floats, literal(&self.graph, zero)?.to_f64()),
            None => (x, 0.0),
        };
        let node = &self.graph[self.unreshaped(floats)];
        let (Prim::Map(ScalarOp::Convert(_)), &[stored]) = (&node.prim, &node.operands[..]) else {
            return None;
        };
        (self.graph[stored].ty.dtype == DType::I8 && f64::from(zero as i8) == zero)
            .then_some((stored, zero as i8))
    }

    /// Constant floats as a constant of `i8`, if that holds them.
    fn as_bytes(&mut self, weights: NodeId) -> Option<NodeId> {
        let constant = |id| match &self.graph[self.unreshaped(id)].prim {
            Prim::Constant(tensor) => Some(tensor),
            _ => None,
        };
        if let Some(&known) = self.byte_weights.get(&weights) {
            return known;
        }
        let bytes = match self.counted(weights) {
            Some((stored, 0)) => constant(stored).cloned(),
            _ => constant(weights).and_then(|floats| floats.convert(DType::I8).ok()),
        };
        let shape = self.graph[weights].ty.static_shape()?;
        let bytes = bytes.map(|bytes| self.graph.constant(bytes.reshaped(&shape)));
        *self.byte_weights.entry(weights).or_insert(bytes)
    }

    /// To keep long sums exact in floats, lowering writes `P(x)` as `P(h) * b + P(x - h * b)`.
    /// Given those two terms, this finds one of the products and `x`.
    fn without_digits(&self, high: NodeId, low: NodeId) -> Option<(NodeId, NodeId)> {
        let [high, base] = self.operands_of(Binary::Mul, high)?;
        let [high, low] = [high, low].map(|sums| self.unreshaped(sums));
        let (first, second) = (&self.graph[high], &self.graph[low]);
        let (&[h, weights], &[rest, same]) = (&first.operands[..], &second.operands[..]) else {
            return None;
        };
        let [x, part] = self.operands_of(Binary::Sub, rest)?;
        let [digit, factor] = self.operands_of(Binary::Mul, part)?;
        (matches!(first.prim, Prim::MatMul | Prim::Conv { .. })
            && (&first.prim, weights, &self.graph[h].ty)
                == (&second.prim, same, &self.graph[rest].ty)
            && self.unreshaped(h) == self.unreshaped(digit)
            && literal(&self.graph, base)? == literal(&self.graph, factor)?)
        .then_some((low, x))
    }

    fn operands_of(&self, op: Binary, x: NodeId) -> Option<[NodeId; 2]> {
        let node = &self.graph[self.unreshaped(x)];
        (node.prim == Prim::Map(ScalarOp::Binary(op))).then(|| [node.operands[0], node.operands[1]])
    }

    fn unreshaped(&self, mut x: NodeId) -> NodeId {
        while let Prim::Reshape(_) = self.graph[x].prim {
            x = self.graph[x].operands[0];
        }
        x
    }
}
