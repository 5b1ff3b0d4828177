//! The syntax of a convolution in `stablehlo` and `mhlo`: its dimensions and its window.

use super::{COLON, record};
use crate::parse::{Draft, Parsed, Parser};
use crate::print::Separated;
use crate::syntax::Piece::*;
use crate::syntax::{Directive, Style, Syntax, Writer};
use crate::{Attribute, Dictionary, Elements, Type};

pub(super) const SYNTAX: Syntax = &[
    Text("("),
    Operands,
    Text(") dim_numbers = "),
    Custom(&DIMENSIONS),
    Text(", window = "),
    Custom(&WINDOW),
    Dict,
    COLON,
    Signature,
];

const DIMENSIONS: Directive = Directive {
    attributes: &["dimension_numbers"],
    read: |parser, draft| {
        let dimensions = read_dimensions(parser, &format!("{}.conv", draft.op.dialect()))?;
        draft.op.properties.insert("dimension_numbers", dimensions);
        Ok(())
    },
    write: |writer| {
        let Attribute::Record { name, fields } = writer.op.attribute("dimension_numbers")? else {
            return None;
        };
        (name.strip_suffix(".conv")? == writer.op.dialect()).then_some(())?;
        writer.put(lettered_dimensions(fields)?)
    },
};

/// The dimensions of the input, the kernel or the output.
struct Side {
    lead: &'static str,
    /// The letter for each of the two dimensions that are not spatial, and its field.
    lettered: [(&'static str, &'static str); 2],
    spatial: &'static str,
}

const SIDES: [Side; 3] = [
    Side {
        lead: "",
        lettered: [("b", "input_batch_dimension"), ("f", "input_feature_dimension")],
        spatial: "input_spatial_dimensions",
    },
    Side {
        lead: "x",
        lettered: [
            ("i", "kernel_input_feature_dimension"),
            ("o", "kernel_output_feature_dimension"),
        ],
        spatial: "kernel_spatial_dimensions",
    },
    Side {
        lead: "->",
        lettered: [("b", "output_batch_dimension"), ("f", "output_feature_dimension")],
        spatial: "output_spatial_dimensions",
    },
];

/// `[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]`, or `raw` and the fields, as the record `name`.
pub(crate) fn read_dimensions(parser: &mut Parser, name: &str) -> Parsed<Attribute> {
    if parser.eat("raw") {
        return record::read_fields(parser, name);
    }
    let mut fields = Vec::new();
    for side in &SIDES {
        parser.expect_text(side.lead)?;
        let start = parser.position;
        let labels = parser.list("[]", |parser| {
            let mut letters = side.lettered.iter().map(|&(letter, _)| letter).chain(["?"]);
            match letters.find(|letter| parser.eat(letter)) {
                Some(letter) => Ok(Label::Letter(letter)),
                None => parser.integer().map(Label::Spatial),
            }
        })?;
        fields.extend(side.fields(&labels).ok_or_else(|| {
            let [(first, _), (second, _)] = side.lettered;
            let message = format!("expected `{first}`, `{second}` and numbers from 0, each once");
            parser.error_at(start, message)
        })?);
    }
    Ok(record::new(parser, name, &fields))
}

#[derive(Clone, Copy, PartialEq)]
enum Label {
    Letter(&'static str),
    Spatial(i64),
}

impl Side {
    fn fields(&self, labels: &[Label]) -> Option<Vec<(&'static str, Attribute)>> {
        let mut spatial = Vec::new();
        for (axis, label) in (0..).zip(labels) {
            if let Label::Spatial(number) = label {
                spatial.push((*number, axis));
            }
        }
        spatial.sort_unstable();
        let (numbers, axes): (Vec<_>, Vec<_>) = spatial.into_iter().unzip();
        numbers.iter().copied().eq(0..numbers.len() as i64).then_some(())?;
        let mut fields = vec![(self.spatial, Attribute::integers(&axes, 64))];
        for (letter, field) in self.lettered {
            let mut axes = (0..).zip(labels).filter(|(_, label)| **label == Label::Letter(letter));
            let (Some((axis, _)), None) = (axes.next(), axes.next()) else { return None };
            fields.push((field, Attribute::integer(axis, 64)));
        }
        Some(fields)
    }
}

/// `None` unless each side names each of its axes once.
pub(crate) fn lettered_dimensions(fields: &Dictionary) -> Option<String> {
    let mut text = String::new();
    for side in &SIDES {
        let spatial = fields.get(side.spatial)?.to_ints()?.into_iter().enumerate();
        let mut labels: Vec<_> = spatial.map(|(number, axis)| (axis, number.to_string())).collect();
        for (letter, field) in side.lettered {
            labels.push((fields.get(field)?.as_int()?, letter.into()));
        }
        labels.sort_unstable();
        labels.iter().map(|(axis, _)| *axis).eq(0..labels.len() as i64).then_some(())?;
        text += &format!("{}[{}]", side.lead, Separated(labels.iter().map(|(_, label)| label)));
    }
    Some(text)
}

const WINDOW_KEYS: [&str; 5] = ["stride", "pad", "lhs_dilate", "rhs_dilate", "reverse"];

/// `{stride = [1, 1], pad = [[0, 1], [0, 1]]}`. The attributes are in the order of their keys.
const WINDOW: Directive = Directive {
    attributes: &["window_strides", "padding", "lhs_dilation", "rhs_dilation", "window_reversal"],
    read: |parser, draft| parser.list("{}", |parser| read_window_entry(parser, draft)).map(drop),
    write: write_window,
};

fn read_window_entry(parser: &mut Parser, draft: &mut Draft) -> Parsed {
    let Some(index) = WINDOW_KEYS.iter().position(|key| parser.eat(key)) else {
        return Err(parser.expected(&format!("one of {}", WINDOW_KEYS.join(", "))));
    };
    parser.expect("=")?;
    let dialect = draft.op.dialect();
    let value = match WINDOW_KEYS[index] {
        "pad" => padding(&parser.list("[]", read_pair)?.concat()),
        "reverse" => {
            let read_flag = |parser: &mut Parser| parser.number_of_type(&Type::signless(1));
            let flags = parser.list("[]", read_flag)?;
            reversal(dialect, &flags.iter().filter_map(Attribute::as_int).collect::<Vec<_>>())
        }
        _ => Style::Integers.read(parser, dialect)?,
    };
    match draft.op.properties.insert(WINDOW.attributes[index], value) {
        Some(_) => Err(draft.error(format!("has `{}` twice in its window", WINDOW_KEYS[index]))),
        None => Ok(()),
    }
}

fn read_pair(parser: &mut Parser) -> Parsed<[i64; 2]> {
    let start = parser.position;
    let pair = parser.list("[]", Parser::integer)?.try_into();
    pair.map_err(|_| parser.error_at(start, "expected the padding before and after"))
}

fn write_window(writer: &mut Writer) -> Option<()> {
    let op = writer.op;
    let entries = WINDOW_KEYS.iter().zip(WINDOW.attributes);
    let entries = entries.filter_map(|(&key, name)| Some((key, op.attribute(name)?)));
    writer.put("{");
    for (index, (key, value)) in entries.enumerate() {
        writer.put(format_args!("{}{key} = ", if index == 0 { "" } else { ", " }));
        let values = value.to_ints()?;
        match key {
            "pad" if padding(&values) == *value => {
                writer.put(format_args!("{:?}", values.as_chunks::<2>().0))
            }
            "reverse" if reversal(op.dialect(), &values) == *value => {
                writer.put(format_args!("[{}]", Separated(values.iter().map(|&flag| flag != 0))))
            }
            "pad" | "reverse" => None,
            _ => Style::Integers.write(writer, value),
        }?;
    }
    writer.put("}")
}

fn padding(pairs: &[i64]) -> Attribute {
    Elements::of_integers(&[pairs.len() / 2, 2], pairs, Type::signless(64)).into()
}

fn reversal(dialect: &str, flags: &[i64]) -> Attribute {
    if dialect == "mhlo" {
        return Elements::of_integers(&[flags.len()], flags, Type::signless(1)).into();
    }
    let flags = flags.iter().map(|&flag| Attribute::Bool(flag != 0));
    Attribute::DenseArray(Type::signless(1), flags.collect())
}
