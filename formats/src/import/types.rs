//! What a file says of the types of values, beyond their element types.

use devplace_ir::Type;

use super::{Attrs, Node, Result};
use crate::proto::{ArgDef, TensorShapeProto};
use crate::tensorflow::dtype::DataType;
use crate::tensorflow::shape::Shape;

/// The attributes whose content goes into types.
pub(super) const IN_TYPES: [&str; 3] = ["_output_shapes", "_handle_dtypes", "_handle_shapes"];

/// Up to this version of GraphDef, a placeholder with no sizes has an unknown rank.
const LAST_WITHOUT_SCALAR_PLACEHOLDERS: i32 = 21;

/// `constant` is the type of the node's attribute `value`.
pub(super) fn of_results(node: &Node, constant: Option<Type>, producer: i32) -> Result<Vec<Type>> {
    let attrs = node.attrs();
    let declared = attrs.shape("shape");
    let own_shape = match &node.def.op[..] {
        "Const" | "HostConst" => return Ok(vec![constant.ok_or("it needs a tensor as `value`")?]),
        "VarHandleOp" => {
            let held = Shape::optional(declared)?.tensor(attrs.dtype("dtype")?);
            return Ok(vec![Type::scalar_tensor(Type::Resource([held].into()))]);
        }
        // TensorFlow's verifier needs to know what a new list holds.
        "EmptyTensorList" | "TensorListReserve" => {
            let held = attrs.dtype("element_dtype")?.unranked().clone();
            return Ok(vec![Type::scalar_tensor(Type::Variant([held].into()))]);
        }
        "Placeholder" if producer > LAST_WITHOUT_SCALAR_PLACEHOLDERS => declared,
        "Placeholder" | "Variable" => declared.filter(|shape| !shape.dim.is_empty()),
        "PlaceholderV2" | "PlaceholderWithDefault" | "TemporaryVariable" | "VariableV2" => declared,
        _ => None,
    };
    let own_shape = own_shape.filter(|shape| !shape.unknown_rank);
    let (shapes, held) = (attrs.shapes(IN_TYPES[0]), held(attrs)?);
    let result = |(index, &dtype)| {
        let held = if index == 0 { &held[..] } else { &[] };
        tensor(dtype, own_shape.or(shapes.get(index)), held)
    };
    node.outputs.iter().enumerate().map(result).collect()
}

/// `attrs` are the argument's own, and `listed` is its entry in the function's `_input_shapes`.
pub(super) fn of_argument(
    arg: &ArgDef,
    dtype: DataType,
    attrs: Attrs,
    listed: Option<&TensorShapeProto>,
) -> Result<Type> {
    let mut held = held(attrs)?;
    if held.is_empty() {
        held = held_types(arg.handle_data.iter().map(|data| (data.dtype, data.shape.as_ref())))?;
    }
    tensor(dtype, attrs.shapes(IN_TYPES[0]).first().or(listed), &held)
}

fn tensor(dtype: DataType, shape: Option<&TensorShapeProto>, held: &[Type]) -> Result<Type> {
    let ty = Shape::optional(shape)?.tensor(dtype);
    Ok(match dtype {
        _ if held.is_empty() => ty,
        DataType::RESOURCE => ty.with_element(Type::Resource(held.into())),
        DataType::VARIANT => ty.with_element(Type::Variant(held.into())),
        _ => ty,
    })
}

/// The types of what a resource or a variant holds.
fn held(attrs: Attrs) -> Result<Vec<Type>> {
    let dtypes = attrs.get(IN_TYPES[1]).and_then(|value| value.list.as_ref());
    let dtypes = dtypes.into_iter().flat_map(|list| list.r#type.iter().copied());
    held_types(dtypes.zip(attrs.shapes(IN_TYPES[2]).iter().map(Some)))
}

fn held_types<'a>(
    held: impl Iterator<Item = (i32, Option<&'a TensorShapeProto>)>,
) -> Result<Vec<Type>> {
    let typed = held.filter_map(|(number, shape)| Some((DataType::new(number).ok()?, shape)));
    typed.map(|(dtype, shape)| Ok(Shape::optional(shape)?.tensor(dtype))).collect()
}
