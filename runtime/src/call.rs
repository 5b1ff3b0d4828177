//! One call of a program: its steps, one after another.

use std::collections::BTreeMap;
use std::time::Duration;

use devplace_cpu::Cpu;
use devplace_devices::{DeviceId, Topology};
use devplace_diagnostic::Diagnostic;
use devplace_gpu::Gpu;
use devplace_host::{Datum, State};
use devplace_ir::Module;
use devplace_lower::{Analysis, OpIndex, is_true};
use devplace_prim::{Fault, Graph, NodeId, Sizes};
use devplace_tensor::shape_text;

use crate::failure::Result;
use crate::ledger::Ledger;
use crate::limits::Claim;
use crate::steps::{HostWork, Loop, Step, Work};
use crate::store::{Copies, Store};
use crate::{Event, Failure, FailureKind, Limits, Seat, Timed};

/// What a list takes for an element besides the element's own bytes.
const LIST_SLOT_BYTES: u64 = size_of::<Datum>() as u64;

/// What all calls of a session share.
pub(crate) struct Engines<'a> {
    pub module: &'a Module,
    pub topology: &'a Topology,
    pub cpu: Cpu,
    pub gpus: BTreeMap<DeviceId, Gpu>,
    pub state: State,
    pub limits: Limits,
    /// Whether the CPU redoes the accelerators' work, to compare.
    pub compares: bool,
}

pub(crate) struct Call<'a, 'w> {
    pub analysis: &'a Analysis,
    /// That of the analysis, with what has been hoisted as constants.
    pub graph: &'a Graph,
    pub engines: &'a Engines<'a>,
    pub store: Store,
    pub ledger: &'a mut Ledger<'w>,
    /// Where the analysis is that of one op alone: which op of the model that is.
    pub stands_for: Option<OpIndex>,
}

impl Engines<'_> {
    /// The device that counts as doing what the host does for a partition.
    pub fn host_for(&self, seat: Seat) -> DeviceId {
        let is_elsewhere = self.topology[seat.device].is_accelerator();
        self.topology.host().filter(|_| is_elsewhere).unwrap_or(seat.device)
    }
}

impl<'a, 'w> Call<'a, 'w> {
    pub fn new(
        analysis: &'a Analysis,
        graph: &'a Graph,
        engines: &'a Engines<'a>,
        sizes: Sizes,
        ledger: &'a mut Ledger<'w>,
    ) -> Self {
        Self { analysis, graph, engines, store: Store::new(sizes), ledger, stands_for: None }
    }

    pub fn run(&mut self, mut steps: &[Step]) -> Result<()> {
        while let Some(Step { work, released }) = steps.split_off_first() {
            self.ledger.budget.check_time()?;
            match work {
                Work::Check(stretch) => self.analysis.check_stretch(stretch, &self.store.sizes)?,
                Work::Kernels(segment) => self.kernels(segment, released, &mut steps)?,
                Work::Host(work) => self.host(work, released)?,
                Work::Deferred(deferred) => deferred.run(self)?,
                Work::Bind(pairs) => {
                    self.bind(pairs, released)?;
                    continue;
                }
                Work::Branch { selector, choice, arms } => {
                    let arm = choice.arm(&self.tensor(*selector)?, arms.len());
                    self.run(&arms[arm])?;
                }
                Work::Loop(repeated) => self.repeat(repeated)?,
                Work::Batched(batcher) => batcher.run(self)?,
                Work::Fail(error) => return Err(error.clone().into()),
            }
            self.store.release(released);
        }
        Ok(())
    }

    fn repeat(&mut self, repeated: &Loop) -> Result<()> {
        let mut round = 1_u64;
        while self.round(repeated).map_err(|failure| self.in_loop(failure, repeated.op, round))? {
            round += 1;
        }
        Ok(())
    }

    /// Whether the body ran.
    fn round(&mut self, Loop { test, condition, body, .. }: &Loop) -> Result<bool> {
        self.run(test)?;
        let goes_on = is_true(&self.tensor(*condition)?);
        if goes_on {
            self.run(body)?;
        }
        Ok(goes_on)
    }

    /// A loop that does not end is the likely cause of a limit that is passed.
    fn in_loop(&self, failure: Failure, op: OpIndex, round: u64) -> Failure {
        if failure.kind != FailureKind::Limit {
            return failure;
        }
        let op = &self.analysis.program[op];
        let note = format!("the loop `{}` ({}) was in its round {round}", op.name, op.kind);
        failure.kind.with(failure.diagnostic.at(&op.span).note(note))
    }

    fn host(&mut self, work: &HostWork, released: &[NodeId]) -> Result<()> {
        let &HostWork { op, seat, ref call, ref foreseen, has_effect } = work;
        let operands = self.data(&call.operands)?;
        // With the store's copy gone, a list can be changed where it is.
        self.store.release(released);
        self.make_room(foreseen)?;
        if has_effect {
            self.ledger.first_effect.get_or_insert(self.stands_for.unwrap_or(op));
        }
        let start = self.ledger.clock();
        let results = call.op.run(operands, &self.engines.state);
        let results = results.map_err(|error| self.analysis.program[op].error(error))?;
        self.record(start, self.engines.host_for(seat), "host", |_| vec![op]);
        self.ledger.stats.cpu_kernels += 1;
        self.ledger.tell(Event::Computed(seat));
        // A list has grown by no more than the op's operands.
        let added = |result: &Datum| match result {
            Datum::Tensor(_) => result.bytes(),
            Datum::List(_) => LIST_SLOT_BYTES.saturating_add(self.bytes(&call.operands)),
        };
        let added = Claim::Stored(results.iter().map(added).sum());
        self.receive(op, &call.results, results.into_iter().map(Copies::on_host).collect())?;
        self.claim(added, &call.results)
    }

    /// Keeps an op's results, and learns from them the sizes that the data decides.
    pub fn receive(&mut self, op: OpIndex, nodes: &[NodeId], results: Vec<Copies>) -> Result<()> {
        let shapes =
            || nodes.iter().zip(&results).filter_map(|(&node, value)| Some((node, value.shape()?)));
        let sizes = &mut self.store.sizes;
        shapes().for_each(|(node, shape)| self.analysis.learn_sizes(node, shape, sizes));
        for (node, shape) in shapes() {
            let expected = &self.analysis.graph[node].ty.shape;
            if !expected.iter().map(|dim| dim.size(sizes)).eq(shape.iter().copied()) {
                let (shape, expected) = (shape_text(shape), shape_text(&sizes.shape(expected)));
                let clause = format!("its result is {shape}, and the model calls for {expected}");
                return Err(self.analysis.program[op].error(clause).into());
            }
        }
        nodes.iter().zip(results).for_each(|(&node, value)| self.store.put(node, value));
        Ok(())
    }

    /// All are read before any is set, since a loop may swap its values.
    fn bind(&mut self, pairs: &[(NodeId, NodeId)], released: &[NodeId]) -> Result<()> {
        let values = pairs.iter().map(|&(from, _)| self.copies(from));
        let values = values.collect::<Result<Vec<_>>>()?;
        self.store.release(released);
        for (&(_, to), value) in pairs.iter().zip(values) {
            let Some(value) = value else {
                self.store.release(&[to]);
                continue;
            };
            self.analysis.learn_sizes(to, value.shape().unwrap_or_default(), &mut self.store.sizes);
            self.store.put(to, value);
        }
        Ok(())
    }

    pub fn bytes(&self, nodes: &[NodeId]) -> u64 {
        let each = nodes.iter().map(|&node| self.graph[node].ty.bytes(&self.store.sizes));
        each.fold(0, u64::saturating_add)
    }

    /// Takes memory out of the call's budget. A refusal names the op of the largest of `nodes`.
    pub fn claim(&mut self, claim: Claim, nodes: &[NodeId]) -> Result<()> {
        let blame = |clause| {
            let bytes = |node: &&NodeId| self.graph[**node].ty.bytes(&self.store.sizes);
            blame(self.analysis, nodes.iter().max_by_key(bytes).copied(), clause)
        };
        self.ledger.budget.claim(claim, || self.store.host_bytes(), blame)
    }

    /// Claims room for the values of these nodes.
    pub fn make_room(&mut self, nodes: &[NodeId]) -> Result<()> {
        self.claim(Claim::New(self.bytes(nodes)), nodes)
    }

    pub fn fault(&self, fault: Fault) -> Failure {
        blame(self.analysis, Some(fault.node), fault.to_string()).into()
    }

    /// The model's ops that these nodes come from, each once.
    pub fn origins(&self, nodes: &[NodeId]) -> Vec<OpIndex> {
        let ops = nodes.iter().filter_map(|&node| self.stands_for.or(self.analysis.origin(node)));
        let mut ops: Vec<OpIndex> = ops.collect();
        ops.sort();
        ops.dedup();
        ops
    }

    /// Adds to the profile what has run since `start`, which only a profiled call has.
    pub fn record(
        &mut self,
        start: Option<Duration>,
        device: DeviceId,
        kind: &'static str,
        ops: impl FnOnce(&Self) -> Vec<OpIndex>,
    ) {
        let Some((start, end)) = start.zip(self.ledger.clock()) else { return };
        let ops = self.stands_for.map_or_else(|| ops(self), |op| vec![op]);
        let run =
            Timed { device, kind, ops, start, duration: end - start, count: 1, unfused: None };
        self.ledger.profile.get_or_insert_default().add(0, run);
    }
}

fn blame(analysis: &Analysis, node: Option<NodeId>, clause: String) -> Diagnostic {
    match node.and_then(|node| analysis.origin(node)) {
        Some(op) => analysis.program[op].error(clause),
        None => Diagnostic::new(format!("an input or a variable: {clause}")),
    }
}
