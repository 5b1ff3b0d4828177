//! Tensor lists and optionals. They live on the host; what they hold is followed at compile time.

mod arrays;
mod elements;
mod gradients;
mod optionals;
mod ragged;

use devplace_host::{Datum, HostError, HostOp, List};
use devplace_ir::Type;
use devplace_prim::{Dim, NodeId, TensorType};
use devplace_tensor::{DType, Tensor};

use self::elements::{
    concatenate, element_shape, from_tensor, gather, get_item, measure, pop, push, reserve, resize,
    scatter, scatter_into, set_item, stack,
};
use crate::Value;
use crate::analysis::{Outline, Sketch, VARIANT};
use crate::context::{Context, Result, invalid, unsupported};
use crate::rules::{Lowering, Rule, many, one};

pub(super) const RULES: &[Rule] = &[
    many("tf.EmptyTensorList", |cx| reserve(cx, |_| 0)),
    many("tf.TensorListReserve", |cx| reserve(cx, int)),
    many("tf.TensorListFromTensor", from_tensor),
    many("tf.TensorListScatterV2", scatter),
    many("tf.TensorListScatterIntoExistingList", scatter_into),
    many("tf.TensorListSetItem", set_item),
    many("tf.TensorListPushBack", push),
    many("tf.TensorListPopBack", pop),
    many("tf.TensorListResize", resize),
    many("tf.TensorListGetItem", get_item),
    one("tf.TensorListGather", gather),
    one("tf.TensorListStack", stack),
    many("tf.TensorListConcatV2", concatenate),
    one("tf.TensorListLength", |cx| measure(cx, DType::I32, |length| length as i128)),
    one("tf.TensorListElementShape", element_shape),
    many("tf.TensorArrayV3", arrays::new),
    many("tf.TensorArrayWriteV3", arrays::write),
    many("tf.TensorArrayScatterV3", arrays::scatter),
    one("tf.TensorArrayReadV3", arrays::get),
    one("tf.TensorArrayGatherV3", arrays::gather),
    one("tf.TensorArraySizeV3", |cx| measure(cx, DType::I32, |length| length as i128)),
    many("tf.OptionalNone", |cx| cx.empty_list()),
    many("tf.OptionalFromValue", optionals::wrap),
    many("tf.OptionalGetValue", optionals::unwrap),
    one("tf.OptionalHasValue", |cx| measure(cx, DType::Bool, |length| (length > 0).into())),
    many("tf.RaggedTensorToVariant", ragged::encode),
    many("tf.RaggedTensorFromVariant", ragged::decode),
];

/// Of the kinds of tensors and lists inside one element. It also bounds how deeply lists nest.
const MAX_EXTENT: usize = 256;

/// What an op on tensors means where it takes or gives lists. A vector of lists is a list of them.
pub(crate) fn lowering_on_lists(kind: &str, declared: &[&Type]) -> Option<Lowering> {
    let gives_list = declared.first().is_some_and(|ty| is_variant(ty));
    Some(match kind {
        "tf.AddN" => Lowering::Many(gradients::sum),
        "tf.ZerosLike" => Lowering::Many(|cx| change(cx, &[], None, |list, _| list.set_to_zero())),
        "tf.Shape" => Lowering::One(ragged::shape),
        "tf.TensorListFromTensor" | "tf.TensorListStack" if gives_list => {
            Lowering::Many(|cx| Ok(cx.operands[..1].into()))
        }
        _ => return None,
    })
}

fn is_variant(ty: &Type) -> bool {
    matches!(ty.element(), Type::Variant(_))
}

type Outcome<T> = std::result::Result<T, HostError>;

fn int(scalar: &Tensor) -> i64 {
    ints(scalar).next().unwrap_or(-1)
}

fn ints(tensor: &Tensor) -> impl Iterator<Item = i64> {
    tensor.scalars().map(|int| int.as_int().unwrap_or(-1) as i64)
}

impl Context<'_> {
    pub fn empty_list(&mut self) -> Result<Vec<Value>> {
        make(self, &[], vec![], |_| Ok(List::default()))
    }
}

/// The list among the operands, and what it holds.
fn list(cx: &Context) -> Result<(NodeId, Vec<Outline>)> {
    let list = cx.operands.iter().find_map(|operand| match operand {
        Value::Variant(node) => Some((*node, cx.registry.variants[node].clone())),
        _ => None,
    });
    list.map_or_else(|| unsupported("on anything but a list or an optional"), Ok)
}

/// Runs `work` on the list among the operands, and on `tensors`.
fn on_list(
    cx: &mut Context,
    tensors: &[NodeId],
    results: Vec<TensorType>,
    work: impl Fn(List, &[Tensor]) -> Outcome<Vec<Datum>> + Send + Sync + 'static,
) -> Result<Vec<NodeId>> {
    let operands = [&[list(cx)?.0], tensors].concat();
    let op = HostOp::on_lists(move |mut operands| {
        let tensors = operands.drain(1..).map(Datum::tensor).collect::<Outcome<Vec<_>>>()?;
        work(operands.remove(0).list()?, &tensors)
    });
    Ok(cx.on_host(op, &operands, results))
}

fn holding(cx: &mut Context, list: NodeId, held: Vec<Outline>) -> Vec<Value> {
    cx.registry.variants.insert(list, held);
    vec![Value::Variant(list)]
}

fn make(
    cx: &mut Context,
    tensors: &[NodeId],
    held: Vec<Outline>,
    work: impl Fn(&[Tensor]) -> Outcome<List> + Send + Sync + 'static,
) -> Result<Vec<Value>> {
    let op = HostOp::on_lists(move |operands| {
        let tensors = operands.into_iter().map(Datum::tensor).collect::<Outcome<Vec<_>>>()?;
        Ok(vec![Datum::List(work(&tensors)?)])
    });
    let list = cx.one_on_host(op, tensors, VARIANT);
    Ok(holding(cx, list, held))
}

/// The list after `work`, which may add elements like `added`.
fn change(
    cx: &mut Context,
    tensors: &[NodeId],
    added: Option<Outline>,
    work: impl Fn(&mut List, &[Tensor]) -> Outcome<()> + Send + Sync + 'static,
) -> Result<Vec<Value>> {
    let held = list(cx)?.1.into_iter().chain(added).reduce(|a, b| a.join(&b));
    let changed = on_list(cx, tensors, vec![VARIANT], move |mut list, tensors| {
        work(&mut list, tensors).map(|()| vec![Datum::List(list)])
    })?;
    Ok(holding(cx, changed[0], held.into_iter().collect()))
}

fn extract(
    cx: &mut Context,
    tensors: &[NodeId],
    result: TensorType,
    work: impl Fn(List, &[Tensor]) -> Outcome<Tensor> + Send + Sync + 'static,
) -> Result<NodeId> {
    let work = move |list, tensors: &[Tensor]| Ok(vec![Datum::Tensor(work(list, tensors)?)]);
    Ok(on_list(cx, tensors, vec![result], work)?[0])
}

/// The part of `x` from axis `first` on, as an element. A size that a loop may change is left out.
fn element(cx: &Context, x: NodeId, first: usize) -> Result<Outline> {
    let Some(shape) = cx.graph[x].ty.shape.get(first..) else {
        return invalid("it needs a tensor that is no scalar");
    };
    let steady = |size: &Dim| cx.late.is_steady(size).then(|| size.clone());
    Ok(Outline::Tensor(Sketch {
        dtype: cx.dtype(x),
        shape: Some(shape.iter().map(steady).collect()),
    }))
}

/// An operand that is to be an element, which may be a list itself.
fn item(cx: &Context, operand: Value) -> Result<(NodeId, Outline)> {
    match operand {
        Value::Tensor(x) => Ok((x, element(cx, x, 0)?)),
        Value::Variant(list) => {
            let outline = Outline::Variant(cx.registry.variants[&list].clone());
            match outline.extent() {
                Some(..=MAX_EXTENT) => Ok((list, outline)),
                _ => unsupported(format!(
                    "on lists that nest in several ways, or in over {MAX_EXTENT} parts"
                )),
            }
        }
        _ => unsupported("on resources or complex numbers"),
    }
}

/// The list after `work` has put the last operand into it. The others are tensors.
fn put(
    cx: &mut Context,
    count: usize,
    work: fn(&mut List, &[Tensor], Datum) -> Outcome<()>,
) -> Result<Vec<Value>> {
    let ((list, held), [_, between @ .., last]) = (list(cx)?, cx.operands) else {
        return invalid("it lacks an operand");
    };
    let tensors: Option<Vec<NodeId>> = between.iter().map(|operand| operand.node()).collect();
    let Some(tensors) = tensors.filter(|_| cx.operands.len() == count) else {
        return invalid(format!("it takes {count} operands: a list first and its element last"));
    };
    let (element, added) = item(cx, *last)?;
    let op = HostOp::on_lists(move |mut operands| {
        let tensors = operands.drain(2..).map(Datum::tensor).collect::<Outcome<Vec<_>>>()?;
        let (element, mut list) = (operands.remove(1), operands.remove(0).list()?);
        work(&mut list, &tensors, element).map(|()| vec![Datum::List(list)])
    });
    let changed = cx.one_on_host(op, &[vec![list, element], tensors].concat(), VARIANT);
    Ok(holding(cx, changed, vec![held.iter().fold(added, |a, b| b.join(&a))]))
}

/// What an element that is a list holds, where `outline` is that of the element, if any was put in.
fn inside(outline: Option<&Outline>) -> Result<Vec<Outline>> {
    match outline {
        None => Ok(vec![]),
        Some(Outline::Variant(held)) => Ok(held.clone()),
        Some(_) => unsupported("on a list whose elements are not all lists of one kind"),
    }
}
