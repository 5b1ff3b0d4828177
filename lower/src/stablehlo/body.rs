//! The scalar function in a region, such as a reduction's combiner or a sort's comparator.
//!
//! It is applied to whole tensors, as an element-wise formula.

use std::collections::HashMap;

use devplace_ir::{Attribute, Module, Op, OpId, Region, Type, ValueId};
use devplace_prim::{Dim, NodeId, Reduction};
use devplace_tensor::DType;

use super::values::{assembled, common_shape, each, for_all, parts, real_part};
use super::{Kind, RULES, lower};
use crate::context::{Context, Result, invalid, unsupported};
use crate::rules::canonical_name;
use crate::{SourceOp, Value};

/// The ops that one application may go through. A call counts as many, which bounds their depth.
const MAX_OPS: usize = 5000;
const OPS_FOR_A_CALL: usize = 100;

#[derive(Clone, Copy)]
pub(super) struct Body<'m> {
    pub module: &'m Module,
    pub arguments: &'m [ValueId],
    pub ops: &'m [OpId],
    pub results: &'m [ValueId],
}

/// How a body merges a later value into an earlier one: with no reduction, it keeps the later.
pub(super) type Combiner = Option<Reduction>;

impl<'m> Body<'m> {
    pub fn of_region(cx: &Context<'m>, position: usize) -> Result<Self> {
        Self::new(cx.module, cx.module[cx.source.id].regions.get(position))
    }

    /// The function that a custom call is given.
    pub fn of_computation(cx: &Context<'m>) -> Result<Self> {
        let computations = cx.attribute("called_computations").and_then(Attribute::as_array);
        Self::of_function(cx, computations.and_then(<[_]>::first))
    }

    fn of_function(cx: &Context<'m>, name: Option<&Attribute>) -> Result<Self> {
        let function = name.and_then(Attribute::as_symbol).and_then(|name| cx.symbols.get(name));
        Self::new(cx.module, function.and_then(|&function| cx.module[function].regions.first()))
    }

    fn new(module: &'m Module, region: Option<&Region>) -> Result<Self> {
        let block = region.and_then(|region| module.only_block(region));
        let Some((block, (&last, ops))) = block.and_then(|b| Some((b, b.ops.split_last()?))) else {
            return invalid("it needs a body of one block");
        };
        Ok(Self { module, arguments: &block.arguments, ops, results: &module[last].operands })
    }

    /// The parts of the results, for the parts of the arguments, which have one shape.
    pub fn apply(self, cx: &mut Context, arguments: &[NodeId]) -> Result<Vec<NodeId>> {
        let shape = common_shape(cx, arguments)?;
        let types: Vec<&Type> = self.module.types_of(self.arguments).collect();
        let arguments = assembled(cx, arguments, &types)?;
        let results = Application { shape: &shape, budget: MAX_OPS }.body(cx, self, arguments)?;
        for_all(cx, &parts(&results)?, |cx, part| cx.broadcast_to(part, &shape))
    }

    /// Applies a body that merges two sets of values into one such set.
    pub fn merge(
        self,
        cx: &mut Context,
        earlier: &[NodeId],
        later: &[NodeId],
    ) -> Result<Vec<NodeId>> {
        match self.apply(cx, &[earlier, later].concat())? {
            merged if merged.len() == earlier.len() => Ok(merged),
            _ => invalid("its body must give a value for each input"),
        }
    }

    /// Applies a body that compares two sets of values.
    pub fn test(self, cx: &mut Context, arguments: &[NodeId]) -> Result<NodeId> {
        match self.apply(cx, arguments)?[..] {
            [holds] if cx.dtype(holds) == DType::Bool => Ok(holds),
            _ => invalid("its comparison must give one boolean"),
        }
    }

    pub fn definition(self, value: ValueId) -> Option<&'m Op> {
        self.ops.iter().map(|&op| &self.module[op]).find(|op| op.results == [value])
    }

    /// An op's name without its dialect, or the direction of a comparison.
    pub fn operation(op: &Op) -> &str {
        let direction = op.attribute("comparison_direction").and_then(Attribute::as_str);
        direction.unwrap_or_else(|| op.name.rsplit('.').next().unwrap_or_default())
    }

    /// A value as text, such as `add(0,1)`, with arguments by their numbers, to a limited depth.
    pub fn text(self, value: ValueId, depth: usize) -> String {
        match (self.arguments.iter().position(|&own| own == value), self.definition(value)) {
            (Some(number), _) => number.to_string(),
            (None, Some(op)) if depth > 0 && op.operands.len() <= 3 => {
                let operands: Vec<_> =
                    op.operands.iter().map(|&x| self.text(x, depth - 1)).collect();
                format!("{}({})", Self::operation(op), operands.join(","))
            }
            _ => "?".into(),
        }
    }

    /// One for each part of the results, if each result is a plain function of its own two arguments.
    pub fn combiners(self) -> Option<Vec<Combiner>> {
        let (count, mut combiners) = (self.results.len(), Vec::new());
        for (earlier, &result) in self.results.iter().enumerate() {
            let (later, text) = (count + earlier, self.text(result, 1));
            let endings = [format!("({earlier},{later})"), format!("({later},{earlier})")];
            let operation = endings.iter().find_map(|ending| text.strip_suffix(ending));
            let element = self.module.type_of(result).element();
            let (is_boolean, is_complex) =
                (element.dtype() == Some(DType::Bool), matches!(element, Type::Complex(_)));
            let combiner = match operation {
                None if text == later.to_string() => None,
                Some("or" | "add") if is_boolean => Some(Reduction::Max),
                Some("and" | "multiply") if is_boolean => Some(Reduction::Min),
                Some("add") if is_complex || element.dtype().is_some() => Some(Reduction::Sum),
                Some("multiply") if element.dtype().is_some() => Some(Reduction::Product),
                Some("maximum") if !is_complex => Some(Reduction::Max),
                Some("minimum") if !is_complex => Some(Reduction::Min),
                _ => return None,
            };
            combiners.extend(vec![combiner; 1 + usize::from(is_complex)]);
        }
        (self.arguments.len() == 2 * count).then_some(combiners)
    }

    /// As [`Self::combiners`], if they are all reductions and there are `count`.
    pub fn reductions(self, count: usize) -> Option<Vec<Reduction>> {
        self.combiners().filter(|all| all.len() == count)?.into_iter().collect()
    }
}

/// Each value is a scalar, where it depends on no argument, or has `shape`.
struct Application<'s> {
    shape: &'s [Dim],
    budget: usize,
}

impl Application<'_> {
    fn body(&mut self, cx: &mut Context, body: Body, arguments: Vec<Value>) -> Result<Vec<Value>> {
        let mut values: HashMap<_, _> = body.arguments.iter().copied().zip(arguments).collect();
        let look_up = |cx: &Context, values: &HashMap<_, _>, wanted: &[ValueId]| {
            let find = |value: &ValueId| values.get(value).or(cx.captured.get(value)).copied();
            let is_scalar = |value: &ValueId| is_scalar(body.module.type_of(*value));
            let found = wanted.iter().map(|value| find(value).filter(|_| is_scalar(value)));
            found
                .collect::<Option<Vec<_>>>()
                .map_or_else(|| unsupported("unless its body works on scalars"), Ok)
        };
        for &id in body.ops {
            let operands = look_up(cx, &values, &body.module[id].operands)?;
            values.extend(body.module[id].results.iter().copied().zip(self.op(cx, id, operands)?));
        }
        look_up(cx, &values, body.results)
    }

    fn op(&mut self, cx: &mut Context, id: OpId, mut operands: Vec<Value>) -> Result<Vec<Value>> {
        let op = &cx.module[id];
        let name = canonical_name(&op.name);
        let cost = if name == "func.call" { OPS_FOR_A_CALL } else { 1 };
        let Some(left) = self.budget.checked_sub(cost) else {
            return unsupported(format!("with a body of over {MAX_OPS} ops"));
        };
        self.budget = left;
        match (&*name, RULES.get(&*name)) {
            ("func.call", _) => {
                return self.body(cx, Body::of_function(cx, op.attribute("callee"))?, operands);
            }
            (_, Some((Kind::Moves, _))) if operands.len() == 1 => return Ok(operands),
            ("stablehlo.constant" | "stablehlo.convert" | "stablehlo.bitcast_convert", _)
            | (_, Some((Kind::Elementwise, _))) => {}
            _ => return unsupported(format!("with `{name}` in its body")),
        }
        if operands.iter().any(|&value| real_part(value).is_ok_and(|part| cx.rank(part) > 0)) {
            for operand in &mut operands {
                *operand = each(cx, *operand, |cx, part| cx.broadcast_to(part, self.shape))?;
            }
        }
        let source = SourceOp { id, kind: op.name.clone(), ..cx.source.clone() };
        let declared: Vec<&Type> = cx.module.types_of(&op.results).collect();
        lower(&mut cx.child(&source, &operands, &declared))
    }
}

fn is_scalar(ty: &Type) -> bool {
    ty.as_tensor().is_some_and(|tensor| tensor.shape.as_deref() == Some(&[]))
}
