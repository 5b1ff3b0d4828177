//! Variables, which stay on their device between calls.

use devplace_lower::{Analysis, ResourceKind};
use devplace_placement::Plan;
use devplace_prim::NodeId;
use devplace_tensor::Tensor;

use crate::steps::{Slot, device_of};
use crate::store::Held;

/// A variable whose value from before a call is read in it.
pub(crate) struct Variable {
    pub at_start: Slot,
    pub at_end: Slot,
    pub value: Held,
}

pub(crate) fn variables(analysis: &Analysis, plan: &Plan) -> Vec<Variable> {
    let variables = analysis.resources.iter().filter_map(|resource| {
        let ResourceKind::Variable(variable) = &resource.kind else { return None };
        let (initial, at_start) = variable.initial.zip(variable.at_start)?;
        let device = device_of(plan, analysis.origin(at_start)?);
        Some(Variable {
            at_start: (device, at_start),
            at_end: (device, variable.assigned.unwrap_or(at_start)),
            value: Held::Host(constant(analysis, initial)),
        })
    });
    variables.collect()
}

/// A constant with its splat spelt out.
fn constant(analysis: &Analysis, node: NodeId) -> Tensor {
    let graph = &analysis.graph;
    let stored = graph.static_value(graph.stored(node)).expect("an initial value is a constant");
    let shape = analysis.sizes.shape(&graph[node].ty.shape);
    if stored.shape() == shape {
        stored
    } else {
        stored.pick(&shape, std::iter::repeat_n(0, shape.iter().product()))
    }
}
