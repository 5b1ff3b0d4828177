//! The encodings of builtin and VHLO attributes. Each starts with a code that its dialect fixes.

use devplace_ir::{Attribute, Dictionary, Elements, ElementsData, Signedness, Type};
use devplace_tensor::{Bytes, element_count};

use super::cursor::Cursor;
use super::entries::{Entries, parse_attribute};
use super::types::{DYNAMIC, read_f64, width};
use super::{Decoded, Fault};
use crate::tflite::flatbuffer::share;

/// What `result_accuracy` is when nothing is asked of it.
pub(super) const DEFAULT_ACCURACY: &str =
    "#stablehlo.result_accuracy<mode = #stablehlo.result_accuracy_mode<DEFAULT>>";

impl Entries<'_> {
    pub fn builtin_attribute(&mut self, data: &mut Cursor) -> Decoded<Attribute> {
        Ok(match data.unsigned()? {
            0 => self.array(data)?,
            1 => self.dictionary(data)?,
            2 => self.string(data)?,
            4 => Attribute::Symbol([self.name(data)?].into()),
            6 => Attribute::Type(self.ty(data)?),
            7 => Attribute::Unit,
            8 | 9 => self.number(data)?,
            17 => self.dense_array(data)?,
            18 => self.elements(data)?,
            code => {
                return Err(Fault::Unsupported(format!("the builtin attribute with code {code}")));
            }
        })
    }

    pub fn vhlo_attribute(&mut self, data: &mut Cursor) -> Decoded<Attribute> {
        Ok(match data.unsigned()? {
            code if let Some((kind, cases)) = vhlo_enum(code) => Attribute::Enum {
                dialect: "stablehlo".into(),
                kind: kind.into(),
                case: (*data.pick(cases)?).into(),
            },
            1 => self.array(data)?,
            2 => Attribute::Bool(data.unsigned()? != 0),
            // A custom call's `api_version`, which StableHLO keeps as a number.
            5 => Attribute::integer(*data.pick(&[0, 1, 2, 3, 4])?, 32),
            6 => self.dictionary(data)?,
            8 | 9 => self.number(data)?,
            10 => output_operand_alias(data)?,
            14 => self.string(data)?,
            15 => self.elements(data)?,
            17 => Attribute::Type(self.ty(data)?),
            18 => bounds(data)?,
            19 => {
                let mode = data.pick(&["DEFAULT", "HIGHEST", "TOLERANCE"])?;
                Attribute::Opaque(format!("#stablehlo.result_accuracy_mode<{mode}>").into())
            }
            20 => self.result_accuracy(data)?,
            code => return Err(Fault::Unsupported(format!("the VHLO attribute with code {code}"))),
        })
    }

    fn array(&mut self, data: &mut Cursor) -> Decoded<Attribute> {
        Ok(Attribute::Array(data.list(|data| self.attribute(data))?.into()))
    }

    fn dictionary(&mut self, data: &mut Cursor) -> Decoded<Attribute> {
        let entries = data.list(|data| Ok((self.name(data)?, self.attribute(data)?)))?;
        Ok(Attribute::Dictionary(Dictionary::from_iter(entries)))
    }

    fn string(&self, data: &mut Cursor) -> Decoded<Attribute> {
        data.pick(&self.sections.strings).cloned().map(Attribute::String)
    }

    fn number(&mut self, data: &mut Cursor) -> Decoded<Attribute> {
        let ty = self.ty(data)?;
        let width = width(&ty).ok_or_else(|| data.fault("a number has no numeric type"))?;
        number(data.pattern(width)?, width, ty)
    }

    fn dense_array(&mut self, data: &mut Cursor) -> Decoded<Attribute> {
        let (ty, count, bytes) = (self.ty(data)?, data.unsigned()?, data.blob()?.rest());
        let fits =
            |width: &u32| count.checked_mul(width.div_ceil(8).into()) == Some(bytes.len() as u64);
        let width = width(&ty).filter(|&width| width <= 64).filter(fits);
        let width = width.ok_or_else(|| data.fault("an array is not the size of its type"))?;
        let items = bytes.chunks(width.div_ceil(8) as usize).map(|item| {
            let pattern = item.iter().rfold(0, |pattern, &byte| pattern << 8 | u64::from(byte));
            number(pattern, width, ty.clone())
        });
        Ok(Attribute::DenseArray(ty.clone(), items.collect::<Decoded<_>>()?))
    }

    fn elements(&mut self, data: &mut Cursor) -> Decoded<Attribute> {
        let (ty, stored) = (self.ty(data)?, data.blob()?);
        let shape = ty.as_tensor().and_then(|tensor| tensor.shape.as_ref());
        let is_static = shape.is_some_and(|shape| !shape.contains(&None));
        let size = element_size(ty.element()).filter(|_| is_static);
        let size = size.ok_or_else(|| data.fault("a constant has no static, numeric type"))?;
        let mut elements = Elements { ty, data: ElementsData::Elided };
        let count = element_count(&elements.shape());
        let bytes = match elements.ty.element() {
            Type::Integer { bits: 1, .. } => booleans(stored.rest(), count),
            _ => share(self.file, stored.extent()),
        };
        if bytes.len() != size && bytes.len() != count.saturating_mul(size) {
            return Err(stored.fault("a constant is not the size of its type"));
        }
        elements.data = ElementsData::Numbers(bytes);
        Ok(elements.into())
    }

    fn result_accuracy(&mut self, data: &mut Cursor) -> Decoded<Attribute> {
        let mut fields = Vec::new();
        for name in ["atol", "rtol"] {
            let tolerance = read_f64(data)?;
            if tolerance != 0.0 {
                let text = Attribute::Float(tolerance, Type::Float("f64")).to_string();
                fields.push(format!("{name} = {}", text.trim_end_matches(" : f64")));
            }
        }
        let ulps = data.signed()?;
        if ulps != 0 {
            fields.push(format!("ulps = {ulps}"));
        }
        let mode = self.attribute(data)?;
        fields.push(format!("mode = {}", self.text_of(mode)?));
        Ok(Attribute::Opaque(format!("#stablehlo.result_accuracy<{}>", fields.join(", ")).into()))
    }
}

/// The enum's name in StableHLO, and its cases in the order of their numbers.
fn vhlo_enum(code: u64) -> Option<(&'static str, &'static [&'static str])> {
    Some(match code {
        3 => ("comparison_direction", &["EQ", "NE", "GE", "GT", "LE", "LT"]),
        4 => ("comparison_type", &["NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"]),
        7 => ("fft_type", &["FFT", "IFFT", "RFFT", "IRFFT"]),
        11 => ("precision", &["DEFAULT", "HIGH", "HIGHEST"]),
        12 => ("rng_algorithm", &["DEFAULT", "THREE_FRY", "PHILOX"]),
        13 => ("rng_distribution", &["INVALID", "UNIFORM", "NORMAL"]),
        16 => ("transpose", &["TRANSPOSE_INVALID", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"]),
        _ => return None,
    })
}

fn number(pattern: u64, width: u32, ty: Type) -> Decoded<Attribute> {
    Ok(match ty {
        // The parser knows every format of floating point, and reads a pattern exactly.
        Type::Float(keyword) => parse_attribute(&format!("0x{pattern:X} : {keyword}"))?,
        Type::Integer { bits: 1, signedness: Signedness::Signless } => {
            Attribute::Bool(pattern != 0)
        }
        Type::Integer { signedness: Signedness::Unsigned, .. } => {
            Attribute::Integer(pattern.into(), ty)
        }
        _ => Attribute::Integer(((pattern << (64 - width)) as i64 >> (64 - width)).into(), ty),
    })
}

fn element_size(ty: &Type) -> Option<usize> {
    let (number, parts) = if let Type::Complex(part) = ty { (&**part, 2) } else { (ty, 1) };
    Some(parts * width(number)?.div_ceil(8) as usize)
}

/// MLIR has written booleans both eight to a byte and one to a byte. A splat is one byte in both.
fn booleans(stored: &[u8], count: usize) -> Bytes {
    let is_packed = stored.len() == count.div_ceil(8) && !matches!(stored, [0 | 0xFF]);
    let flags: Vec<u8> = match is_packed {
        true => (0..count).map(|index| stored[index / 8] >> (index % 8) & 1).collect(),
        false => stored.iter().map(|&byte| u8::from(byte != 0)).collect(),
    };
    flags.into()
}

fn output_operand_alias(data: &mut Cursor) -> Decoded<Attribute> {
    let fields = Dictionary::from_iter([
        ("output_tuple_indices", Attribute::integers(&data.list(Cursor::signed)?, 64)),
        ("operand_index", Attribute::integer(data.signed()?, 64)),
        ("operand_tuple_indices", Attribute::integers(&data.list(Cursor::signed)?, 64)),
    ]);
    Ok(Attribute::Record { name: "stablehlo.output_operand_alias".into(), fields })
}

fn bounds(data: &mut Cursor) -> Decoded<Attribute> {
    let sizes = data.list(|data| {
        data.signed().map(|size| if size == DYNAMIC { "?".into() } else { size.to_string() })
    })?;
    Ok(Attribute::Opaque(format!("#stablehlo.bounds<{}>", sizes.join(", ")).into()))
}
