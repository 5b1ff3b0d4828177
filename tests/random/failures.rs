//! Calls in which an accelerator is lost, or refuses a buffer or a shader, at a random moment.

use std::cell::Cell;

use devplace_devices::{DeviceId, Topology};
use devplace_diagnostic::Source;
use devplace_gpu::{Gpu, Request};
use devplace_lower::{Analysis, Selection};
use devplace_placement::{Mode, OpGraph, place};
use devplace_runtime::{Failure, FailureKind, Machine, NO_ADAPTER_HELP, Probes, Session};
use devplace_tensor::Tensor;
use fastrand::Rng;

use crate::array::Array;
use crate::program::{Call, Program};

const GPUS: [DeviceId; 2] = [DeviceId(1), DeviceId(2)];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Undisturbed,
    CpuStoodIn,
    /// Only a lost device had a variable.
    Refused,
}

/// The library cannot break a device, so this goes through the stages itself.
pub fn calls(rng: &mut Rng, program: &Program) -> Vec<Outcome> {
    let mut topology = Topology::default();
    ["CPU:0", "GPU:0", "GPU:1"].iter().for_each(|name| _ = topology.add(name, None).unwrap());
    let mut machine = Machine::for_topology(&mut topology, None).unwrap();
    assert!(machine.adapter_of(GPUS[0]).is_some(), "no adapter: {NO_ADAPTER_HELP}");
    if rng.u8(..4) == 0 {
        machine.mask(&mut topology);
    }
    let mut module = devplace_ir::parse(&Source::new("it", program.text.clone())).unwrap();
    devplace_passes::prepare(&mut module).unwrap();
    devplace_passes::expand(&mut module, &topology).unwrap();
    let flat = devplace_lower::Program::of(&module, Selection::default()).unwrap();
    let shapes = vec![None; flat.inputs.len()];
    let analysis = Analysis::of(&module, flat, &shapes, rng.bool()).unwrap();
    let plan = place(&OpGraph::of(&analysis), &topology, Mode::Soft).unwrap();
    let session = Session::new(&module, &analysis, &topology, &plan, &machine).unwrap();

    let gpus: Vec<&Gpu> = GPUS.iter().filter_map(|&device| session.gpu(device)).collect();
    let (mut outcomes, is_lost) = (Vec::new(), Cell::new(false));
    for call in &program.calls {
        let gpu = rng.choice(&gpus);
        let (request, most) = (rng.choice([Request::Buffer, Request::Shader]), 1 << rng.u8(..6));
        let (moment, loses) = (rng.usize(..most), rng.u8(..5) == 0);
        let events = Cell::new(0);
        let watcher = |_| {
            if events.replace(events.get() + 1) == moment && loses {
                gpu.iter().for_each(|gpu| gpu.destroy());
                is_lost.set(true);
            }
        };
        gpu.iter().for_each(|gpu| gpu.ration(request.zip(Some(moment)).filter(|_| !loses)));
        let probes = Probes { watcher: Some(&watcher), ..Probes::default() };
        let mut outcome = attempt(&session, &analysis, call, probes);
        gpu.iter().for_each(|gpu| gpu.ration(None));
        // A device with no room for a copy cannot hand over its variables until it has room again.
        if outcome.is_err() {
            outcome = attempt(&session, &analysis, call, Probes::default());
        }
        match outcome {
            Ok(outcome) => outcomes.push(outcome),
            Err(error) => {
                assert!(is_lost.get(), "{error}");
                return [outcomes, vec![Outcome::Refused]].concat();
            }
        }
    }
    outcomes
}

/// An error is one that a device has caused.
fn attempt(
    session: &Session,
    analysis: &Analysis,
    call: &Call,
    probes: Probes,
) -> Result<Outcome, String> {
    let tensor = |(x, node): (&Array, _)| {
        let dtype = analysis.graph[node].ty.dtype;
        Tensor::from_vec(&x.shape, x.elements.clone()).convert(dtype).unwrap()
    };
    let array = |y: &Tensor| Array {
        shape: y.shape().into(),
        elements: y.scalars().map(|element| element.to_f64()).collect(),
    };
    let inputs: Vec<Tensor> = call.inputs.iter().zip(analysis.input_nodes()).map(tensor).collect();
    match session.call_with(&inputs, probes) {
        Ok((outputs, stats)) => {
            call.check(Ok(outputs.iter().map(array).collect()));
            assert!(stats.warnings.iter().all(|warning| warning.message().contains("partition")));
            Ok(if stats.warnings.is_empty() { Outcome::Undisturbed } else { Outcome::CpuStoodIn })
        }
        Err(Failure { kind: FailureKind::Device, diagnostic }) => {
            let text = diagnostic.to_string();
            assert!(text.contains("partition") && text.contains("had the variable"), "{text}");
            Err(text)
        }
        Err(failure) => {
            call.check(Err(failure.diagnostic.to_string()));
            Ok(Outcome::Undisturbed)
        }
    }
}
