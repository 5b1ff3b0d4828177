//! Functions, returns and calls, in the `func` and `ml_program` dialects.

use super::{Checked, Site, require};
use crate::print::Separated;
use crate::{Attribute, FunctionType, Type, ValueId};

pub(super) fn check(site: Site, name: &str) -> Checked {
    let op = site.op;
    match name {
        "func" => function(site),
        "return" => {
            let function = site.parent.and_then(|parent| parent.function_type());
            let function =
                function.ok_or_else(|| op.error("must be directly inside a function"))?;
            same_types(site, "returns", &op.operands, "the function returns", &function.results)
        }
        "call" => call(site, &op.operands, site.callee("callee")?),
        "call_indirect" if let Some((&callee, arguments)) = op.operands.split_first() => {
            let callee = site.module.type_of(callee).as_function();
            call(site, arguments, callee.ok_or_else(|| op.error("needs a function to call"))?)
        }
        "constant" => site.callee("value").map(drop),
        "global_load" | "global_load_const" | "global_store" => {
            site.symbol(site.attribute("global", "a symbol", Attribute::as_symbol)?).map(drop)
        }
        _ => Ok(()),
    }
}

fn function(site: Site) -> Checked {
    let op = site.op;
    site.attribute("sym_name", "a string", Attribute::as_str)?;
    let ty =
        site.attribute("function_type", "a function type", |ty| ty.as_type()?.as_function())?;
    for (name, count) in [("arg_attrs", ty.inputs.len()), ("res_attrs", ty.results.len())] {
        let fits = |all: &[Attribute]| {
            all.len() == count && all.iter().all(|one| matches!(one, Attribute::Dictionary(_)))
        };
        let fits = op.attribute(name).is_none_or(|all| all.as_array().is_some_and(fits));
        require!(op, fits, "needs {count} dictionaries in `{name}`");
    }
    let Some(&entry) = op.regions[0].blocks.first() else { return Ok(()) };
    same_types(site, "has a body that takes", &site.module[entry].arguments, "it takes", &ty.inputs)
}

fn call(site: Site, arguments: &[ValueId], callee: &FunctionType) -> Checked {
    same_types(site, "passes", arguments, "the callee takes", &callee.inputs)?;
    same_types(site, "expects", &site.op.results, "the callee returns", &callee.results)
}

fn same_types(site: Site, verb: &str, values: &[ValueId], other: &str, types: &[Type]) -> Checked {
    let own = site.module.types_of(values);
    let (own_list, other_list) = (Separated(own.clone()), Separated(types.iter()));
    require!(site.op, own.eq(types), "{verb} ({own_list}), but {other} ({other_list})");
    Ok(())
}
