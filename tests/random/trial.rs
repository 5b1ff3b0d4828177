//! One program under one setup: it gives the oracle's results, or is refused for a true cause.

use std::path::Path;
use std::process::Command;

use devplace::{DType, ErrorKind, Model, Options, Plan, Report, Session, Strategy, Tensor};
use serde_json::Value;

use crate::array::Array;
use crate::program::Program;
use crate::setup::{Route, Setup};

pub struct Trial<'a> {
    pub program: &'a Program,
    pub model: &'a Model,
    pub folder: &'a Path,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    AgreedOnOneDevice,
    AgreedAcrossDevices,
    RefusedAsStrict,
    RefusedForMemory,
}

impl Trial<'_> {
    pub fn run(&self, setup: &Setup) -> Outcome {
        let session = match self.session(setup) {
            Ok(session) => session,
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::Placement, "{error}");
                let report = json(error.report().unwrap_or_else(|| panic!("{error}")));
                return self.justify(setup, &report["errors"]);
            }
        };
        assert_eq!(session.report().warnings(), []);
        self.check_requests(setup, session.report());
        let session = match setup.route {
            // With other sizes and no pin, it might not fit.
            Route::Emitted(name) if setup.devices.iter().all(|device| device.memory.is_none()) => {
                self.emitted(setup, name)
            }
            _ => session,
        };
        for call in &self.program.calls {
            call.check(self.call(&session, &call.inputs));
        }
        let devices: Vec<String> = session.report().ops().map(|op| op.device).collect();
        match devices.iter().all(|device| *device == devices[0]) {
            true => Outcome::AgreedOnOneDevice,
            false => Outcome::AgreedAcrossDevices,
        }
    }

    fn session(&self, setup: &Setup) -> devplace::Result<Session> {
        let options = setup.options(self.program, self.folder);
        match setup.route {
            Route::Plan => {
                let path = self.folder.join("program.plan");
                self.model.compile(&options)?.save(&path)?;
                Plan::open(path)?.session(&Options::new())
            }
            _ => self.model.session(&options),
        }
    }

    /// The library emits nothing, so the command does. What it writes must run as it is placed.
    fn emitted(&self, setup: &Setup, name: &str) -> Session {
        let strategy = format!("{:?}", setup.goal.0).to_lowercase();
        let mut command = Command::new(env!("CARGO_BIN_EXE_devplace"));
        command.args(["place", "program.mlir", "--topology", "topology.toml", "--effort", "0.05"]);
        command.args(["--strategy", &strategy, "--emit", name]).current_dir(self.folder);
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let options = Options::new().topology(self.folder.join("topology.toml"));
        let session = Model::load(self.folder.join(name)).and_then(|model| model.session(&options));
        session.unwrap_or_else(|error| panic!("{error}"))
    }

    fn call(&self, session: &Session, inputs: &[Array]) -> Result<Vec<Array>, String> {
        let tensor = |x: &Array| Tensor::new(&x.shape, x.elements.clone()).unwrap();
        let tensors: Vec<Tensor> = inputs.iter().map(tensor).collect();
        let names: Vec<String> = (0..inputs.len()).map(|index| format!("x{index}")).collect();
        let outputs =
            session.call(&names.iter().map(String::as_str).zip(&tensors).collect::<Vec<_>>());
        let outputs = outputs.map_err(|error| error.to_string())?;
        assert_eq!(outputs.warnings(), []);
        let array = |(index, &dtype)| {
            let y = &outputs[&format!("y{index}")];
            assert_eq!(y.dtype(), dtype);
            let elements = y.convert(DType::F64).unwrap().as_slice().unwrap().into();
            Array { shape: y.shape().into(), elements }
        };
        Ok(self.program.output_types.iter().enumerate().map(array).collect())
    }

    /// Without the cause that a refusal names, the program must run.
    fn justify(&self, setup: &Setup, errors: &Value) -> Outcome {
        let mut eased = setup.clone();
        if errors[0]["kind"] == "out-of-memory" {
            let limits = eased.devices.iter_mut().filter_map(|device| device.memory.take());
            assert!(limits.count() > 0, "no memory is limited: {errors:#}");
            let may_leave = setup.goal.0 == Strategy::Auto && setup.pin.is_none();
            assert!(!may_leave || self.program.text.contains("device = "), "CPU:0 has room");
            self.run(&eased);
            return Outcome::RefusedForMemory;
        }
        assert!(setup.is_strict, "soft placement refuses it: {errors:#}");
        eased.is_strict = false;
        if setup.goal.0 != Strategy::TensorFlow
            && let Ok(session) = self.session(&eased)
        {
            let report = json(session.report()).to_string();
            assert!(report.contains(r#""relaxed":true"#), "nothing has to be relaxed: {errors:#}");
        }
        self.run(&eased);
        Outcome::RefusedAsStrict
    }

    /// TensorFlow's verdict is softened for wgpu, so it promises nothing here.
    fn check_requests(&self, setup: &Setup, report: &Report) {
        if !setup.is_strict || setup.goal.0 == Strategy::TensorFlow {
            return;
        }
        for op in report.ops() {
            let pin = setup.pin.as_ref().filter(|(name, _)| *name == op.name);
            let own = self.program.ops.iter().find(|(name, _)| *name == op.name);
            let Some(asked) = pin.map(|pin| pin.1).or(own.and_then(|own| own.1)) else { continue };
            let asked = asked.to_uppercase().replace('*', &op.device[4..]);
            assert!(asked.ends_with(&op.device), "{op:?} asks for {asked}");
        }
    }
}

fn json(report: &Report) -> Value {
    let mut text = Vec::new();
    report.write_json(&mut text).unwrap();
    serde_json::from_slice(&text).unwrap()
}
