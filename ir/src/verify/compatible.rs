//! Whether two of TensorFlow's types can describe one tensor.

use crate::Type;

/// Equal but for what one of them leaves unknown, and for being a reference.
pub(super) fn are_compatible(a: &Type, b: &Type) -> bool {
    shapes_agree(a, b, |a, b| a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| may_equal(a, b)))
        && elements_agree(a.element(), b.element())
}

/// With elements that agree, and shapes that broadcast to each other.
pub(super) fn are_broadcastable(a: &Type, b: &Type) -> bool {
    let broadcasts = |a, b| may_equal(a, b) || a == Some(1) || b == Some(1);
    shapes_agree(a, b, |a, b| a.iter().rev().zip(b.iter().rev()).all(|(&a, &b)| broadcasts(a, b)))
        && elements_agree(a.element(), b.element())
}

pub(super) fn is_reference(ty: &Type) -> bool {
    referent(ty.element()).is_some()
}

fn may_equal(a: Option<u64>, b: Option<u64>) -> bool {
    a.is_none() || b.is_none() || a == b
}

fn shapes_agree(
    a: &Type,
    b: &Type,
    agree: impl Fn(&[Option<u64>], &[Option<u64>]) -> bool,
) -> bool {
    match (a.as_tensor(), b.as_tensor()) {
        (Some(a), Some(b)) => {
            a.shape.as_ref().zip(b.shape.as_ref()).is_none_or(|(a, b)| agree(a, b))
        }
        (a, b) => a.is_none() && b.is_none(),
    }
}

fn elements_agree(a: &Type, b: &Type) -> bool {
    match (a, b) {
        (Type::Resource(_), Type::Resource(_)) | (Type::Variant(_), Type::Variant(_)) => true,
        _ if a == b => true,
        _ => {
            referent(a).is_some_and(|name| name == tensorflow_name(b))
                || referent(b).is_some_and(|name| name == tensorflow_name(a))
        }
    }
}

/// The `int32` of `!tf_type.int32ref`.
fn referent(element: &Type) -> Option<&str> {
    let Type::Opaque(text) = element else { return None };
    text.strip_prefix("!tf_type.")?.strip_suffix("ref")
}

/// How the name of a reference type spells this element type.
fn tensorflow_name(element: &Type) -> String {
    match element {
        Type::Integer { bits: 1, .. } => "bool".into(),
        Type::Integer { .. } => element.to_string().replace('i', "int"),
        Type::Float("f16") => "half".into(),
        Type::Float("bf16") => "bfloat16".into(),
        Type::Complex(part) if **part == Type::Float("f32") => "complex64".into(),
        Type::Complex(_) => "complex128".into(),
        Type::Resource(_) => "resource".into(),
        Type::Variant(_) => "variant".into(),
        _ => element.to_string().replace("!tf_type.", ""),
    }
}
