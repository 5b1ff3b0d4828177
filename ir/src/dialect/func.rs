//! The `func` dialect.

use super::{CALL, COLON, RETURN, SPACE};
use crate::parse::{Draft, Parsed, Parser};
use crate::syntax::Piece::*;
use crate::syntax::{Body, Directive, Piece, Style, Syntax, Writer};
use crate::{Attribute, Dictionary, FunctionType, Type, ValueId};

pub(super) fn syntax(op: &str) -> Option<Syntax> {
    Some(match op {
        "func" => FUNCTION,
        "return" => RETURN,
        "call" => &[SPACE, Attr("callee", Style::Symbol), CALL],
        "call_indirect" => {
            &[SPACE, Operand, Text("("), Operands, Text(")"), Dict, COLON, Custom(&CALLEE_TYPE)]
        }
        "constant" => &[Dict, SPACE, Attr("value", Style::Symbol), COLON, ResultTypes],
        _ => return None,
    })
}

pub(super) const VISIBILITY: Piece =
    Optional(&[SPACE, Attr("sym_visibility", Style::Keyword(&["public", "private", "nested"]))]);

pub(super) const FUNCTION: Syntax = &[
    VISIBILITY,
    SPACE,
    Attr("sym_name", Style::SymbolName),
    Custom(&SIGNATURE),
    KeywordDict,
    Either(&[Custom(&NO_BODY)], &[SPACE, Region(Body::NAMED)]),
];

/// The type of the first operand, which gives the types of the others and of the results.
const CALLEE_TYPE: Directive = Directive {
    attributes: &[],
    read: |parser, draft| {
        let callee = parser.function_type()?;
        draft.operand_types.push(Type::Function(callee.clone().into()));
        draft.operand_types.extend(callee.inputs);
        draft.result_types = callee.results;
        Ok(())
    },
    write: |writer| {
        let (&callee, arguments) = writer.op.operands.split_first()?;
        let ty = writer.module.type_of(callee);
        let FunctionType { inputs, results } = ty.as_function()?;
        writer.shown.operand_types = writer.has_types(arguments, inputs);
        writer.shown.result_types = writer.has_types(&writer.op.results, results);
        writer.put(ty)
    },
};

/// A declaration's region has no blocks.
const NO_BODY: Directive = Directive {
    attributes: &[],
    read: |_, draft| {
        draft.op.regions.push(Default::default());
        Ok(())
    },
    write: |writer| {
        writer.shown.regions += 1;
        writer.op.regions.first()?.blocks.is_empty().then_some(())
    },
};

/// `(%arg0: type {...}) -> (type {...})`. A declaration does not name its arguments.
const SIGNATURE: Directive = Directive {
    attributes: &["function_type", "arg_attrs", "res_attrs"],
    read: read_signature,
    write: write_signature,
};

fn read_signature<'a>(parser: &mut Parser<'a>, draft: &mut Draft<'a>) -> Parsed {
    let inputs = parser.list("()", |parser| {
        let name = if parser.at("%") { Some(parser.value_name()?) } else { None };
        if name.is_some() {
            parser.expect(":")?;
        }
        let (ty, attributes) = read_parameter(parser)?;
        parser.trailing_location(None)?;
        draft.arguments.extend(name.map(|name| (name, ty.clone())));
        Ok((ty, attributes))
    })?;
    let results = match parser.eat("->") {
        true if parser.at("(") => parser.list("()", read_parameter)?,
        true => vec![(parser.ty()?, Dictionary::default())],
        false => Vec::new(),
    };
    let mut keep_attributes = |name: &str, parameters: Vec<(Type, Dictionary)>| {
        let (types, attributes): (Vec<_>, Vec<_>) = parameters.into_iter().unzip();
        if attributes.iter().any(|attributes| !attributes.is_empty()) {
            let array = attributes.into_iter().map(Attribute::Dictionary).collect();
            draft.op.properties.insert(name, Attribute::Array(array));
        }
        types
    };
    let inputs = keep_attributes("arg_attrs", inputs);
    let results = keep_attributes("res_attrs", results);
    let ty = Type::Function(FunctionType { inputs, results }.into());
    draft.op.properties.insert("function_type", Attribute::Type(ty));
    Ok(())
}

fn read_parameter(parser: &mut Parser) -> Parsed<(Type, Dictionary)> {
    Ok((parser.ty()?, parser.optional_dictionary()?))
}

fn write_signature(writer: &mut Writer) -> Option<()> {
    let FunctionType { inputs, results } = writer.op.function_type()?;
    let arguments = match writer.op.regions.first()?.blocks.first() {
        Some(&entry) => {
            Some(&writer.module[entry].arguments).filter(|a| writer.has_types(a, inputs))?
        }
        None => &[][..],
    };
    write_parameters(writer, inputs, arguments, "arg_attrs")?;
    let is_bare = writer.op.attribute("res_attrs").is_none();
    match &results[..] {
        [] => is_bare.then_some(()),
        [ty] if is_bare && ty.as_function().is_none() => writer.put(format_args!(" -> {ty}")),
        _ => {
            writer.put(" -> ");
            write_parameters(writer, results, &[], "res_attrs")
        }
    }
}

fn write_parameters(
    writer: &mut Writer,
    types: &[Type],
    names: &[ValueId],
    key: &str,
) -> Option<()> {
    let is_empty =
        |entry: &Attribute| matches!(entry, Attribute::Dictionary(all) if all.is_empty());
    let attributes = match writer.op.attribute(key) {
        Some(Attribute::Array(all)) if all.len() == types.len() && !all.iter().all(is_empty) => all,
        Some(_) => return None,
        None => &[][..],
    };
    writer.put("(");
    for (index, ty) in types.iter().enumerate() {
        writer.put(if index == 0 { "" } else { ", " });
        match names.get(index) {
            Some(&value) => writer.argument(value),
            None => writer.put(ty),
        };
        match attributes.get(index).filter(|entry| !is_empty(entry)) {
            Some(entry @ Attribute::Dictionary(_)) => writer.put(format_args!(" {entry}"))?,
            Some(_) => return None,
            None => {}
        }
    }
    writer.put(")")
}
