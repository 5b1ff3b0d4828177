//! The regions and callees of `stablehlo` and `mhlo` ops.

use super::{Checked, Site, require};

pub(super) fn check(site: Site, name: &str) -> Checked {
    let op = site.op;
    let (operands, results) = (op.operands.len(), op.results.len());
    let each_region = |arguments, results| {
        op.regions.iter().try_for_each(|region| site.region_arity(region, arguments, results))
    };
    match name {
        "case" | "if" => {
            require!(op, !op.regions.is_empty(), "needs a branch");
            each_region(0, results)
        }
        "while" => {
            site.same_count("results", results, "its operands are", operands)?;
            site.region_arity(&op.regions[0], operands, 1)?;
            site.region_arity(&op.regions[1], operands, results)
        }
        "reduce" | "reduce_window" | "scatter" => {
            let needed = 2 * results + usize::from(name == "scatter");
            require!(op, results > 0, "needs a result");
            site.same_count("operands", operands, "its results need", needed)?;
            each_region(2 * results, results)
        }
        "select_and_scatter" => each_region(2, 1),
        "map" => each_region(operands, 1),
        "sort" => each_region(2 * operands, 1),
        "composite" => {
            let callee = site.callee("decomposition")?;
            site.same_count("operands", operands, "its decomposition takes", callee.inputs.len())?;
            site.same_count("results", results, "its decomposition returns", callee.results.len())
        }
        _ => Ok(()),
    }
}
