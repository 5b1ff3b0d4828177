//! Reads the records that kernels write when their data is at fault. See `wgsl/fault.wgsl`.

use devplace_prim::{Dim, Fault, FaultKind, NodeId, Sizes};

const RECORD_WORDS: usize = 3;

/// A place in a shader that can fault. Each has a record.
pub(crate) enum Site {
    Division { node: NodeId },
    Index { node: NodeId, length: Dim, signed: bool },
}

pub(crate) fn record_bytes(sites: &[Site]) -> usize {
    sites.len() * RECORD_WORDS * 4
}

/// The fault that the evaluator would meet first.
pub(crate) fn first_fault(sites: &[Site], records: &[u32], sizes: &Sizes) -> Option<Fault> {
    let raised = sites.iter().zip(records.as_chunks::<RECORD_WORDS>().0).filter(|(_, r)| r[0] != 0);
    let faults = raised.map(|(site, &[_, low, high])| match *site {
        Site::Division { node } => Fault { node, kind: FaultKind::DivisionByZero },
        Site::Index { node, ref length, signed } => {
            let bits = u64::from(high) << 32 | u64::from(low);
            let index = if signed { (bits as i64).into() } else { bits.into() };
            Fault { node, kind: FaultKind::IndexOutOfRange { index, length: length.size(sizes) } }
        }
    });
    faults.min_by_key(|fault| fault.node)
}
