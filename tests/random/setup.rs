//! Random topologies and options.

use std::path::Path;

use devplace::{Objective, Options, Strategy};
use fastrand::Rng;

use crate::program::Program;

#[derive(Clone, Debug)]
pub struct Setup {
    pub goal: (Strategy, Objective),
    pub devices: Vec<Device>,
    pub is_strict: bool,
    /// An op, and its device.
    pub pin: Option<(String, &'static str)>,
    /// Whether placement is told the shapes of the first call.
    knows_shapes: bool,
    pub route: Route,
}

/// What the session starts from.
#[derive(Clone, Copy, Debug)]
pub enum Route {
    Model,
    Plan,
    /// The placed program, in a file or a folder of this name.
    Emitted(&'static str),
}

#[derive(Clone, Debug)]
pub struct Device {
    pub name: &'static str,
    pub memory: Option<usize>,
    /// The other lines of its table.
    traits: String,
}

impl Setup {
    /// `others` are the devices that it may have besides `CPU:0`.
    pub fn new(
        rng: &mut Rng,
        program: &Program,
        goal: (Strategy, Objective),
        others: &[&'static str],
    ) -> Self {
        let count = rng.usize(1..4);
        let mut names = rng.choose_multiple(others.iter().copied(), count);
        names.truncate(if rng.u8(..10) == 0 { 0 } else { count });
        names.push("CPU:0");
        rng.shuffle(&mut names);
        let pin = rng.choice(&program.ops).zip(rng.choice(&names)).filter(|_| rng.u8(..4) == 0);
        Self {
            goal,
            pin: pin.map(|((op, _), &device)| (op.clone(), device)),
            devices: names.iter().map(|name| Device::new(rng, name)).collect(),
            is_strict: rng.u8(..4) == 0,
            knows_shapes: rng.bool(),
            route: match rng.u8(..8) {
                0 => Route::Plan,
                1 => Route::Emitted("placed.mlir"),
                2 | 3 if program.is_tensorflow => Route::Emitted("placed"),
                _ => Route::Model,
            },
        }
    }

    /// Links are so fast that `auto` spreads even a small program.
    pub fn topology(&self) -> String {
        let mut text = String::new();
        for (index, Device { name, memory, traits }) in self.devices.iter().enumerate() {
            let memory = memory.map(|bytes| format!("memory = '{bytes} B'\n")).unwrap_or_default();
            text += &format!("[[device]]\nname = '{name}'\n{memory}{traits}");
            for Device { name: other, .. } in &self.devices[..index] {
                text += &format!("[[link]]\nbetween = ['{name}', '{other}']\n");
                text += "bandwidth = '10 GB/s'\nlatency = '0.1 us'\n";
            }
        }
        text
    }

    /// It writes the topology into `folder`.
    pub fn options(&self, program: &Program, folder: &Path) -> Options {
        let topology = folder.join("topology.toml");
        std::fs::write(&topology, self.topology()).unwrap();
        let options = Options::new().topology(topology).strict(self.is_strict).effort(0.05);
        let mut options = options.strategy(self.goal.0).objective(self.goal.1);
        if let Some((op, device)) = &self.pin {
            options = options.pin(op, device);
        }
        let inputs = program.calls[0].inputs.iter().enumerate().filter(|_| self.knows_shapes);
        inputs
            .fold(options, |options, (index, x)| options.shape(&format!("x{index}"), &x.shape[..]))
    }
}

impl Device {
    fn new(rng: &mut Rng, name: &'static str) -> Self {
        let [compute, bandwidth] = [(); 2].map(|()| 1 << rng.u8(..10));
        let mut traits = format!(
            "compute = '{compute} GFLOP/s'\nbandwidth = '{bandwidth} GB/s'\nlaunch = '0.{} us'\n",
            rng.u8(1..10)
        );
        let is_accelerator = !name.starts_with("CPU");
        if is_accelerator && rng.bool() {
            traits += "features = []\n";
        }
        if is_accelerator && rng.u8(..4) == 0 {
            traits += &format!("max_binding = '{} B'\n", 16 << rng.u8(..8));
        }
        let is_bounded = name != "CPU:0" && rng.u8(..5) == 0;
        Self { name, memory: is_bounded.then(|| 64 << rng.u8(..12)), traits }
    }
}
