//! Works out which devices each op may take, whatever the strategy.
//!
//! Constraints are applied from the hardest to the softest: what devices can run, resources,
//! requests, `_class`, and lastly what is left of the requests that were relaxed.
//! One that would leave a group no device is an error or is relaxed, so every group keeps a device.

use devplace_devices::{DeviceId, DeviceName, Topology};
use fixedbitset::FixedBitSet;
use petgraph::unionfind::UnionFind;

use crate::{Cause, Mode, OpGraph, OpId, PlacementError, TieKind, error};

/// Ops that must share a device.
#[derive(Clone)]
pub(crate) struct Group {
    pub allowed: FixedBitSet,
    /// The last op whose request or needs took a device away.
    pub confined_by: Option<OpId>,
}

pub(crate) struct Constraints {
    sets: UnionFind<usize>,
    /// At the position of each set's representative.
    groups: Vec<Group>,
    /// By op: the first tie that joined it to another.
    pub joined_by: Vec<Option<usize>>,
    /// By op: why its request was relaxed.
    pub moved: Vec<Option<Cause>>,
    pub relaxed_ties: Vec<usize>,
}

impl Constraints {
    /// The same number for all ops of a group.
    pub fn group_number(&self, op: OpId) -> usize {
        self.sets.find(op.index())
    }

    pub fn group(&self, op: OpId) -> &Group {
        &self.groups[self.group_number(op)]
    }
}

struct Solver<'a> {
    graph: &'a OpGraph,
    topology: &'a Topology,
    mode: Mode,
    solved: Constraints,
    errors: Vec<PlacementError>,
}

pub(crate) fn solve(
    graph: &OpGraph,
    topology: &Topology,
    mode: Mode,
) -> Result<Constraints, Vec<PlacementError>> {
    let count = graph.ops.node_count();
    let solved = Constraints {
        sets: UnionFind::new(count),
        groups: Vec::with_capacity(count),
        joined_by: vec![None; count],
        moved: vec![None; count],
        relaxed_ties: vec![],
    };
    let mut solver = Solver { graph, topology, mode, solved, errors: vec![] };
    graph.ids().for_each(|op| solver.start_group(op));
    solver.join_all(TieKind::Resource);
    // In the program's order, so that a resource's own request comes before those of its users.
    graph.ids().for_each(|op| solver.apply_request(op));
    solver.join_all(TieKind::Class);
    graph.ids().for_each(|op| solver.apply_loosened_request(op));
    if solver.errors.is_empty() { Ok(solver.solved) } else { Err(solver.errors) }
}

impl Solver<'_> {
    fn devices(&self, mut includes: impl FnMut(DeviceId) -> bool) -> FixedBitSet {
        let mut set = FixedBitSet::with_capacity(self.topology.devices().len());
        set.extend(self.topology.ids().filter(|&id| includes(id)).map(|id| id.0));
        set
    }

    fn named(&self, name: &DeviceName) -> FixedBitSet {
        self.devices(|id| self.topology[id].name.matches(name))
    }

    fn start_group(&mut self, op: OpId) {
        let support = |id: DeviceId| self.topology[id].supports(&self.graph[op].needs);
        let mut allowed = self.devices(|id| support(id).is_ok());
        if let (true, Err(refusal)) = (allowed.is_clear(), support(DeviceId(0))) {
            self.errors.push(error::runs_nowhere(self.graph, op, refusal));
            // Lets the search go on for errors that do not follow from this one.
            allowed.insert_range(..);
        }
        self.solved.groups.push(Group { confined_by: (!allowed.is_full()).then_some(op), allowed });
    }

    fn join_all(&mut self, kind: TieKind) {
        for (number, tie) in self.graph.ties.iter().enumerate().filter(|(_, tie)| tie.kind == kind)
        {
            let [a, b] = [tie.owner, tie.member].map(|op| self.solved.group(op));
            let allowed = &a.allowed & &b.allowed;
            if allowed.is_clear() {
                let rivals =
                    [a.confined_by.unwrap_or(tie.owner), b.confined_by.unwrap_or(tie.member)];
                match (kind, self.mode) {
                    (TieKind::Class, Mode::Soft) => self.solved.relaxed_ties.push(number),
                    _ => self.errors.push(error::broken_tie(
                        self.graph,
                        self.topology,
                        number,
                        rivals,
                    )),
                }
                continue;
            }
            let confined_by = if allowed == a.allowed { a.confined_by } else { b.confined_by };
            if self.solved.sets.union(tie.owner.index(), tie.member.index()) {
                let group = self.solved.group_number(tie.owner);
                self.solved.groups[group] = Group { allowed, confined_by };
                for op in [tie.owner, tie.member] {
                    self.solved.joined_by[op.index()].get_or_insert(number);
                }
            }
        }
    }

    fn apply_request(&mut self, op: OpId) {
        let name = match self.graph[op].request.as_ref().map(|request| &request.device) {
            None => return,
            Some(Err(malformed)) => {
                return self.errors.push(error::malformed(self.graph, op, malformed));
            }
            Some(Ok(name)) => name,
        };
        if self.confine(op, name) {
            return;
        }
        let cause = self.obstacle(op, name);
        if self.mode == Mode::Strict {
            return self.errors.push(error::unmet_request(self.graph, self.topology, op, cause));
        }
        self.solved.moved[op.index()] = Some(cause);
    }

    /// Keeps as much as possible of a request that was relaxed.
    fn apply_loosened_request(&mut self, op: OpId) {
        if let (Some(_), Some(name)) = (self.solved.moved[op.index()], self.graph[op].requested()) {
            name.loosenings().iter().any(|looser| self.confine(op, looser));
        }
    }

    /// Narrows an op's group to the devices of this name, unless that would leave none.
    fn confine(&mut self, op: OpId, name: &DeviceName) -> bool {
        let number = self.solved.group_number(op);
        let allowed = &self.solved.groups[number].allowed & &self.named(name);
        let is_possible = !allowed.is_clear();
        if is_possible && allowed != self.solved.groups[number].allowed {
            self.solved.groups[number] = Group { allowed, confined_by: Some(op) };
        }
        is_possible
    }

    /// Why no device of this name is left for an op.
    fn obstacle(&self, op: OpId, name: &DeviceName) -> Cause {
        let named = self.named(name);
        let refusals = named
            .ones()
            .map(DeviceId)
            .map(|id| Some((id, self.topology[id].supports(&self.graph[op].needs).err()?)));
        match refusals.collect::<Option<Vec<_>>>().as_deref() {
            Some([]) => Cause::UnknownDevice,
            Some(&[(device, refusal), ..]) => Cause::Refused(device, refusal),
            None => {
                let (tie, rival) =
                    (self.solved.joined_by[op.index()], self.solved.group(op).confined_by);
                let (tie, rival) = tie
                    .zip(rival)
                    .expect("only its group can keep an op off a device that can run it");
                Cause::Tied { tie, rival }
            }
        }
    }
}
