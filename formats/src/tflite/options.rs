//! The names of builtin ops and the layouts of their options, from `schema.txt`.
//!
//! Its rows are `enum NAME ATTRIBUTE CASE...`, `op CODE NAME`, and `options CODE FIELD...` for each
//! of the two unions of options. A field is `name:position:storage:default:enum`.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use devplace_ir::{Attribute, Dictionary, Elements, ElementsData, Type};

use super::flatbuffer::{Checked, Scalar, Table, item};
use super::tensors::element_type;

/// The row of each union, and the field of `Operator` that has its code. Its table is the next.
const UNIONS: [(&str, usize); 2] = [("options", 3), ("options2", 11)];

#[derive(Default)]
struct Schema {
    ops: HashMap<i32, Arc<str>>,
    enums: HashMap<&'static str, Enum>,
    options: HashMap<(&'static str, u8), Vec<Field>>,
}

struct Enum {
    /// The dialect and the kind of its attribute; with none, it is a string.
    attribute: Option<(&'static str, &'static str)>,
    cases: Vec<&'static str>,
}

struct Field {
    name: &'static str,
    position: usize,
    storage: &'static str,
    default: u8,
    enumeration: &'static str,
}

static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    let mut schema = Schema::default();
    for row in include_str!("schema.txt").lines().filter(|row| !row.starts_with('#')) {
        schema.add(row).expect("the table of the schema is well formed");
    }
    schema
});

impl Schema {
    fn add(&mut self, row: &'static str) -> Option<()> {
        let mut words = row.split(' ');
        match (words.next()?, words.next()?) {
            ("op", code) => drop(self.ops.insert(code.parse().ok()?, words.next()?.into())),
            ("enum", name) => {
                let attribute = words.next()?.split_once('.');
                self.enums.insert(name, Enum { attribute, cases: words.collect() });
            }
            (union, code) => {
                let fields = words.map(Field::parse).collect::<Option<_>>()?;
                self.options.insert((union, code.parse().ok()?), fields);
            }
        }
        Some(())
    }
}

pub(super) fn op_name(code: i32) -> Option<Arc<str>> {
    SCHEMA.ops.get(&code).cloned()
}

/// The options of an `Operator`, with their defaults filled in.
pub(super) fn read(operator: Table) -> Checked<Dictionary> {
    let mut options = Vec::new();
    for (union, position) in UNIONS {
        let code = operator.scalar(position, 0)?;
        let fields = SCHEMA.options.get(&(union, code));
        let table = operator.table(position + 1)?;
        for field in fields.ok_or_else(|| format!("its kind of options, {code}, is not known"))? {
            if field.storage != "[u8]" || table.has(field.position) {
                options.push((field.name, field.read(table)?));
            }
        }
    }
    Ok(options.into_iter().collect())
}

impl Field {
    fn parse(word: &'static str) -> Option<Self> {
        let mut parts = word.split(':');
        Some(Self {
            name: parts.next()?,
            position: parts.next()?.parse().ok()?,
            storage: parts.next()?,
            default: parts.next()?.parse().ok()?,
            enumeration: parts.next()?,
        })
    }

    fn read(&self, table: Table) -> Checked<Attribute> {
        let Self { position, default, .. } = *self;
        let float = |value: f32| Attribute::Float(value.into(), Type::Float("f32"));
        Ok(match self.storage {
            "bool" => Attribute::Bool(table.scalar(position, default)? != 0),
            "i8" => self.integer(table.scalar(position, default as i8)?.into(), 8)?,
            "i32" | "u32" => {
                self.integer(table.scalar::<i32>(position, default.into())?.into(), 32)?
            }
            "i64" => self.integer(table.scalar(position, default.into())?, 64)?,
            "f32" => float(table.scalar(position, default.into())?),
            "[f32]" => Attribute::Array(table.scalars(position)?.into_iter().map(float).collect()),
            "[i32]" | "[u32]" => {
                let items = self.list::<i32>(table)?.into_iter().map(|item| self.integer(item, 64));
                Attribute::Array(items.collect::<Checked<_>>()?)
            }
            "[i64]" => self.tensor(self.list::<i64>(table)?)?,
            "[bool]" => self.tensor(self.list::<u8>(table)?)?,
            _ => Attribute::String(table.bytes(position)?.into()),
        })
    }

    fn list<T: Scalar + Into<i64>>(&self, table: Table) -> Checked<Vec<i64>> {
        Ok(table.scalars::<T>(self.position)?.into_iter().map(Into::into).collect())
    }

    fn integer(&self, value: i64, bits: u32) -> Checked<Attribute> {
        let Some(Enum { attribute, cases }) = SCHEMA.enums.get(self.enumeration) else {
            return match self.enumeration {
                "TensorType" => element_type(value).map(Attribute::Type),
                _ => Ok(Attribute::integer(value, bits)),
            };
        };
        let case = *item(cases, value, self.name)?;
        Ok(attribute.map_or(Attribute::string(case), |(dialect, kind)| Attribute::Enum {
            dialect: dialect.into(),
            kind: kind.into(),
            case: case.into(),
        }))
    }

    /// Only StableHLO's ops have such lists, and they get them as VHLO has them.
    fn tensor(&self, values: Vec<i64>) -> Checked<Attribute> {
        let length = values.len() as u64;
        let shape = match self.name {
            "padding" if !length.is_multiple_of(2) => {
                return Err("its padding is not in pairs".into());
            }
            "padding" => vec![Some(length / 2), Some(2)],
            _ => vec![Some(length)],
        };
        let ty = Type::tensor(Some(shape), Type::signless(64));
        Ok(Elements { ty, data: ElementsData::Numbers(values.into()) }.into())
    }
}
