//! Ops that only the host can run, some of which let the data decide a size.

use devplace::DType;

use super::elementwise::less;
use super::indexing::{gathered, indices, scattered};
use super::layout::reshaped;
use crate::array::{Array, with};
use crate::value::{Size, Type, Value};
use crate::writer::{Writer, form};

pub fn hosted(w: &mut Writer) -> Option<Value> {
    if w.rng.bool() { through_text(w) } else { mask(w) }
}

fn through_text(w: &mut Writer) -> Option<Value> {
    let x = w.pick(|_| true)?;
    let x = w.small(&x, DType::I32)?;
    let ty = Type { dtype: DType::String, ..x.ty.clone() };
    let text = w.op(form("tf.AsString"), &[&x], ty, |x| x[0].clone())?;
    w.op(form("tf.StringToNumber"), &[&text], x.ty.clone(), |x| x[0].clone())
}

/// `x` with one row replaced, by way of a list that is read again afterwards.
pub fn through_list(w: &mut Writer, x: &Value) -> Option<Value> {
    let (length, row) = (x.shape.first()?.fixed()?, w.exactly(x.dtype, &x.shape[1..])?);
    let (index, any) = (indices(w, &[], Some(length))?, w.scalar(DType::I32, -1.0)?);
    let ty = x.within(x.bound.max(row.bound));
    let list = Type { holder: Some("variant"), ..ty.shaped(x.shape[1..].into()) };
    let old = w.op(form("tf.TensorListFromTensor"), &[x, &any], list.clone(), |x| x[0].clone())?;
    let new = w.op(form("tf.TensorListSetItem"), &[&old, &index, &row], list, |x| {
        scattered(&[x[0].clone(), x[1].clone(), x[2].reshaped(&with(&x[0].shape, 0, 1))], false)
    })?;
    let mut stack =
        |list| w.op(form("tf.TensorListStack"), &[list, &any], ty.clone(), |x| x[0].clone());
    let (new, old) = (stack(&new), stack(&old));
    w.scope.extend(old);
    new
}

/// The rows whose key is less than 1.
fn mask(w: &mut Writer) -> Option<Value> {
    let x = w.pick(|x| x.rank() > 0)?;
    let (keys, one) = (w.exactly(DType::F32, &x.shape[..1])?, w.scalar(DType::F32, 1.0)?);
    let (is_kept, most) = (less(w, &keys, &one)?, x.shape[0].most());
    let count = w.open_size(most);
    let ty = Type::new(DType::I64, vec![count, Size::Fixed(1)], most as f64);
    let places = w.op(form("tf.Where"), &[&is_kept], ty, |x| {
        let kept = (0..x[0].shape[0]).filter(|&row| x[0].elements[row] == 1.0);
        let rows = Array::vector(kept.map(|row| row as f64).collect());
        rows.reshaped(&[rows.shape[0], 1])
    })?;
    let rows = reshaped(w, &places, vec![count])?;
    w.scope.push(rows.clone());
    gathered(w, &x, &rows, 0)
}
