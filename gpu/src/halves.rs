//! Chooses the `f16` buffers that are held in 16 bits. The others take a word for each element.

use std::collections::HashSet;

use devplace_fusion::{Buffer, BufferId, Contents, Core, Kernel, Schedule};
use devplace_tensor::DType;

use crate::Adapter;
use crate::kernels::core_dtype;
use crate::scalar::is_wide;

/// The weights and intermediates that only products read, so that none of their bits can show.
pub(crate) fn halves(
    adapter: &Adapter,
    schedule: &Schedule,
    max_reads: usize,
) -> HashSet<BufferId> {
    let mut others: HashSet<_> = schedule.outputs.iter().map(|output| output.buffer).collect();
    let mut factors = Vec::new();
    for kernel in &schedule.kernels {
        match kernel.core {
            Some(Core::MatMul { .. } | Core::Conv { .. }) => {
                factors.extend(kernel.reads());
                others.extend(kernel.formula.loads().map(|(buffer, _)| buffer));
            }
            _ => others.extend(kernel.reads()),
        }
        if !can_write_halves(kernel, max_reads) {
            others.insert(kernel.output);
        }
    }
    let is_half = |id: &BufferId| {
        let Buffer { dtype, contents, .. } = &schedule.buffers[id.0];
        let is_own = matches!(contents, Contents::Constant(_) | Contents::Computed);
        adapter.has_f16() && *dtype == DType::F16 && is_own && !others.contains(id)
    };
    factors.into_iter().filter(is_half).collect()
}

/// It must not read its output back. Its partials, a word each, need a binding of their own.
fn can_write_halves(kernel: &Kernel, max_reads: usize) -> bool {
    !matches!(kernel.core, Some(Core::Scatter { .. } | Core::Scan { .. }))
        && !is_wide(core_dtype(kernel))
        && kernel.reads().len() < max_reads
}

#[cfg(test)]
mod tests {
    use devplace_prim::{Graph, Prim, ScalarOp, Subgraph, TensorType};

    use super::*;
    use crate::device::tests::open;

    #[test]
    fn an_intermediate_is_halved_unless_it_is_also_a_result() {
        let mut graph = Graph::default();
        let input = graph.input(TensorType { dtype: DType::F32, shape: vec![8.into(); 3] });
        let rounded = graph.add(Prim::Map(ScalarOp::Convert(DType::F16)), &[input]).unwrap();
        let product = graph.add(Prim::MatMul, &[rounded, rounded]).unwrap();
        let gpu = open();
        let count = |adapter: &Adapter, outputs| {
            let program = gpu.compile(&graph, &Subgraph { inputs: vec![input], outputs }).unwrap();
            halves(adapter, &program.code.schedule, 6).len()
        };
        let adapter = &gpu.0.adapter;
        assert_eq!(count(adapter, vec![product]), usize::from(adapter.has_f16()));
        assert_eq!(count(adapter, vec![product, rounded]), 0);
        assert_eq!(count(&adapter.masked(), vec![product]), 0);
    }
}
