//! The encodings of builtin and VHLO types. Each starts with a code that MLIR or StableHLO fixes.

use devplace_ir::Signedness::{Signed, Signless, Unsigned};
use devplace_ir::{Attribute, FunctionType, QuantizedType, TensorType, Type};
use devplace_tensor::MAX_RANK;

use super::cursor::Cursor;
use super::entries::Entries;
use super::{Decoded, Fault};

/// Stands for a dynamic size.
pub(super) const DYNAMIC: i64 = i64::MIN;

impl Entries<'_> {
    pub fn builtin_type(&mut self, data: &mut Cursor) -> Decoded<Type> {
        Ok(match data.unsigned()? {
            0 => {
                let packed = data.unsigned()?;
                let signedness = *data.item(&[Signless, Signed, Unsigned], packed & 3)?;
                let bits =
                    (packed >> 2).try_into().map_err(|_| data.fault("a type is too wide"))?;
                Type::Integer { bits, signedness }
            }
            1 => Type::Index,
            2 => self.function(data)?,
            code @ 3..=6 => Type::Float(["bf16", "f16", "f32", "f64"][code as usize - 3]),
            9 => Type::Complex(self.ty(data)?.into()),
            12 => Type::None,
            13 => self.tensor(None, data)?,
            14 => self.encoded_tensor(data)?,
            15 => Type::Tuple(self.types(data)?.into()),
            18 => Type::tensor(None, self.ty(data)?),
            code => return Err(Fault::Unsupported(format!("the builtin type with code {code}"))),
        })
    }

    pub fn vhlo_type(&mut self, data: &mut Cursor) -> Decoded<Type> {
        Ok(match data.unsigned()? {
            code if let Some(ty) = vhlo_scalar(code) => ty,
            1 => Type::Complex(self.ty(data)?.into()),
            8 => self.function(data)?,
            20 => self.tensor(None, data)?,
            21 => self.encoded_tensor(data)?,
            23 => Type::Tuple(self.types(data)?.into()),
            24 => self.quantized(data, false)?,
            25 => Type::tensor(None, self.ty(data)?),
            30 => self.quantized(data, true)?,
            41 => {
                let tensor = self.tensor(None, data)?;
                Type::Opaque(self.text_of(tensor)?.replacen("tensor", "memref", 1).into())
            }
            42 => {
                let parts = data.list(|data| self.ty(data).and_then(|ty| self.text_of(ty)))?;
                Type::Opaque(format!("!stablehlo.future<{}>", parts.join(", ")).into())
            }
            code => return Err(Fault::Unsupported(format!("the VHLO type with code {code}"))),
        })
    }

    fn function(&mut self, data: &mut Cursor) -> Decoded<Type> {
        let function = FunctionType { inputs: self.types(data)?, results: self.types(data)? };
        Ok(Type::Function(function.into()))
    }

    fn encoded_tensor(&mut self, data: &mut Cursor) -> Decoded<Type> {
        let encoding = self.attribute(data)?;
        self.tensor(Some(encoding), data)
    }

    fn tensor(&mut self, encoding: Option<Attribute>, data: &mut Cursor) -> Decoded<Type> {
        let shape = data.list(|data| match data.signed()? {
            DYNAMIC => Ok(None),
            size => size.try_into().map(Some).map_err(|_| data.fault("a size is negative")),
        })?;
        if shape.len() > MAX_RANK {
            return Err(Fault::TooLarge(format!("a tensor has more than {MAX_RANK} axes")));
        }
        Ok(Type::Tensor(
            TensorType { shape: Some(shape), element: self.ty(data)?, encoding }.into(),
        ))
    }

    fn quantized(&mut self, data: &mut Cursor, is_per_axis: bool) -> Decoded<Type> {
        let signed = data.unsigned()? & 1 != 0;
        let Type::Integer { bits: storage_bits @ 1..=32, .. } = self.ty(data)? else {
            return Err(Fault::Unsupported("a quantised type not stored as an integer".into()));
        };
        let expressed = self.ty(data)?;
        let (axis, range, parameters);
        if is_per_axis {
            axis = Some(data.unsigned()? as u32);
            range = (data.signed()?, data.signed()?);
            let (scales, zero_points) = (data.list(read_f64)?, data.list(Cursor::signed)?);
            if scales.len() != zero_points.len() {
                return Err(data.fault("scales and zero points differ in number"));
            }
            parameters = scales.into_iter().zip(zero_points).collect();
        } else {
            axis = None;
            parameters = vec![(read_f64(data)?, data.signed()?)];
            range = (data.signed()?, data.signed()?);
        }
        let least = if signed { -(1 << (storage_bits - 1)) } else { 0 };
        let range = Some(range).filter(|&range| range != (least, least + (1 << storage_bits) - 1));
        let ty = QuantizedType { storage_bits, signed, range, expressed, axis, parameters };
        Ok(Type::Quantized(ty.into()))
    }
}

pub(super) fn read_f64(data: &mut Cursor) -> Decoded<f64> {
    data.pattern(64).map(f64::from_bits)
}

fn vhlo_scalar(code: u64) -> Option<Type> {
    let unsigned = |bits| Type::Integer { bits, signedness: Unsigned };
    Some(match code {
        0 => Type::signless(1),
        2 => Type::Float("bf16"),
        3 => Type::Float("f16"),
        4 => Type::Float("f32"),
        5 => Type::Float("f64"),
        6 => Type::Float("f8E4M3FN"),
        7 => Type::Float("f8E5M2"),
        9 => Type::Index,
        10..=14 => Type::signless(4 << (code - 10)),
        15..=19 => unsigned(4 << (code - 15)),
        22 => Type::Opaque("!stablehlo.token".into()),
        26 => Type::Opaque("!shape.witness".into()),
        27 => Type::Float("f8E4M3FNUZ"),
        28 => Type::Float("f8E5M2FNUZ"),
        29 => Type::Float("f8E4M3B11FNUZ"),
        31 => Type::signless(2),
        32 => unsigned(2),
        33 => Type::None,
        34 => Type::Float("tf32"),
        35 => Type::Float("f8E4M3"),
        36 => Type::Float("f8E3M4"),
        37 => Type::Float("f4E2M1FN"),
        38 => Type::Float("f6E2M3FN"),
        39 => Type::Float("f6E3M2FN"),
        40 => Type::Float("f8E8M0FNU"),
        _ => return None,
    })
}

/// The bits in a number of this type.
pub(super) fn width(ty: &Type) -> Option<u32> {
    match *ty {
        Type::Integer { bits, .. } => Some(bits).filter(|bits| (1..=128).contains(bits)),
        Type::Index => Some(64),
        Type::Float("tf32") => Some(19),
        Type::Float(keyword) => {
            keyword.trim_start_matches(['b', 'f']).split('E').next()?.parse().ok()
        }
        _ => None,
    }
}
