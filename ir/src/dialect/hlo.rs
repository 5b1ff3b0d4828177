//! The `stablehlo` and `mhlo` dialects, which share most of their syntax.

use super::{
    CALL, COLON, COMMA, CONSTANT, NEARLY_GENERIC, ONE_TYPE, OPERANDS, SPACE, WITH_SIGNATURE,
    convolution, hlo_regions, record,
};
use crate::parse::{Draft, Parsed, Parser};
use crate::print::Separated;
use crate::syntax::Piece::*;
use crate::syntax::Slot::{Rest, Written};
use crate::syntax::Style::{self, Case, Integers};
use crate::syntax::{Directive, Piece, Shorthand, Syntax, Writer};
use crate::{Attribute, Type};

/// The operands, then the given pieces, then the attributes and the signature.
macro_rules! with {
    ($($piece:expr),*) => {
        &[OPERANDS, $($piece,)* Dict, COLON, Signature]
    };
}

const ONE_TYPE_OR_SIGNATURE: Piece = Either(&[ONE_TYPE], &[Signature]);
const ELEMENTWISE: Syntax = &[OPERANDS, Dict, COLON, ONE_TYPE_OR_SIGNATURE];

pub(super) const CONDITION_AND_TYPE: Piece =
    Types(Shorthand { operands: &[Written(0), Written(1), Written(1)], results: &[Written(1)] });

const COMPLEX_TYPE: Piece = Types(Shorthand {
    operands: &[Rest(|ty| match ty.element() {
        Type::Complex(part) => ty.with_element(Type::clone(part)),
        _ => Type::None,
    })],
    results: &[Written(0)],
});

const DIMS: Piece = Text(", dims = ");
const DIM: Piece = Text(", dim = ");
const SIZES: Piece = Text(", sizes = ");

const PRECISION: Piece =
    Optional(&[Text(", precision = "), Attr("precision_config", Style::Precisions)]);

/// `(%0, k = 2) : type -> (types)`.
pub(super) const TOP_K: Syntax = &[
    Group(&[Text("("), Operand, Text(", k = "), Attr("k", Style::I64)]),
    Optional(&[Text(", largest = "), Attr("largest", Style::Bool)]),
    Group(&[Text(")"), Dict, COLON, OperandTypes, Text(" -> ("), ResultTypes, Text(")")]),
];

fn shared_syntax(op: &str) -> Option<Syntax> {
    Some(match op {
        "abs"
        | "add"
        | "after_all"
        | "and"
        | "atan2"
        | "cbrt"
        | "ceil"
        | "clamp"
        | "convert"
        | "cosine"
        | "count_leading_zeros"
        | "divide"
        | "exponential"
        | "exponential_minus_one"
        | "floor"
        | "imag"
        | "log"
        | "log_plus_one"
        | "logistic"
        | "maximum"
        | "minimum"
        | "multiply"
        | "negate"
        | "not"
        | "or"
        | "popcnt"
        | "power"
        | "real"
        | "remainder"
        | "round_nearest_afz"
        | "round_nearest_even"
        | "rsqrt"
        | "shift_left"
        | "shift_right_arithmetic"
        | "shift_right_logical"
        | "sign"
        | "sine"
        | "sqrt"
        | "subtract"
        | "tan"
        | "tanh"
        | "uniform_dequantize"
        | "uniform_quantize"
        | "xor" => ELEMENTWISE,
        "bitcast_convert"
        | "dynamic_pad"
        | "dynamic_reshape"
        | "dynamic_update_slice"
        | "is_finite"
        | "real_dynamic_slice"
        | "reshape" => WITH_SIGNATURE,
        "create_token" | "partition_id" | "replica_id" => &[Dict, COLON, ResultTypes],
        "constant" => &[Either(CONSTANT, NEARLY_GENERIC)],
        "return" => &[OPERANDS, Dict, Optional(&[COLON, OperandTypes])],
        "select" => &[OPERANDS, Dict, COLON, Either(&[CONDITION_AND_TYPE], &[Signature])],
        "complex" => &[OPERANDS, Dict, COLON, Either(&[COMPLEX_TYPE], &[Signature])],
        "tuple" => &[OPERANDS, Dict, COLON, Custom(&TUPLE_TYPE)],
        "get_tuple_element" => with![Text("["), Attr("index", Style::I32), Text("]")],
        "optimization_barrier" => &[
            Dict,
            Either(
                &[SPACE, Operands, COLON, OperandTypes, Custom(&RESULTS_LIKE_OPERANDS)],
                &[Text("()")],
            ),
        ],
        "compare" => &[
            SPACE,
            Attr("comparison_direction", Case("comparison_direction")),
            COMMA,
            Operands,
            Optional(&[COMMA, Attr("compare_type", Case("comparison_type"))]),
            Dict,
            COLON,
            Signature,
        ],
        "reduce_precision" => &[
            OPERANDS,
            Text(", format = "),
            Custom(&FLOAT_FORMAT),
            Dict,
            COLON,
            ONE_TYPE_OR_SIGNATURE,
        ],
        "composite" => &[SPACE, Attr("name", Style::String), OPERANDS, Dict, COLON, Signature],
        "custom_call" => &[SPACE, Attr("call_target_name", Style::SymbolName), CALL],
        "convolution" => convolution::SYNTAX,
        "reduce" => hlo_regions::REDUCE,
        "while" => hlo_regions::WHILE,
        _ => return None,
    })
}

pub(super) fn mhlo_syntax(op: &str) -> Option<Syntax> {
    Some(match op {
        "acos" | "acosh" | "asin" | "asinh" | "atanh" | "copy" | "cosh" | "erf" | "sinh" => {
            ELEMENTWISE
        }
        "add_dependency" | "bitcast" => WITH_SIGNATURE,
        "topk" => TOP_K,
        _ => return shared_syntax(op),
    })
}

pub(super) fn stablehlo_syntax(op: &str) -> Option<Syntax> {
    Some(match op {
        "broadcast" => with![SIZES, Attr("broadcast_sizes", Integers)],
        "broadcast_in_dim" | "dynamic_broadcast_in_dim" => {
            with![DIMS, Attr("broadcast_dimensions", Integers)]
        }
        "concatenate" | "get_dimension_size" | "set_dimension_size" => {
            with![DIM, Attr("dimension", Style::I64)]
        }
        "dot" => with![PRECISION],
        "dot_general" => with![
            Custom(&DOT_DIMENSIONS),
            PRECISION,
            Optional(&[
                Text(", algorithm = "),
                Attr("algorithm", Style::After("#stablehlo.dot_algorithm"))
            ])
        ],
        "dynamic_iota" => with![DIM, Attr("iota_dimension", Style::I64)],
        "dynamic_slice" => with![SIZES, Attr("slice_sizes", Integers)],
        "einsum" | "unary_einsum" => {
            with![Text(", config = "), Attr("einsum_config", Style::String)]
        }
        "fft" => with![
            Text(", type = "),
            Attr("fft_type", Case("fft_type")),
            Text(", length = "),
            Attr("fft_length", Integers)
        ],
        "pad" => with![
            Text(", low = "),
            Attr("edge_padding_low", Integers),
            Text(", high = "),
            Attr("edge_padding_high", Integers),
            Text(", interior = "),
            Attr("interior_padding", Integers)
        ],
        "rng" => {
            with![Text(", distribution = "), Attr("rng_distribution", Case("rng_distribution"))]
        }
        "rng_bit_generator" => {
            with![Text(", algorithm = "), Attr("rng_algorithm", Case("rng_algorithm"))]
        }
        "slice" => with![SPACE, Custom(&SLICE_RANGES)],
        "transpose" => with![DIMS, Attr("permutation", Integers)],
        "iota" => &[Text(" dim = "), Attr("iota_dimension", Style::I64), Dict, COLON, ResultTypes],
        "reverse" => {
            &[OPERANDS, DIMS, Attr("dimensions", Integers), Dict, COLON, ONE_TYPE_OR_SIGNATURE]
        }
        "cholesky" => &[
            OPERANDS,
            Optional(&[Text(", lower = "), Attr("lower", Style::Bool)]),
            Dict,
            COLON,
            ONE_TYPE_OR_SIGNATURE,
        ],
        _ => return shared_syntax(op),
    })
}

/// No text: each result has the type of its operand.
pub(super) const RESULTS_LIKE_OPERANDS: Directive = Directive {
    attributes: &[],
    read: |_, draft| {
        draft.result_types = draft.operand_types.clone();
        Ok(())
    },
    write: |writer| {
        let Writer { module, op, .. } = *writer;
        writer.shown.result_types = true;
        module.types_of(&op.operands).eq(module.types_of(&op.results)).then_some(())
    },
};

/// The result's type, whose parts are those of the operands.
const TUPLE_TYPE: Directive = Directive {
    attributes: &[],
    read: |parser, draft| {
        let Type::Tuple(parts) = parser.ty()? else {
            return Err(draft.error("needs a tuple type"));
        };
        draft.operand_types = parts.to_vec();
        draft.result_types = vec![Type::Tuple(parts)];
        Ok(())
    },
    write: |writer| {
        let [result] = writer.op.results[..] else { return None };
        let Type::Tuple(parts) = writer.module.type_of(result) else { return None };
        writer.shown.operand_types = true;
        writer.has_types(&writer.op.operands, parts).then_some(())?;
        writer.pieces(&[ResultTypes])
    },
};

/// `e8m23`.
const FLOAT_FORMAT: Directive = Directive {
    attributes: &["exponent_bits", "mantissa_bits"],
    read: |parser, draft| {
        const WHAT: &str = "a format such as e8m23";
        let word = parser.word(WHAT)?;
        let widths = word.strip_prefix('e').and_then(|widths| widths.split_once('m'));
        let (exponent, mantissa) = widths.unwrap_or_default();
        for (name, width) in [("exponent_bits", exponent), ("mantissa_bits", mantissa)] {
            let width: u16 = width.parse().map_err(|_| draft.error(format!("needs {WHAT}")))?;
            draft.op.properties.insert(name, Attribute::integer(width.into(), 32));
        }
        Ok(())
    },
    write: |writer| {
        for (letter, name) in [("e", "exponent_bits"), ("m", "mantissa_bits")] {
            let width = writer.op.attribute(name)?;
            u16::try_from(width.as_int()?).ok()?;
            writer.put(letter);
            Style::I32.write(writer, width)?;
        }
        Some(())
    },
};

const SLICE_BOUNDS: &[&str] = &["start_indices", "limit_indices", "strides"];

/// `[0:4, 1:9:2]`.
const SLICE_RANGES: Directive = Directive {
    attributes: SLICE_BOUNDS,
    read: |parser, draft| {
        let ranges = parser.list("[]", |parser| {
            let start = parser.integer()?;
            parser.expect(":")?;
            Ok([start, parser.integer()?, if parser.eat(":") { parser.integer()? } else { 1 }])
        })?;
        for (index, name) in SLICE_BOUNDS.iter().enumerate() {
            let bounds: Vec<_> = ranges.iter().map(|range| range[index]).collect();
            draft.op.properties.insert(*name, Attribute::integers(&bounds, 64));
        }
        Ok(())
    },
    write: |writer| {
        let bounds = |index: usize| {
            let value = writer.op.attribute(SLICE_BOUNDS[index])?;
            value.to_ints().filter(|bounds| Attribute::integers(bounds, 64) == *value)
        };
        let (starts, limits, strides) = (bounds(0)?, bounds(1)?, bounds(2)?);
        (starts.len() == limits.len() && starts.len() == strides.len()).then_some(())?;
        let ranges = (0..starts.len()).map(|axis| match strides[axis] {
            1 => format!("{}:{}", starts[axis], limits[axis]),
            stride => format!("{}:{}:{stride}", starts[axis], limits[axis]),
        });
        writer.put(format_args!("[{}]", Separated(ranges)))
    },
};

/// `, batching_dims = [0] x [0], contracting_dims = [2] x [1]`; the first pair may be left out.
const DOT_DIMENSIONS: Directive = Directive {
    attributes: &["dot_dimension_numbers"],
    read: read_dot_dimensions,
    write: write_dot_dimensions,
};

const DOT: &str = "stablehlo.dot";

const DOT_PAIRS: [(&str, &str, &str); 2] = [
    (", batching_dims = ", "lhs_batching_dimensions", "rhs_batching_dimensions"),
    (", contracting_dims = ", "lhs_contracting_dimensions", "rhs_contracting_dimensions"),
];

fn read_dot_dimensions(parser: &mut Parser, draft: &mut Draft) -> Parsed {
    let mut fields = Vec::new();
    for (lead, lhs, rhs) in DOT_PAIRS.into_iter().skip(!parser.at_text(DOT_PAIRS[0].0) as usize) {
        parser.expect_text(lead)?;
        fields.push((lhs, parser.integer_list()?));
        parser.expect("x")?;
        fields.push((rhs, parser.integer_list()?));
    }
    draft
        .op
        .properties
        .insert(parser.intern("dot_dimension_numbers"), record::new(parser, DOT, &fields));
    Ok(())
}

fn write_dot_dimensions(writer: &mut Writer) -> Option<()> {
    let numbers = writer.op.attribute("dot_dimension_numbers")?;
    matches!(numbers, Attribute::Record { name, .. } if &**name == DOT).then_some(())?;
    for (index, (lead, lhs, rhs)) in DOT_PAIRS.into_iter().enumerate() {
        let (lhs, rhs) = (numbers.field(lhs)?.to_ints()?, numbers.field(rhs)?.to_ints()?);
        if index > 0 || !lhs.is_empty() || !rhs.is_empty() {
            writer.put(format_args!(
                "{lead}[{}] x [{}]",
                Separated(lhs.iter()),
                Separated(rhs.iter())
            ));
        }
    }
    Some(())
}
