//! TensorFlow's element types, and the IR's type for each.

use std::fmt;
use std::sync::LazyLock;

use devplace_ir::{Signedness, Type};

use crate::proto::Enum;

/// What a reference adds to the number of the type that it refers to.
const REFERENCE: i32 = 100;

/// In order of number, from 1: the name, the bytes of an element, and the stem of MLIR's name for
/// a reference to it.
const TABLE: [(&str, Option<usize>, &str); 33] = [
    ("FLOAT", Some(4), "f32"),
    ("DOUBLE", Some(8), "f64"),
    ("INT32", Some(4), "int32"),
    ("UINT8", Some(1), "uint8"),
    ("INT16", Some(2), "int16"),
    ("INT8", Some(1), "int8"),
    ("STRING", None, "string"),
    ("COMPLEX64", Some(8), "complex64"),
    ("INT64", Some(8), "int64"),
    ("BOOL", Some(1), "bool"),
    ("QINT8", Some(1), "qint8"),
    ("QUINT8", Some(1), "quint8"),
    ("QINT32", Some(4), "qint32"),
    ("BFLOAT16", Some(2), "bfloat16"),
    ("QINT16", Some(2), "qint16"),
    ("QUINT16", Some(2), "quint16"),
    ("UINT16", Some(2), "uint16"),
    ("COMPLEX128", Some(16), "complex128"),
    ("HALF", Some(2), "half"),
    ("RESOURCE", None, "resource"),
    ("VARIANT", None, "variant"),
    ("UINT32", Some(4), "uint32"),
    ("UINT64", Some(8), "uint64"),
    ("FLOAT8_E5M2", Some(1), "float8e5m2"),
    ("FLOAT8_E4M3FN", Some(1), "float8e4m3fn"),
    ("FLOAT8_E4M3FNUZ", Some(1), "float8e4m3fnuz"),
    ("FLOAT8_E4M3B11FNUZ", Some(1), "float8e4m3b11fnuz"),
    ("FLOAT8_E5M2FNUZ", Some(1), "float8e5m2fnuz"),
    ("INT4", Some(1), "int4"),
    ("UINT4", Some(1), "uint4"),
    ("INT2", Some(1), "int2"),
    ("UINT2", Some(1), "uint2"),
    ("FLOAT4_E2M1FN", Some(1), "float4e2m1fn"),
];

pub(crate) const DATA_TYPES: Enum = Enum {
    name: |number| DataType::new(number).ok().map(|dtype| dtype.to_string()),
    number: |name| match name.strip_prefix("DT_")? {
        "INVALID" => Some(0),
        name => DataType::named(name).map(DataType::number),
    },
};

/// A tensor of unknown rank for each row of the table: of values, and of references.
static UNRANKED: LazyLock<[[Type; 2]; TABLE.len()]> = LazyLock::new(|| {
    TABLE.map(|(_, _, stem)| {
        let reference = Type::Opaque(format!("!tf_type.{stem}ref").into());
        [element(stem), reference].map(|element| Type::tensor(None, element))
    })
});

fn element(stem: &str) -> Type {
    let integer = |prefix, signedness| {
        let bits = stem.strip_prefix(prefix)?.parse().ok()?;
        Some(Type::Integer { bits, signedness })
    };
    match stem {
        "bool" => Type::signless(1),
        "half" => Type::Float("f16"),
        "bfloat16" => Type::Float("bf16"),
        "f32" => Type::Float("f32"),
        "f64" => Type::Float("f64"),
        "float8e5m2" => Type::Float("f8E5M2"),
        "float8e4m3fn" => Type::Float("f8E4M3FN"),
        "float8e4m3fnuz" => Type::Float("f8E4M3FNUZ"),
        "float8e4m3b11fnuz" => Type::Float("f8E4M3B11FNUZ"),
        "float8e5m2fnuz" => Type::Float("f8E5M2FNUZ"),
        "float4e2m1fn" => Type::Float("f4E2M1FN"),
        "complex64" => Type::Complex(element("f32").into()),
        "complex128" => Type::Complex(element("f64").into()),
        "string" => Type::String,
        "resource" => Type::Resource([].into()),
        "variant" => Type::Variant([].into()),
        _ => integer("int", Signedness::Signless)
            .or_else(|| integer("uint", Signedness::Unsigned))
            .unwrap_or_else(|| Type::Opaque(format!("!tf_type.{stem}").into())),
    }
}

/// An element type, or a reference to a tensor of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct DataType {
    row: u8,
    pub is_reference: bool,
}

impl DataType {
    pub const STRING: Self = Self { row: 6, is_reference: false };
    pub const BOOL: Self = Self { row: 9, is_reference: false };
    pub const RESOURCE: Self = Self { row: 19, is_reference: false };
    pub const VARIANT: Self = Self { row: 20, is_reference: false };

    pub fn new(number: i32) -> Result<Self, String> {
        let is_reference = number > REFERENCE;
        match if is_reference { number - REFERENCE } else { number } {
            base if (1..=TABLE.len() as i32).contains(&base) => {
                Ok(Self { row: base as u8 - 1, is_reference })
            }
            _ => Err(format!("{number} is not one of TensorFlow's element types")),
        }
    }

    /// By its name without `DT_`.
    pub fn named(name: &str) -> Option<Self> {
        let base = name.strip_suffix("_REF");
        let row = TABLE.iter().position(|row| row.0 == base.unwrap_or(name))?;
        Some(Self { row: row as u8, is_reference: base.is_some() })
    }

    /// That of a tensor's elements, or of an element type.
    pub fn of(ty: &Type) -> Option<Self> {
        match ty.element() {
            Type::Resource(_) => Some(Self::RESOURCE),
            Type::Variant(_) => Some(Self::VARIANT),
            element => {
                let index =
                    UNRANKED.as_flattened().iter().position(|ty| ty.element() == element)?;
                Some(Self { row: (index / 2) as u8, is_reference: index % 2 == 1 })
            }
        }
    }

    pub fn number(self) -> i32 {
        i32::from(self.row) + 1 + if self.is_reference { REFERENCE } else { 0 }
    }

    /// The type without its reference.
    pub fn base(self) -> Self {
        Self { is_reference: false, ..self }
    }

    /// The bytes of an element, where all have the same number.
    pub fn size(self) -> Option<usize> {
        TABLE[usize::from(self.row)].1
    }

    pub fn element(self) -> &'static Type {
        self.unranked().element()
    }

    pub fn unranked(self) -> &'static Type {
        &UNRANKED[usize::from(self.row)][usize::from(self.is_reference)]
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let suffix = if self.is_reference { "_REF" } else { "" };
        write!(f, "DT_{}{suffix}", TABLE[usize::from(self.row)].0)
    }
}
