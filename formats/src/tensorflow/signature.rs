//! Matches `tf` ops against TensorFlow's registry.
//!
//! MLIR leaves out the attributes that follow from an op's operands and results, such as `T` and
//! `N`. Matching finds their values. Where an op states one too, that may be stale, since
//! TensorFlow's passes do not update it: as in TensorFlow, the operands and results decide.

use devplace_diagnostic::Diagnostic;
use devplace_ir::{Attribute, Module, Op, ValueId};

use super::dtype::DataType;
use super::registry;
use crate::proto::{ArgDef, AttrDef, OpDef};

/// The attributes in which MLIR records how many values each argument has.
pub(crate) const SEGMENT_SIZES: [&str; 2] = ["operandSegmentSizes", "resultSegmentSizes"];

/// The value of an attribute that follows from operands and results.
pub(crate) enum Derived {
    Count(usize),
    Type(DataType),
    Types(Vec<DataType>),
}

/// Checks the operands, results and attributes of each `tf` op that TensorFlow's registry knows.
pub fn verify_tf_ops(module: &Module) -> Result<(), Diagnostic> {
    let mut pending = vec![module.root()];
    while let Some(id) = pending.pop() {
        let op = &module[id];
        if let Some(signature) = op.name.strip_prefix("tf.").and_then(registry::signature) {
            let checked =
                derive(module, op, signature).and_then(|_| check_attributes(op, signature));
            checked.map_err(|problem| match op.location.name() {
                Some(name) => op.error(format!("(node `{name}`) {problem}")),
                None => op.error(problem),
            })?;
        }
        let blocks = op.regions.iter().flat_map(|region| &region.blocks);
        pending.extend(blocks.flat_map(|&block| &module[block].ops).rev());
    }
    Ok(())
}

pub(crate) fn is_variadic(arg: &ArgDef) -> bool {
    !arg.number_attr.is_empty() || !arg.type_list_attr.is_empty()
}

/// How many of `total` values each argument has. `None` if the op leaves that open.
fn segment_sizes(op: &Op, args: &[ArgDef], total: usize, key: &str) -> Option<Vec<usize>> {
    if let Some(sizes) = op.attribute(key).and_then(Attribute::to_ints) {
        return sizes.into_iter().map(|size| size.try_into().ok()).collect();
    }
    let lists: Vec<&ArgDef> = args.iter().filter(|arg| is_variadic(arg)).collect();
    let are_alike = lists.windows(2).all(|pair| {
        pair[0].number_attr == pair[1].number_attr
            && pair[0].type_list_attr == pair[1].type_list_attr
    });
    let size = |arg: &ArgDef| match op.attribute(&arg.number_attr) {
        _ if !is_variadic(arg) => Some(1),
        _ if are_alike => Some(total.saturating_sub(args.len() - lists.len()) / lists.len()),
        Some(count) => count.as_int()?.try_into().ok(),
        None => Some(op.attribute(&arg.type_list_attr)?.as_array()?.len()),
    };
    args.iter().map(size).collect()
}

pub(crate) fn derive<'a>(
    module: &Module,
    op: &Op,
    signature: &'a OpDef,
) -> Result<Vec<(&'a str, Derived)>, String> {
    let mut matcher = Matcher { module, op, signature, derived: Vec::new() };
    matcher.side("operand", &signature.input_arg, &op.operands, SEGMENT_SIZES[0])?;
    matcher.side("result", &signature.output_arg, &op.results, SEGMENT_SIZES[1])?;
    Ok(matcher.derived)
}

struct Matcher<'m, 'a> {
    module: &'m Module,
    op: &'m Op,
    signature: &'a OpDef,
    derived: Vec<(&'a str, Derived)>,
}

impl<'a> Matcher<'_, 'a> {
    fn side(
        &mut self,
        noun: &str,
        args: &'a [ArgDef],
        mut values: &[ValueId],
        key: &str,
    ) -> Result<(), String> {
        let Some(sizes) = segment_sizes(self.op, args, values.len(), key) else { return Ok(()) };
        let needed = sizes.iter().copied().fold(0, usize::saturating_add);
        if needed != values.len() {
            let names: Vec<&str> = args.iter().map(|arg| arg.name.as_str()).collect();
            let (count, names) = (values.len(), names.join(", "));
            return Err(format!("has {count} {noun}s, but needs {needed} for ({names})"));
        }
        for (arg, size) in args.iter().zip(sizes) {
            let own;
            (own, values) = values.split_at(size);
            self.argument(arg, own).map_err(|problem| {
                format!("has the wrong type for its {noun} `{}`: {problem}", arg.name)
            })?;
        }
        Ok(())
    }

    fn argument(&mut self, arg: &'a ArgDef, values: &[ValueId]) -> Result<(), String> {
        if !arg.number_attr.is_empty() {
            self.derived.push((&arg.number_attr, Derived::Count(values.len())));
        }
        // A type that TensorFlow does not have, such as a quantised one, is not for it to judge.
        let mut dtypes = self.module.types_of(values).filter_map(DataType::of).map(DataType::base);
        if !arg.type_list_attr.is_empty() {
            self.derived.push((&arg.type_list_attr, Derived::Types(dtypes.collect())));
            return Ok(());
        }
        dtypes.try_for_each(|dtype| match &arg.type_attr[..] {
            "" => expect(dtype, DataType::new(arg.r#type).ok()),
            name => self.bind(name, dtype),
        })
    }

    fn bind(&mut self, name: &'a str, dtype: DataType) -> Result<(), String> {
        if let Some((_, Derived::Type(bound))) = self.derived.iter().find(|(key, _)| *key == name) {
            return expect(dtype, Some(*bound));
        }
        let definition = self.signature.attr.iter().find(|attr| attr.name == name);
        if let Some(allowed) =
            definition.and_then(|attr| attr.allowed_values.as_ref()?.list.as_ref())
            && !allowed.r#type.contains(&dtype.number())
        {
            let allowed = allowed.r#type.iter().filter_map(|&number| DataType::new(number).ok());
            let names: Vec<String> = allowed.map(|dtype| dtype.element().to_string()).collect();
            return Err(format!("{} is none of {}", dtype.element(), names.join(", ")));
        }
        self.derived.push((name, Derived::Type(dtype)));
        Ok(())
    }
}

fn expect(dtype: DataType, expected: Option<DataType>) -> Result<(), String> {
    match expected.map(DataType::base) {
        Some(expected) if expected != dtype => {
            Err(format!("it is {}, not {}", dtype.element(), expected.element()))
        }
        _ => Ok(()),
    }
}

fn check_attributes(op: &Op, signature: &OpDef) -> Result<(), String> {
    let args = signature.input_arg.iter().chain(&signature.output_arg);
    // MLIR reads types and shapes off an op's results, and so needs no graph to infer them.
    let is_derived = |attr: &AttrDef| {
        attr.r#type.contains("type")
            || attr.r#type.contains("shape")
            || attr.name == "shape_inference_graph"
            || args.clone().any(|arg| arg.number_attr == attr.name)
    };
    let mut required = signature.attr.iter().filter(|attr| attr.default_value.is_none());
    match required.find(|attr| op.attribute(&attr.name).is_none() && !is_derived(attr)) {
        Some(attr) => Err(format!("lacks the attribute `{}`", attr.name)),
        None => Ok(()),
    }
}
