//! Types as text.

use std::fmt::{self, Display};

use super::Separated;
use super::float::FloatText;
use crate::float::F64;
use crate::{QuantizedType, Signedness, TensorType, Type};

impl Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Integer { bits, signedness: Signedness::Signless } => write!(f, "i{bits}"),
            Self::Integer { bits, signedness: Signedness::Signed } => write!(f, "si{bits}"),
            Self::Integer { bits, signedness: Signedness::Unsigned } => write!(f, "ui{bits}"),
            Self::Index => f.write_str("index"),
            Self::Float(keyword) => f.write_str(keyword),
            Self::Complex(part) => write!(f, "complex<{part}>"),
            Self::Tensor(tensor) => tensor.fmt(f),
            Self::Tuple(parts) => write!(f, "tuple<{}>", Separated(parts.iter())),
            Self::Function(function) => {
                Signature(function.inputs.iter(), function.results.iter()).fmt(f)
            }
            Self::None => f.write_str("none"),
            Self::String => f.write_str("!tf_type.string"),
            Self::Resource(held) => write_handle(f, "resource", held),
            Self::Variant(held) => write_handle(f, "variant", held),
            Self::Control => f.write_str("!tf_executor.control"),
            Self::Quantized(quantized) => quantized.fmt(f),
            Self::Opaque(text) => f.write_str(text),
        }
    }
}

fn write_handle(f: &mut fmt::Formatter, name: &str, held: &[Type]) -> fmt::Result {
    match held {
        [] => write!(f, "!tf_type.{name}"),
        _ => write!(f, "!tf_type.{name}<{}>", Separated(held.iter())),
    }
}

impl Display for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if self.shape.is_some() { "tensor<" } else { "tensor<*x" })?;
        for size in self.shape.iter().flatten() {
            match size {
                Some(size) => write!(f, "{size}x")?,
                None => f.write_str("?x")?,
            }
        }
        match &self.encoding {
            Some(encoding) => write!(f, "{}, {encoding}>", self.element),
            None => write!(f, "{}>", self.element),
        }
    }
}

impl Display for QuantizedType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "!quant.uniform<{}{}", if self.signed { 'i' } else { 'u' }, self.storage_bits)?;
        if let Some((least, greatest)) = self.range {
            write!(f, "<{least}:{greatest}>")?;
        }
        match self.axis {
            Some(axis) => write!(f, ":{}:{axis}, {{", self.expressed)?,
            None => write!(f, ":{}, ", self.expressed)?,
        }
        for (index, &(scale, zero_point)) in self.parameters.iter().enumerate() {
            write!(
                f,
                "{}{}",
                if index == 0 { "" } else { "," },
                FloatText::new(&F64, scale.to_bits())
            )?;
            if zero_point != 0 {
                write!(f, ":{zero_point}")?;
            }
        }
        f.write_str(if self.axis.is_some() { "}>" } else { ">" })
    }
}

/// `(inputs) -> results`.
pub(crate) struct Signature<I, R>(pub I, pub R);

impl<'a, I, R> Display for Signature<I, R>
where
    I: Iterator<Item = &'a Type> + Clone,
    R: Iterator<Item = &'a Type> + Clone,
{
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "({}) -> ", Separated(self.0.clone()))?;
        let mut results = self.1.clone();
        match (results.next(), results.next()) {
            (Some(only), None) if only.as_function().is_none() => only.fmt(f),
            _ => write!(f, "({})", Separated(self.1.clone())),
        }
    }
}
