//! The attributes with named fields. A record has every field, even one that its text leaves out.

use std::fmt;

use crate::parse::{Parsed, Parser};
use crate::print::Separated;
use crate::{Attribute, Dictionary, Type};

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Integer,
    List,
}

use Field::{Integer, List};

struct Layout {
    /// In the order in which they are printed.
    fields: &'static [(&'static str, Field)],
    /// Whether a field that is empty or zero is printed.
    prints_defaults: bool,
}

fn layout(name: &str) -> Option<Layout> {
    let kind =
        name.strip_prefix("stablehlo.").or_else(|| name.strip_prefix("mhlo.")).unwrap_or(name);
    let fields: &[_] = match kind {
        "dot" => &[
            ("lhs_batching_dimensions", List),
            ("rhs_batching_dimensions", List),
            ("lhs_contracting_dimensions", List),
            ("rhs_contracting_dimensions", List),
        ],
        "gather" => &[
            ("offset_dims", List),
            ("collapsed_slice_dims", List),
            ("operand_batching_dims", List),
            ("start_indices_batching_dims", List),
            ("start_index_map", List),
            ("index_vector_dim", Integer),
        ],
        "scatter" => &[
            ("update_window_dims", List),
            ("inserted_window_dims", List),
            ("input_batching_dims", List),
            ("scatter_indices_batching_dims", List),
            ("scatter_dims_to_operand_dims", List),
            ("index_vector_dim", Integer),
        ],
        "conv" => &[
            ("input_batch_dimension", Integer),
            ("input_feature_dimension", Integer),
            ("input_spatial_dimensions", List),
            ("kernel_input_feature_dimension", Integer),
            ("kernel_output_feature_dimension", Integer),
            ("kernel_spatial_dimensions", List),
            ("output_batch_dimension", Integer),
            ("output_feature_dimension", Integer),
            ("output_spatial_dimensions", List),
        ],
        "chlo.ragged_dot" => &[
            ("lhs_batching_dimensions", List),
            ("rhs_batching_dimensions", List),
            ("lhs_contracting_dimensions", List),
            ("rhs_contracting_dimensions", List),
            ("lhs_ragged_dimensions", List),
            ("rhs_group_dimensions", List),
        ],
        "channel_handle" => &[("handle", Integer), ("type", Integer)],
        "output_operand_alias" => &[
            ("output_tuple_indices", List),
            ("operand_index", Integer),
            ("operand_tuple_indices", List),
        ],
        "tf_type.gpu_device_metadata" => &[("cc_major", Integer), ("cc_minor", Integer)],
        _ => return None,
    };
    let prints_defaults = !matches!(kind, "dot" | "gather" | "scatter" | "chlo.ragged_dot");
    Some(Layout { fields, prints_defaults })
}

pub(crate) fn is_record(name: &str) -> bool {
    layout(name).is_some()
}

/// The record `name` with the `given` fields, and the others empty or zero.
pub(super) fn new(parser: &mut Parser, name: &str, given: &[(&str, Attribute)]) -> Attribute {
    let fields =
        layout(name).map_or(&[][..], |layout| layout.fields).iter().map(|&(name, field)| {
            let value = match given.iter().find(|(given, _)| *given == name) {
                Some((_, value)) => value.clone(),
                None if field == List => {
                    Attribute::DenseArray(Type::signless(64), Default::default())
                }
                None => Attribute::integer(0, 64),
            };
            (parser.intern(name), value)
        });
    Attribute::Record { fields: fields.collect(), name: parser.intern(name) }
}

/// `<field = value, ...>`.
pub(crate) fn read(parser: &mut Parser, name: &str) -> Parsed<Attribute> {
    parser.expect("<")?;
    let record = read_fields(parser, name)?;
    parser.expect(">").map(|()| record)
}

/// The fields, up to the closing `>`. A comma may follow the last.
pub(super) fn read_fields(parser: &mut Parser, name: &str) -> Parsed<Attribute> {
    let fields = layout(name).map_or(&[][..], |layout| layout.fields);
    let mut given = Vec::new();
    while !parser.at(">") {
        let start = parser.position;
        let word = parser.word("the name of a field")?;
        let Some(&(_, field)) = fields.iter().find(|(known, _)| *known == word) else {
            let error = parser.error_at(start, format!("`#{name}` has no field `{word}`"));
            return Err(error.suggest(word, fields.iter().map(|(known, _)| *known)));
        };
        if given.iter().any(|(earlier, _)| *earlier == word) {
            return Err(parser.error_at(start, format!("field `{word}` is given twice")));
        }
        parser.expect("=")?;
        given.push(match field {
            Integer => (word, Attribute::integer(parser.integer()?, 64)),
            List => (word, parser.integer_list()?),
        });
        if !parser.eat(",") {
            break;
        }
    }
    Ok(new(parser, name, &given))
}

/// `field = value, ...`.
pub(crate) fn write_fields(f: &mut fmt::Formatter, name: &str, fields: &Dictionary) -> fmt::Result {
    let Some(layout) = layout(name) else {
        return write!(
            f,
            "{}",
            Separated(fields.iter().map(|(name, value)| format!("{name} = {value}")))
        );
    };
    let shown = layout.fields.iter().filter_map(|&(name, field)| {
        let value = match field {
            Integer => fields.get(name)?.as_int()?.to_string(),
            List => format!("{:?}", fields.get(name)?.to_ints()?),
        };
        (layout.prints_defaults || !matches!(&*value, "0" | "[]"))
            .then(|| format!("{name} = {value}"))
    });
    write!(f, "{}", Separated(shown))
}
