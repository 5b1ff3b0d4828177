//! Types.

use std::sync::Arc;

use devplace_tensor::MAX_RANK;

use super::{Parsed, Parser};
use crate::float::FloatFormat;
use crate::{Attribute, FunctionType, QuantizedType, Signedness, TensorType, Type};

impl Parser<'_> {
    pub fn ty(&mut self) -> Parsed<Type> {
        if self.at("tensor") {
            return self.remembered(
                |all| &mut all.tensor_types,
                b'>',
                |p| p.nested(Self::tensor_type),
            );
        }
        let start = self.position;
        match self.peek() {
            b'(' => return Ok(Type::Function(self.nested(Self::function_type)?.into())),
            b'!' => return self.dialect_type(),
            _ => {}
        }
        Ok(match self.word("a type")? {
            "index" => Type::Index,
            "none" => Type::None,
            "complex" => {
                self.expect("<")?;
                let part = self.nested(Self::ty)?;
                self.expect(">")?;
                Type::Complex(part.into())
            }
            "tuple" => Type::Tuple(self.type_parameters()?),
            word @ ("vector" | "memref" | "f80" | "f128") => {
                Type::Opaque(self.opaque_text(word)?.into())
            }
            word => scalar_type(word)
                .ok_or_else(|| self.error_at(start, format!("`{word}` is not a type")))?,
        })
    }

    pub fn function_type(&mut self) -> Parsed<FunctionType> {
        let inputs = self.list("()", Self::ty)?;
        self.expect("->")?;
        Ok(FunctionType { inputs, results: self.result_types()? })
    }

    /// One type, or a list in parentheses.
    pub fn result_types(&mut self) -> Parsed<Vec<Type>> {
        if self.at("(") { self.list("()", Self::ty) } else { Ok(vec![self.ty()?]) }
    }

    fn tensor_type(&mut self) -> Parsed<Type> {
        self.expect_text("tensor<")?;
        let shape = if self.eat("*") { self.times().map(|()| None)? } else { Some(self.sizes()?) };
        let element = self.ty()?;
        let encoding = if self.eat(",") { Some(self.attribute()?) } else { None };
        self.expect(">")?;
        Ok(Type::Tensor(Arc::new(TensorType { shape, element, encoding })))
    }

    fn sizes(&mut self) -> Parsed<Vec<Option<u64>>> {
        let mut sizes = Vec::new();
        loop {
            let start = self.position;
            sizes.push(match self.run(0, |byte| byte.is_ascii_digit()) {
                0 if self.eat("?") => None,
                0 => return Ok(sizes),
                digits => match self.take(digits).parse::<i64>() {
                    Ok(size) => Some(size as u64),
                    Err(_) => return Err(self.error_at(start, "this size does not fit 63 bits")),
                },
            });
            if sizes.len() > MAX_RANK {
                return Err(self.error_at(start, format!("a shape has more than {MAX_RANK} axes")));
            }
            self.times()?;
        }
    }

    /// The `x` after a size, which is no word of its own.
    fn times(&mut self) -> Parsed {
        if self.peek() != b'x' {
            return Err(self.expected("`x`"));
        }
        self.advance(1);
        Ok(())
    }

    fn type_parameters(&mut self) -> Parsed<Arc<[Type]>> {
        if !self.at("<") {
            return Ok(Arc::default());
        }
        Ok(self.nested(|parser| parser.list("<>", Self::ty))?.into())
    }

    fn dialect_type(&mut self) -> Parsed<Type> {
        let start = self.position;
        let name = self.marked(b'!', "a type")?;
        if let Some(Attribute::Type(ty)) = self.alias(name)? {
            return Ok(ty);
        }
        Ok(match name.split_once('.') {
            // TensorFlow's types were once in the `tf` dialect.
            Some(("!tf_type" | "!tf", name)) => match name {
                "string" => Type::String,
                "resource" => Type::Resource(self.type_parameters()?),
                "variant" => Type::Variant(self.type_parameters()?),
                _ => Type::Opaque(self.opaque_text(format_args!("!tf_type.{name}"))?.into()),
            },
            Some(("!tf_executor", "control")) => Type::Control,
            Some(("!tf_executor", other)) if other != "token" => {
                return Err(self.error_at(start, format!("`{name}` is not a type")));
            }
            Some(("!quant", "uniform")) if let Some(ty) = self.quantized_type()? => ty,
            None if !self.at("<") => return Err(self.undefined_alias(name, start)),
            _ => Type::Opaque(self.opaque_text(name)?.into()),
        })
    }

    /// `None`, with nothing consumed, for storage that is not an integer and for scales by block.
    fn quantized_type(&mut self) -> Parsed<Option<Type>> {
        let start = self.position;
        self.expect("<")?;
        let storage = self.word("a storage type")?;
        let range = if self.eat("<") { Some(self.storage_range()?) } else { None };
        self.expect(":")?;
        let expressed = self.nested(Self::ty)?;
        let per_axis = self.eat(":");
        let bits = storage.trim_start_matches(['s', 'u', 'i']).parse().ok();
        let (Some(storage_bits @ 1..=32), false) = (bits, self.at("{")) else {
            self.position = start;
            return Ok(None);
        };
        let axis = if per_axis { Some(self.unsigned()?) } else { None };
        self.expect(",")?;
        let parameters = match axis {
            Some(_) => self.list("{}", Self::scale_and_zero_point)?,
            None => vec![self.scale_and_zero_point()?],
        };
        self.expect(">")?;
        let signed = !storage.starts_with('u');
        let least = if signed { -(1 << (storage_bits - 1)) } else { 0 };
        let range = range.filter(|&range| range != (least, least + (1 << storage_bits) - 1));
        let ty = QuantizedType { storage_bits, signed, range, expressed, axis, parameters };
        Ok(Some(Type::Quantized(ty.into())))
    }

    fn storage_range(&mut self) -> Parsed<(i64, i64)> {
        let least = self.integer()?;
        self.expect(":")?;
        let greatest = self.integer()?;
        self.expect(">")?;
        Ok((least, greatest))
    }

    fn scale_and_zero_point(&mut self) -> Parsed<(f64, i64)> {
        let scale = self.number_of_type(&Type::Float("f64"))?.as_float().unwrap_or_default();
        Ok((scale, if self.eat(":") { self.integer()? } else { 0 }))
    }

    pub(super) fn unsigned(&mut self) -> Parsed<u32> {
        let start = self.position;
        let digits = self.take(self.run(0, |byte| byte.is_ascii_digit()));
        digits.parse().map_err(|_| self.error_at(start, "expected a whole number below 2^32"))
    }
}

fn scalar_type(word: &str) -> Option<Type> {
    let (signedness, bits) = match word.split_once('i') {
        Some(("", bits)) => (Signedness::Signless, bits),
        Some(("s", bits)) => (Signedness::Signed, bits),
        Some(("u", bits)) => (Signedness::Unsigned, bits),
        _ => return FloatFormat::named(word).map(|format| Type::Float(format.keyword)),
    };
    Some(Type::Integer { bits: bits.parse().ok()?, signedness })
}
