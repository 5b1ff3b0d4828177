//! Reads an op by its syntax.

use super::{Body, MAX_COUNTED, Piece, Syntax};
use crate::parse::{Draft, Parsed, Parser};
use crate::{Block, Op, dialect};

/// Reads what follows the name of an op that is not in the generic form.
pub(crate) fn read<'a>(parser: &mut Parser<'a>, draft: &mut Draft<'a>) -> Parsed {
    let syntax = dialect::syntax(&draft.op.name).ok_or_else(|| {
        draft.error("is not an op whose custom syntax is known").help(
            "any op can be read in the generic form, which MLIR's tools print when given \
             --mlir-print-op-generic",
        )
    })?;
    read_pieces(parser, draft, syntax)
}

pub(crate) fn read_pieces<'a>(
    parser: &mut Parser<'a>,
    draft: &mut Draft<'a>,
    syntax: Syntax,
) -> Parsed {
    for piece in syntax {
        match piece {
            Piece::Group(group) => read_pieces(parser, draft, group)?,
            Piece::Optional(group) if is_next(parser, group) => read_pieces(parser, draft, group)?,
            Piece::Either(first, second) => {
                let choice = if is_next(parser, second) { second } else { first };
                read_pieces(parser, draft, choice)?;
            }
            Piece::Region(body) => read_region(parser, draft, *body)?,
            Piece::Custom(directive) => (directive.read)(parser, draft)?,
            _ => read_simple(parser, draft, piece)?,
        }
    }
    Ok(())
}

/// Reads a piece that holds no ops. It is a function apart to keep recursion's frames small.
#[inline(never)]
fn read_simple<'a>(parser: &mut Parser<'a>, draft: &mut Draft<'a>, piece: &Piece) -> Parsed {
    match piece {
        Piece::Text(text) => parser.expect_text(text)?,
        Piece::Operand => draft.operands.push(parser.operand()?),
        Piece::Operands => read_operands(parser, draft)?,
        Piece::Attr(name, style) => {
            let value = style.read(parser, draft.op.dialect())?;
            draft.op.properties.insert(parser.intern(name), value);
        }
        Piece::Dict => draft.add_attributes(parser.optional_dictionary()?),
        Piece::KeywordDict if parser.eat("attributes") => {
            draft.add_attributes(parser.dictionary()?)
        }
        Piece::PropertiesAndDict => {
            draft.op.properties = parser.optional_properties()?;
            draft.add_attributes(parser.optional_dictionary()?);
        }
        Piece::Signature => {
            let signature = parser.function_type()?;
            (draft.operand_types, draft.result_types) = (signature.inputs, signature.results);
        }
        Piece::OperandTypes => draft.operand_types = parser.separated(Parser::ty)?,
        Piece::ResultTypes => draft.result_types = parser.separated(Parser::ty)?,
        Piece::Types(shorthand) => shorthand.read(parser, draft)?,
        Piece::Results(infer) => {
            let types = infer(&parser.module, &draft.op);
            draft.result_types = types.ok_or_else(|| {
                draft.error(format!(
                    "lacks what the types of its results follow from, or has over {MAX_COUNTED}"
                ))
            })?;
        }
        // A line break, or a piece that is absent.
        _ => {}
    }
    Ok(())
}

fn read_operands<'a>(parser: &mut Parser<'a>, draft: &mut Draft<'a>) -> Parsed {
    let mut more = parser.at_operand();
    while more {
        draft.operands.push(parser.operand()?);
        // A comma that no operand follows belongs to the next piece.
        let comma = parser.position;
        more = parser.eat(",") && parser.at("%");
        if !more {
            parser.position = comma;
        }
    }
    Ok(())
}

fn read_region<'a>(parser: &mut Parser<'a>, draft: &mut Draft<'a>, body: Body) -> Parsed {
    let mut region = parser.region(&draft.op, &draft.arguments)?;
    if region.blocks.is_empty() {
        region.blocks.push(parser.module.add_block(Block::default()));
    }
    if let Some(terminator) = body.implied_terminator {
        let [block] = region.blocks[..] else {
            return Err(draft.error("needs a region of one block"));
        };
        match parser.module.terminator(&region).map(|last| &*last.name) {
            Some(last) if last == terminator => {}
            Some(last) if dialect::is_terminator(last) => {
                return Err(draft.error(format!("must end in `{terminator}`, not `{last}`")));
            }
            _ => {
                let op =
                    Op { name: terminator.into(), span: draft.op.span.clone(), ..Op::default() };
                let op = parser.module.add_op(op);
                parser.module[block].ops.push(op);
                parser.share_location(op, draft.id);
            }
        }
    }
    draft.op.regions.push(region);
    Ok(())
}

/// Whether the text goes on as `syntax` starts.
fn is_next(parser: &mut Parser, syntax: Syntax) -> bool {
    match syntax {
        [Piece::Text(" "), rest @ ..] => is_next(parser, rest),
        [Piece::Text(text), ..] => parser.at_text(text),
        [Piece::Operand | Piece::Operands, ..] => parser.at_operand(),
        [Piece::Attr(_, style), ..] => style.is_next(parser),
        [Piece::Signature, ..] => parser.at("("),
        [Piece::Region(_), ..] => parser.at_brace(),
        _ => false,
    }
}
