//! The calls and the control flow of the `tf` dialect.

use super::{Checked, Site, require};
use crate::{Attribute, FunctionType};

pub(super) fn check(site: Site, name: &str) -> Checked {
    let op = site.op;
    let (operands, results) = (op.operands.len(), op.results.len());
    match name {
        // A callee inside another module is checked only as far as that module.
        "PartitionedCall"
            if let Some(Attribute::Symbol(path)) = op.attribute("f")
                && path.len() > 1 =>
        {
            site.symbol(&path[0]).map(drop)
        }
        "PartitionedCall" | "StatefulPartitionedCall" => takes(site, site.callee("f")?, operands),
        "TPUPartitionedCall" => takes(site, site.callee("f")?, operands - 1),
        "BatchFunction" | "LegacyCall" => site.callee("f").map(drop),
        "If" => ["then_branch", "else_branch"]
            .into_iter()
            .try_for_each(|branch| fits(site, site.callee(branch)?, operands - 1, results)),
        "Case" => {
            for branch in site.attribute("branches", "an array of functions", symbols)? {
                fits(site, site.function(branch)?, operands - 1, results)?;
            }
            Ok(())
        }
        "While" => {
            site.same_count("results", results, "its operands are", operands)?;
            fits(site, site.callee("cond")?, operands, 1)?;
            fits(site, site.callee("body")?, operands, results)
        }
        "IfRegion" | "CaseRegion" => {
            require!(op, !op.regions.is_empty(), "needs a branch");
            op.regions.iter().try_for_each(|region| site.region_arity(region, 0, results))
        }
        "WhileRegion" => {
            site.same_count("results", results, "its operands are", operands)?;
            // The condition may pass the loop's values on after its verdict.
            let forwarded = if site.body(&op.regions[0])?.1.len() > 1 { operands } else { 0 };
            site.region_arity(&op.regions[0], operands, 1 + forwarded)?;
            site.region_arity(&op.regions[1], operands, results)
        }
        "IfrtCall" => ifrt_call(site),
        _ => Ok(()),
    }
}

pub(super) fn symbols(array: &Attribute) -> Option<Vec<&str>> {
    array.as_array()?.iter().map(Attribute::as_symbol).collect()
}

fn takes(site: Site, callee: &FunctionType, arguments: usize) -> Checked {
    site.same_count("arguments to pass", arguments, "its callee takes", callee.inputs.len())
}

fn fits(site: Site, callee: &FunctionType, arguments: usize, results: usize) -> Checked {
    takes(site, callee, arguments)?;
    site.same_count("results to get", results, "its callee returns", callee.results.len())
}

fn ifrt_call(site: Site) -> Checked {
    let op = site.op;
    let indices =
        site.attribute("variable_arg_indices", "an array of integers", Attribute::to_ints)?;
    require!(
        op,
        indices.is_sorted_by(|a, b| a < b),
        "needs `variable_arg_indices` in rising order"
    );
    let operands = 0..op.operands.len() as i64;
    let in_range = indices.iter().all(|index| operands.contains(index));
    require!(op, in_range, "has `variable_arg_indices` that are not those of its operands");
    Ok(())
}
