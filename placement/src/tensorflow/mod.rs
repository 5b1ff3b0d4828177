//! The strategy `tensorflow`: the device that TensorFlow's own placer gives each node.
//!
//! It follows that placer step by step, order and oddities included, and so refuses exactly what
//! TensorFlow refuses. Unlike TensorFlow it goes on after a conflict, to find the others.
//! Ops are numbered through the top level first, and then through each call's copy of its function.

mod check;
mod choose;
mod constrain;
mod domain;
mod inspect;
mod ops;
mod reasons;
mod variants;

use std::sync::Arc;

use devplace_devices::{DeviceId, Topology};
use devplace_diagnostic::Diagnostic;
use devplace_formats::outline::Outline;
use devplace_lower::{Program, SourceOp, Timing};
use foldhash::HashMap;

use choose::{Candidates, Choice};
use domain::{Domain, TYPES};
use ops::Ops;

use crate::error::Errors;
use crate::groups::Groups;
use crate::{Mode, Overrides, Placement, PlacementError};

/// TensorFlow's placement of a graph.
pub struct Verdict {
    ops: Ops,
    topology: Topology,
    /// The first listed device of each of the [`TYPES`].
    first_of_type: [Option<DeviceId>; 3],
    groups: Groups<Domain>,
    /// For each op that a variant input keeps on the host: the op that the value comes from.
    host_inputs: HashMap<usize, usize>,
    /// The op with which each was to be colocated, where that was given up.
    parted_from: HashMap<usize, usize>,
    /// By the root of each group that has been decided.
    choices: Vec<Option<Choice>>,
    /// The ops that are in the model, and not added by TensorFlow.
    listed: Vec<usize>,
    /// The devices that have ops. Each is one partition.
    used: Vec<DeviceId>,
}

struct Placer<'a> {
    outline: &'a Outline,
    verdict: Verdict,
    mode: Mode,
    errors: Errors,
    candidates: Candidates,
    /// By instance: whether its groups have been formed.
    is_constrained: Vec<bool>,
}

/// The outer error is about the pins or a limit. The inner ones are TensorFlow's refusal.
pub fn place(
    outline: Outline,
    topology: &Topology,
    mode: Mode,
    overrides: &Overrides,
) -> Result<Result<Verdict, Vec<PlacementError>>, Diagnostic> {
    let outline = Arc::new(outline);
    let ops = Ops::open(outline.clone(), topology, overrides)?;
    let listed: Vec<usize> = (0..ops.count()).filter(|&op| !ops.node(op).is_added).collect();
    overrides.check_pins(listed.iter().map(|&op| ops.name(op)))?;
    let mut placer = Placer {
        outline: &outline,
        mode,
        errors: Errors::default(),
        candidates: Candidates::new(topology, &ops),
        is_constrained: vec![false; ops.instances.len()],
        verdict: Verdict {
            topology: topology.clone(),
            first_of_type: TYPES
                .map(|(kind, _)| topology.ids().find(|&id| topology[id].kind == kind)),
            groups: Groups::default(),
            host_inputs: HashMap::default(),
            parted_from: HashMap::default(),
            choices: vec![None; ops.count()],
            ops,
            listed,
            used: vec![],
        },
    };
    placer.start_groups();
    placer.constrain(0)?;
    placer.choose(0);
    if !placer.errors.all.is_empty() {
        return Ok(Err(placer.errors.finish(&placer.verdict)));
    }
    // TensorFlow places a function only when it runs, so nothing in one changes the verdict.
    placer.mode = Mode::Soft;
    for instance in 1..placer.is_constrained.len() {
        placer.constrain(instance)?;
        placer.choose(instance);
        placer.errors = Errors::default();
    }
    let mut verdict = placer.verdict;
    let mut is_used = vec![false; topology.devices().len()];
    verdict.listed.iter().for_each(|&op| is_used[verdict.choice(op).device.0] = true);
    verdict.used = topology.ids().filter(|id| is_used[id.0]).collect();
    Ok(Ok(verdict))
}

impl Verdict {
    /// The device of each node of the top level.
    pub fn top_level(&self) -> impl Iterator<Item = (&str, DeviceId)> {
        let graph = &self.ops.outline.graphs[0];
        let nodes = self.listed.iter().take_while(|&&op| op < graph.nodes.len());
        nodes.map(|&op| (graph.name(op), self.choice(op).device))
    }

    /// The device of the node that each op of `program` stands for.
    pub fn devices_in(&self, program: &Program) -> Vec<Option<DeviceId>> {
        let decisions = (0..self.op_count()).map(|op| self.decision(op));
        let devices: HashMap<_, _> = decisions.map(|op| (op.name, op.device)).collect();
        let device = |op: &SourceOp| {
            // An initialiser's ops are named after it, and so are those of one of several signatures.
            let has_prefix = op.timing == Timing::AtLoad || program.entries.len() > 1;
            let node = op.name.split_once('/').filter(|_| has_prefix).map(|(_, node)| node);
            devices.get(node.unwrap_or(&op.name)).copied()
        };
        program.ops.iter().map(device).collect()
    }

    fn choice(&self, op: usize) -> Choice {
        self.choices[self.groups.bonds.root(op)].expect("its group has been decided")
    }
}
