//! Finds or makes the operands that an op needs.

use devplace::DType;

use crate::array::Array;
use crate::ops::elementwise::{ADD, binary, cast, tamed};
use crate::ops::reductions::total;
use crate::value::{Size, Type, Value, exact_up_to, fixed, listed};
use crate::writer::{Writer, form};

impl Writer {
    /// Few sizes are common, so that shapes often match. The others pass a vector or a tile.
    pub fn size(&mut self) -> usize {
        self.one_of(&[1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 5, 8, 8, 17, 33])
    }

    pub fn dtype(&mut self) -> DType {
        use DType::*;
        // TensorFlow lacks kernels for the last two.
        let all = [F32, F32, F32, F32, F32, F32, I32, I32, I32, I64, F64, F16, BF16, I8];
        self.one_of(&all[..all.len() - if self.stablehlo_share == 0.0 { 2 } else { 0 }])
    }

    /// A value in scope, and likely a new one.
    pub fn pick(&mut self, suits: impl Fn(&Value) -> bool) -> Option<Value> {
        let all: Vec<Value> = self.scope.iter().filter(|value| suits(value)).cloned().collect();
        let skipped = if self.chance(0.6) { all.len().saturating_sub(2) } else { 0 };
        (!all.is_empty()).then(|| self.one_of(&all[skipped..]))
    }

    /// Numbers that are small enough to multiply.
    pub fn numbers(&mut self, suits: impl Fn(&Value) -> bool) -> Option<Value> {
        let x = self.pick(suits)?;
        let dtype = if x.dtype == DType::Bool { DType::F32 } else { x.dtype };
        self.small(&x, dtype)
    }

    pub fn small(&mut self, x: &Value, dtype: DType) -> Option<Value> {
        let x = cast(self, x, dtype)?;
        if x.bound > exact_up_to(dtype).sqrt() / 16.0 { tamed(self, &x) } else { Some(x) }
    }

    pub fn axis(&mut self, x: &Value) -> Option<usize> {
        self.rng.choice(0..x.rank())
    }

    /// An axis with its size.
    pub fn fixed_axis(&mut self, x: &Value) -> Option<(usize, usize)> {
        let axis = self.axis(x)?;
        Some((axis, x.shape[axis].fixed()?))
    }

    /// Small numbers of just this type and shape.
    pub fn exactly(&mut self, dtype: DType, shape: &[Size]) -> Option<Value> {
        let sizes: Option<Vec<usize>> = shape.iter().map(|size| size.fixed()).collect();
        let found = self.pick(|value| value.shape == shape);
        if let Some(found) = found.filter(|_| sizes.is_none() || self.chance(0.8)) {
            return self.small(&found, dtype);
        }
        let constant = self.weights(dtype, &sizes?)?;
        let Some(source) = self.numbers(|_| true).filter(|_| self.chance(0.6)) else {
            return Some(constant);
        };
        let shift = total(self, &source)?;
        let shift = self.small(&shift, dtype)?;
        binary(self, ADD, &constant, &shift)
    }

    pub fn random(&mut self, shape: &[usize], bound: i32) -> Array {
        Array::new(shape, |_| self.rng.i32(-bound..=bound).into())
    }

    pub fn weights(&mut self, dtype: DType, shape: &[usize]) -> Option<Value> {
        let elements = self.random(shape, 3);
        self.constant(dtype, elements)
    }

    pub fn scalar(&mut self, dtype: DType, element: f64) -> Option<Value> {
        self.constant(dtype, Array::new(&[], |_| element))
    }

    pub fn integers(&mut self, all: impl IntoIterator<Item = usize>) -> Option<Value> {
        self.constant(DType::I32, Array::vector(all.into_iter().map(|one| one as f64).collect()))
    }

    pub fn constant(&mut self, dtype: DType, array: Array) -> Option<Value> {
        let bound = array.elements.iter().fold(0.0, |most, element| element.abs().max(most));
        let ty = Type::new(dtype, fixed(&array.shape), bound);
        let kind = if self.in_stablehlo() { "stablehlo.constant" } else { "tf.Const" };
        self.op(form(kind).with("value", dense(&array, &ty)), &[] as &[Value], ty, move |_| {
            array.clone()
        })
    }
}

pub fn dense(array: &Array, ty: &Type) -> String {
    fn nested(shape: &[usize], elements: &[f64], decimals: usize) -> String {
        let Some((rows, row)) = shape.split_first() else {
            return format!("{:.decimals$}", elements[0]);
        };
        let rows = elements.chunks(elements.len() / rows);
        format!("[{}]", listed(rows.map(|elements| nested(row, elements, decimals))))
    }
    match &array.elements[..] {
        [] => format!("dense<> : {ty}"),
        all => format!("dense<{}> : {ty}", nested(&array.shape, all, ty.is_float().into())),
    }
}
