//! Makes plans for the baselines and for `auto`, and chooses among them by their predicted times.

use devplace_devices::{DeviceId, Topology};

use crate::assign::{Assignment, assign};
use crate::constraints::Constraints;
use crate::cost::Costs;
use crate::memory::Memory;
use crate::parallel::both;
use crate::{
    Forecast, Goal, OpGraph, OpId, Partition, PlacementError, Plan, Reason, Rival, Strategy, error,
    partition,
};

/// The optimiser learns which values are live together only from the plans that overflow.
const MEMORY_ROUNDS: usize = 5;

struct Planner<'a> {
    graph: &'a OpGraph,
    topology: &'a Topology,
    constraints: &'a Constraints<'a>,
    costs: Costs,
}

/// `given` has a device for each op, in place of a search.
pub(crate) fn plan(
    graph: &OpGraph,
    topology: &Topology,
    constraints: &Constraints,
    goal: Goal,
    given: Option<&[DeviceId]>,
) -> Result<Plan, Vec<PlacementError>> {
    let offloaded = assign(graph, topology, constraints, |_| None);
    let costs = Costs::new(graph, topology, constraints, goal.objective, &offloaded.0);
    let mut planner = Planner { graph, topology, constraints, costs };
    let on_cpu = planner.assign(|_| None);
    let starts = [&on_cpu, &offloaded].map(|(devices, _)| planner.costs.assignment(devices));
    let baselines = || {
        let bound = planner.costs.problem.lower_bound();
        (planner.plan(on_cpu).0, planner.plan(offloaded).0, bound)
    };
    let search = || match (goal.strategy, given) {
        (Strategy::Auto { effort }, None) => Some((planner.search(&starts, effort), effort)),
        _ => None,
    };
    let ((on_cpu, offload, lower_bound), found) = both(graph.ops.node_count(), baselines, search);
    let seconds = |plan: &Plan| planner.is_valid(plan).then_some(plan.seconds);
    let forecast = Forecast {
        objective: goal.objective,
        all_cpu: topology.host().and(seconds(&on_cpu)),
        offload: seconds(&offload),
        lower_bound,
    };
    let is_offloaded =
        |devices| matches!(goal.strategy, Strategy::Offload) && devices == offload.devices;
    let plan = match (found, given) {
        (Some((found, effort)), _) => planner.cheapest([on_cpu, offload], found, &starts, effort),
        (None, Some(devices)) if !is_offloaded(devices) => planner.following(devices),
        (None, _) => offload,
    };
    match planner.is_valid(&plan) {
        true => Ok(Plan { forecast, ..plan }),
        false => Err(error::invalid(graph, topology, &plan)),
    }
}

impl Planner<'_> {
    /// Where nothing is chosen for a group, it takes a CPU if it can.
    fn assign(&self, chosen: impl Fn(OpId) -> Option<DeviceId>) -> Assignment {
        let cpu = |op| {
            let mut allowed = self.constraints.group(op).allowed.ones().map(DeviceId);
            allowed.find(|&id| !self.topology[id].is_accelerator())
        };
        assign(self.graph, self.topology, self.constraints, |op| chosen(op).or_else(|| cpu(op)))
    }

    /// With the bytes that are live at each op.
    fn plan(&self, (devices, reasons): Assignment) -> (Plan, Vec<u64>) {
        let cut = || partition::cut(self.graph, self.topology, &devices);
        let ((partitions, transfers), seconds) =
            both(devices.len(), cut, || self.costs.seconds(&devices));
        let plan = Plan {
            seconds,
            devices,
            reasons,
            relaxed_ties: self.constraints.relaxed_ties.clone(),
            partitions,
            transfers,
            memory: vec![],
            forecast: Forecast::default(),
        };
        let Memory { peaks, live } = Memory::of(self.graph, self.topology, &plan);
        (Plan { memory: peaks, ..plan }, live)
    }

    fn excess(&self, plan: &Plan, id: DeviceId) -> u64 {
        self.topology[id].memory.map_or(0, |limit| plan.memory[id.0].saturating_sub(limit))
    }

    fn overflow(&self, plan: &Plan) -> u64 {
        self.topology.ids().map(|id| self.excess(plan, id)).fold(0, u64::saturating_add)
    }

    fn is_valid(&self, plan: &Plan) -> bool {
        plan.seconds.is_finite() && self.overflow(plan) == 0
    }

    fn allows(&self, op: OpId, device: DeviceId) -> bool {
        self.constraints.group(op).allowed.contains(device.0)
    }

    fn following(&self, devices: &[DeviceId]) -> Plan {
        let given = |op: OpId| devices.get(op.index()).copied().filter(|&id| self.allows(op, id));
        self.with_reasons(self.plan(self.assign(given)).0)
    }

    fn search(&self, starts: &[Vec<usize>], effort: f64) -> Assignment {
        let found = self.costs.problem.solve(starts, effort);
        self.assign(|op| self.costs.device_of(&found, op))
    }

    /// The best of the baselines, what a search has `found`, and what others find that know more of
    /// memory. On a tie it is the first.
    fn cheapest(
        &mut self,
        baselines: [Plan; 2],
        mut found: Assignment,
        starts: &[Vec<usize>],
        effort: f64,
    ) -> Plan {
        let mut plans = Vec::from(baselines);
        for rounds_left in (0..MEMORY_ROUNDS).rev() {
            if plans.iter().any(|plan| plan.devices == found.0 && self.is_valid(plan)) {
                break;
            }
            let (plan, live) = self.plan(found);
            let has_learnt = self.learn(&plan, &live);
            plans.push(plan);
            if !has_learnt || rounds_left == 0 {
                break;
            }
            found = self.search(starts, effort);
        }
        let rank = |plan: &Plan| (plan.seconds.is_infinite(), self.overflow(plan));
        let best = (plans.into_iter())
            .min_by(|a, b| rank(a).cmp(&rank(b)).then(a.seconds.total_cmp(&b.seconds)))
            .expect("there are baselines");
        self.with_reasons(self.tidied(best))
    }

    /// An op that does no work, such as `NoOp`, joins a neighbour where that saves partitions and
    /// costs nothing. The search cannot see that, since partitions are cut after it.
    fn tidied(&self, plan: Plan) -> Plan {
        const ROUNDING: f64 = 1.0 + 1e-9;
        let attempt = |may_move: &Vec<bool>| {
            let mut devices = plan.devices.clone();
            for op in self.graph.ids().filter(|op| may_move[op.index()]) {
                let device = self.graph.closest_to(op).map(|other| devices[other.index()]);
                if let Some(device) = device.filter(|&device| self.allows(op, device)) {
                    devices[op.index()] = device;
                }
            }
            let moved = || self.plan(self.assign(|op| Some(devices[op.index()]))).0;
            (devices != plan.devices).then(moved).filter(|tidy| {
                self.is_valid(tidy)
                    && tidy.seconds <= plan.seconds * ROUNDING
                    && tidy.partitions.len() < plan.partitions.len()
            })
        };
        let mut is_stray = self.costs.is_idle.clone();
        for Partition { ops, .. } in &plan.partitions {
            if ops.iter().all(|op| self.costs.is_weightless[op.index()]) {
                ops.iter().for_each(|op| is_stray[op.index()] = true);
            }
        }
        [&is_stray, &self.costs.is_idle].into_iter().find_map(attempt).unwrap_or(plan)
    }

    /// Tells the optimiser what is live at each op of the devices that overflow, if that is news.
    fn learn(&mut self, plan: &Plan, live: &[u64]) -> bool {
        let mut has_learnt = false;
        for (op, &device) in plan.devices.iter().enumerate() {
            if self.excess(plan, device) > 0 && !self.costs.is_idle[op] {
                let known = &mut self.costs.problem.nodes[op].live;
                has_learnt |= live[op] > *known;
                *known = live[op].max(*known);
            }
        }
        has_learnt
    }

    /// Gives each op that was placed by cost its most tempting other device.
    fn with_reasons(&self, plan: Plan) -> Plan {
        let nearest =
            |all: Vec<Rival>| all.into_iter().min_by(|a, b| a.loss().total_cmp(&b.loss()));
        let ((_, mut reasons), rivals) = both(
            plan.devices.len(),
            || self.assign(|op| Some(plan.device_of(op))),
            || self.costs.rivals(&plan.devices, self.graph.ids(), nearest),
        );
        for (reason, rival) in reasons.iter_mut().zip(rivals) {
            if let Reason::Cost(_) = reason {
                *reason = Reason::Cost(rival);
            }
        }
        Plan { reasons, ..plan }
    }
}
