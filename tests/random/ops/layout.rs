//! Ops that move elements.

use devplace::DType;

use crate::array::{Array, with};
use crate::value::{Size, Type, Value, fixed};
use crate::writer::{Writer, form};

/// Regroups the axes after the first few.
pub fn reshape(w: &mut Writer) -> Option<Value> {
    let x = w.pick(|_| true)?;
    let open = x.shape.iter().rposition(|size| size.fixed().is_none()).map_or(0, |axis| axis + 1);
    let mut rest: usize = x.shape[open..].iter().map(|size| size.most()).product();
    let mut sizes = Vec::new();
    for _ in 0..w.rng.usize(..4) {
        sizes.push(w.one_of(&(1..=rest).filter(|&n| rest.is_multiple_of(n)).collect::<Vec<_>>()));
        rest /= sizes[sizes.len() - 1];
    }
    sizes.push(rest);
    let most = x.shape[..open].iter().map(|size| size.most()).product();
    let head = if open > 1 { vec![w.open_size(most)] } else { x.shape[..open].into() };
    reshaped(w, &x, [head, fixed(&sizes)].concat())
}

/// One size at most may be open.
pub fn reshaped(w: &mut Writer, x: &Value, shape: Vec<Size>) -> Option<Value> {
    let sizes: Vec<Option<usize>> = shape.iter().map(|size| size.fixed()).collect();
    let asked = sizes.iter().map(|size| size.map_or(-1.0, |size| size as f64)).collect();
    let meaning = move |x: &[Array]| {
        let open = x[0].elements.len() / sizes.iter().flatten().product::<usize>();
        x[0].reshaped(&sizes.iter().map(|size| size.unwrap_or(open)).collect::<Vec<_>>())
    };
    if x.is_fixed() && w.in_stablehlo() {
        return w.op(form("stablehlo.reshape"), &[x], x.shaped(shape), meaning);
    }
    let asked = w.constant(DType::I32, Array::vector(asked))?;
    w.op(form("tf.Reshape"), &[x, &asked], x.shaped(shape), meaning)
}

pub fn transpose(w: &mut Writer) -> Option<Value> {
    let x = w.pick(|x| x.rank() > 1)?;
    let mut order: Vec<usize> = (0..x.rank()).collect();
    w.rng.shuffle(&mut order);
    let ty = x.shaped(order.iter().map(|&axis| x.shape[axis]).collect());
    let (form, operands) = match w.in_stablehlo() {
        true => (form("stablehlo.transpose").with_sizes("permutation", order.clone()), vec![x]),
        false => (form("tf.Transpose"), vec![x, w.integers(order.clone())?]),
    };
    w.op(form, &operands, ty, move |x| {
        Array::new(&order.iter().map(|&axis| x[0].shape[axis]).collect::<Vec<_>>(), |at| {
            let mut from = at.to_vec();
            order.iter().zip(at).for_each(|(&axis, &index)| from[axis] = index);
            x[0].get(&from)
        })
    })
}

pub fn slice(w: &mut Writer) -> Option<Value> {
    let x = w.pick(|x| x.rank() > 0)?;
    let axis = w.axis(&x)?;
    let (start, step) = (w.rng.usize(..x.shape[axis].most().min(3)), w.one_of(&[1, 1, 2, 3]));
    let count = move |size: usize| size.saturating_sub(start).div_ceil(step);
    let size = match x.shape[axis] {
        Size::Fixed(size) => Size::Fixed(count(size)),
        Size::Open { most, .. } => w.open_size(most),
    };
    let starts = with(&vec![0; x.rank()], axis, start);
    let steps = with(&vec![1; x.rank()], axis, step);
    let (form, bounds) = match x.fixed_shape().filter(|_| w.in_stablehlo()) {
        Some(ends) => {
            let form = form("stablehlo.slice").with_sizes("start_indices", starts);
            (form.with_sizes("limit_indices", ends).with_sizes("strides", steps), vec![])
        }
        None => {
            let starts = w.integers(starts)?;
            let form = form("tf.StridedSlice").with("end_mask", (1 << x.rank()) - 1);
            (form, vec![starts.clone(), starts, w.integers(steps)?])
        }
    };
    let operands: Vec<&Value> = [&x].into_iter().chain(&bounds).collect();
    w.op(form, &operands, x.shaped(with(&x.shape, axis, size)), move |x| {
        let shape = with(&x[0].shape, axis, count(x[0].shape[axis]));
        Array::new(&shape, |at| x[0].get(&with(at, axis, start + at[axis] * step)))
    })
}

pub fn reverse(w: &mut Writer) -> Option<Value> {
    let x = w.pick(|x| x.rank() > 0)?;
    let (axis, ty) = (w.axis(&x)?, x.ty.clone());
    let (form, operands) = match w.in_stablehlo() {
        true => (form("stablehlo.reverse").with_sizes("dimensions", [axis]), vec![x]),
        false => (form("tf.ReverseV2"), vec![x, w.integers([axis])?]),
    };
    w.op(form, &operands, ty, move |x| {
        Array::new(&x[0].shape, |at| x[0].get(&with(at, axis, x[0].shape[axis] - 1 - at[axis])))
    })
}

pub fn concatenation(w: &mut Writer) -> Option<Value> {
    let x = w.numbers(|x| x.rank() > 0)?;
    let axis = w.axis(&x)?;
    let y = w.pick(|y| y.rank() == x.rank() && with(&y.shape, axis, x.shape[axis]) == x.shape)?;
    let y = w.small(&y, x.dtype)?;
    joined(w, &x, &y, axis)
}

pub fn joined(w: &mut Writer, x: &Value, y: &Value, axis: usize) -> Option<Value> {
    let size = match (x.shape[axis], y.shape[axis]) {
        (Size::Fixed(first), Size::Fixed(second)) => Size::Fixed(first + second),
        (first, second) => w.open_size(first.most() + second.most()),
    };
    let ty = Type::new(x.dtype, with(&x.shape, axis, size), x.bound.max(y.bound));
    let (x, y) = (x.clone(), y.clone());
    let (form, operands) = match w.in_stablehlo() {
        true => (form("stablehlo.concatenate").with("dimension", axis), vec![x, y]),
        false => (form("tf.ConcatV2"), vec![x, y, w.scalar(DType::I32, axis as f64)?]),
    };
    w.op(form, &operands, ty, move |x| {
        let first = x[0].shape[axis];
        Array::new(&with(&x[0].shape, axis, first + x[1].shape[axis]), |at| {
            let later = at[axis].checked_sub(first);
            later.map_or_else(|| x[0].get(at), |index| x[1].get(&with(at, axis, index)))
        })
    })
}

pub fn pad(w: &mut Writer) -> Option<Value> {
    let x = w.numbers(|x| x.rank() > 0)?;
    let (axis, low, high) = (w.axis(&x)?, w.rng.usize(..3), w.rng.usize(..3));
    let filler = if w.rng.bool() { w.scalar(x.dtype, 0.0)? } else { w.exactly(x.dtype, &[])? };
    let size = resized(w, x.shape[axis], |size| low + size + high);
    let ty = Type::new(x.dtype, with(&x.shape, axis, size), x.bound.max(filler.bound));
    let only = |size| with(&vec![0; x.rank()], axis, size);
    let meaning = move |x: &[Array]| {
        let size = x[0].shape[axis];
        Array::new(&with(&x[0].shape, axis, low + size + high), |at| {
            let inside = at[axis].checked_sub(low).filter(|&index| index < size);
            inside.map_or(x[x.len() - 1].get(&[]), |index| x[0].get(&with(at, axis, index)))
        })
    };
    if w.in_stablehlo() {
        let form = form("stablehlo.pad").with_sizes("edge_padding_low", only(low));
        let form = form.with_sizes("edge_padding_high", only(high));
        return w.op(form.with_sizes("interior_padding", only(0)), &[&x, &filler], ty, meaning);
    }
    let edges = Array::new(&[x.rank(), 2], |at| only([low, high][at[1]])[at[0]] as f64);
    let edges = w.constant(DType::I32, edges)?;
    w.op(form("tf.PadV2"), &[&x, &edges, &filler], ty, meaning)
}

pub fn tile(w: &mut Writer) -> Option<Value> {
    let x = w.numbers(|x| x.rank() > 0)?;
    let (axis, times) = (w.axis(&x)?, w.rng.usize(1..5));
    let size = resized(w, x.shape[axis], |size| size * times);
    let multiples = w.integers(with(&vec![1; x.rank()], axis, times))?;
    w.op(form("tf.Tile"), &[&x, &multiples], x.shaped(with(&x.shape, axis, size)), move |x| {
        let size = x[0].shape[axis];
        let shape = with(&x[0].shape, axis, size * times);
        Array::new(&shape, |at| x[0].get(&with(at, axis, at[axis] % size)))
    })
}

/// Sizes as data.
pub fn size(w: &mut Writer) -> Option<Value> {
    let x = w.pick(|x| x.rank() > 0)?;
    let most = x.shape.iter().map(|size| size.most()).max()?;
    w.op(form("tf.Shape"), &[&x], Type::new(DType::I32, fixed(&[x.rank()]), most as f64), |x| {
        Array::vector(x[0].shape.iter().map(|&size| size as f64).collect())
    })
}

fn resized(w: &mut Writer, size: Size, change: impl Fn(usize) -> usize) -> Size {
    match size {
        Size::Fixed(size) => Size::Fixed(change(size)),
        Size::Open { most, .. } => w.open_size(change(most)),
    }
}
