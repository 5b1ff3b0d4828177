//! Ops: the generic form, and what all forms share before and after their own syntax.

use std::mem::take;
use std::sync::Arc;

use devplace_diagnostic::Diagnostic;

use super::scope::{Mention, ValueName};
use super::{Argument, Parsed, Parser};
use crate::{Block, Dictionary, Module, Op, OpId, Region, Type, dialect, registry, syntax};

/// Some ops only count their results. The text may have one for each of its bytes, and these.
const SPARE_RESULTS: usize = 1 << 22;

/// An op whose text is being read. Its operands are looked up at the end, when they have types.
pub(crate) struct Draft<'a> {
    pub id: OpId,
    pub op: Op,
    pub operands: Vec<Mention<'a>>,
    pub operand_types: Vec<Type>,
    pub result_types: Vec<Type>,
    /// The arguments that the syntax has named for the op's regions.
    pub arguments: Vec<Argument<'a>>,
}

impl Draft<'_> {
    pub fn error(&self, message: impl std::fmt::Display) -> Diagnostic {
        self.op.error(message)
    }

    /// Adds a region of one block.
    pub fn add_region(&mut self, module: &mut Module, block: Block) {
        self.op.regions.push(Region { blocks: vec![module.add_block(block)] });
    }

    /// Adds the entries of an attribute dictionary.
    pub fn add_attributes(&mut self, attributes: Dictionary) {
        self.op.attributes = match self.op.attributes.is_empty() {
            true => attributes,
            false => take(&mut self.op.attributes).into_iter().chain(attributes).collect(),
        };
    }
}

/// `%name` or `%name:count`.
type ResultGroup<'a> = (Mention<'a>, u32);

impl<'a> Parser<'a> {
    pub(super) fn op(&mut self) -> Parsed<OpId> {
        let groups = if self.at("%") { self.result_groups()? } else { Vec::new() };
        let (id, types) = self.op_after_results()?;
        let named: u64 = groups.iter().map(|&(_, count)| u64::from(count)).sum();
        if named != 0 && named != types.len() as u64 {
            let message = format!("has {} results, but the text names {named}", types.len());
            return Err(self.module[id].error(message));
        }
        let mut names = groups.into_iter().flat_map(|(first, count)| {
            (0..count).map(move |index| Mention { name: ValueName(first.name.0, index), ..first })
        });
        let results = types.into_iter().map(|ty| match names.next() {
            Some(name) => self.define_value(name, ty),
            None => Ok(self.module.add_value(ty)),
        });
        self.module[id].results = results.collect::<Parsed<_>>()?;
        Ok(id)
    }

    /// An op inside another's syntax, whose results have no names.
    pub fn wrapped_op(&mut self) -> Parsed<OpId> {
        let (id, types) = self.nested(Self::op_after_results)?;
        self.module[id].results = types.into_iter().map(|ty| self.module.add_value(ty)).collect();
        Ok(id)
    }

    fn result_groups(&mut self) -> Parsed<Vec<ResultGroup<'a>>> {
        let groups = self.separated(|parser| {
            let name = parser.value_name()?;
            Ok((name, if parser.eat(":") { parser.unsigned()? } else { 1 }))
        })?;
        self.expect("=").map(|()| groups)
    }

    /// Whether an operand is next, and not the result of an op on the next line.
    pub fn at_operand(&mut self) -> bool {
        let start = self.position;
        if !self.at("%") {
            return false;
        }
        let starts_line = self.text[..start].trim_end_matches([' ', '\t']).ends_with(['\n', '\r']);
        let is_result = starts_line && self.result_groups().is_ok();
        self.position = start;
        !is_result
    }

    /// Adds the op without its results, and returns their types.
    fn op_after_results(&mut self) -> Parsed<(OpId, Vec<Type>)> {
        let start = self.position;
        let generic = self.at("\"");
        let (name, length) = if generic {
            let length = self.string_length()?;
            (self.quoted_name()?, length)
        } else {
            let word = self.word("an op")?;
            (self.full_name(word), word.len())
        };
        let span = Some(self.source.span(start..start + length));
        let mut draft = Draft {
            id: self.module.add_op(Op::default()),
            op: Op { name, span, ..Op::default() },
            operands: Vec::new(),
            operand_types: Vec::new(),
            result_types: Vec::new(),
            arguments: Vec::new(),
        };
        if generic { self.generic_op(&mut draft) } else { syntax::read(self, &mut draft) }?;
        draft.op.location = self.trailing_location(Some(draft.id))?;
        self.finish(draft)
    }

    fn full_name(&mut self, word: &'a str) -> Arc<str> {
        self.intern(match word {
            "module" => "builtin.module",
            "unrealized_conversion_cast" => "builtin.unrealized_conversion_cast",
            "func" | "builtin.func" => "func.func",
            "return" => "func.return",
            "call" => "func.call",
            "call_indirect" => "func.call_indirect",
            "constant" if self.at("@") || self.at("{") => "func.constant",
            "constant" => "arith.constant",
            _ => word,
        })
    }

    fn generic_op(&mut self, draft: &mut Draft<'a>) -> Parsed {
        draft.operands = self.list("()", Self::operand)?;
        if self.at("[") {
            draft.op.successors = self.list("[]", Self::successor)?;
        }
        draft.op.properties = self.optional_properties()?;
        if self.at("(") {
            draft.op.regions = self.list("()", |parser| parser.region(&draft.op, &[]))?;
        }
        draft.op.attributes = self.optional_dictionary()?;
        self.expect(":")?;
        let signature = self.function_type()?;
        (draft.operand_types, draft.result_types) = (signature.inputs, signature.results);
        Ok(())
    }

    pub fn optional_properties(&mut self) -> Parsed<Dictionary> {
        if !self.eat("<") {
            return Ok(Dictionary::default());
        }
        let properties = self.dictionary()?;
        self.expect(">").map(|()| properties)
    }

    fn finish(&mut self, draft: Draft<'a>) -> Parsed<(OpId, Vec<Type>)> {
        let Draft { id, mut op, operands, operand_types, result_types, .. } = draft;
        if operands.len() != operand_types.len() {
            let (values, types) = (operands.len(), operand_types.len());
            return Err(op.error(format!("has {values} operands, but types for {types}")));
        }
        self.results += result_types.len();
        if self.results > self.position - self.start + SPARE_RESULTS {
            let clause = format!("makes over {SPARE_RESULTS} results that the text does not list");
            return Err(op.error(clause));
        }
        op.operands.reserve_exact(operands.len());
        for (mention, ty) in operands.into_iter().zip(operand_types) {
            op.operands.push(self.use_value(mention, ty)?);
        }
        gather_properties(&mut op);
        self.module[id] = op;
        Ok((id, result_types))
    }
}

/// Makes properties of the attributes that the op's definition has, and adds its defaults.
fn gather_properties(op: &mut Op) {
    if !op.attributes.is_empty()
        && let Some(definition) = registry::definition(&op.name)
        && op.attributes.iter().any(|(name, _)| definition.has_property(name))
    {
        let (inherent, other): (Vec<_>, Vec<_>) = take(&mut op.attributes)
            .into_iter()
            .partition(|(name, _)| definition.has_property(name));
        op.properties = take(&mut op.properties).into_iter().chain(inherent).collect();
        op.attributes = other.into_iter().collect();
    }
    for (name, value) in dialect::defaults(&op.name) {
        if op.properties.get(name).is_none() {
            op.properties.insert(name, value);
        }
    }
}
