//! The placed program, for TensorFlow or as MLIR.
//!
//! A GraphDef or a SavedModel that stays in its format is patched, and so keeps all that devplace
//! does not read. Anything else is written from the module.

use std::collections::HashMap;
use std::path::Path;

use bytes::Bytes;
use devplace_devices::{DeviceId, DeviceKind, DeviceName, Topology};
use devplace_formats::Encoding;
use devplace_formats::export::{self, Body, Endpoint, GraphFile, Original, Placement, Signature};
use devplace_ir::{ModelFiles, Module, OpId};
use devplace_lower::{Port, Program, SourceOp};
use devplace_placement::Plan;
use devplace_placement::tensorflow::Verdict;

use super::target::Target;
use super::versions::Versions;
use super::{Result, annotate, mlir};
use crate::api::Warning;
use crate::settings::{Extent, Settings};

/// What is to be written.
pub enum Emitted {
    File(Bytes),
    /// With the files among which its variables and assets lie.
    SavedModel {
        graph: Bytes,
        encoding: Encoding,
        source: Option<ModelFiles>,
    },
}

pub struct Emitter<'a> {
    model: &'a Path,
    settings: &'a Settings,
    topology: &'a Topology,
    /// By device: its full name.
    names: Vec<String>,
    target: Target,
    original: Original,
}

impl<'a> Emitter<'a> {
    pub fn new(
        path: &Path,
        model: &'a Path,
        settings: &'a Settings,
        topology: &'a Topology,
    ) -> Result<Self> {
        let names = topology.devices().iter().map(|device| device.name.to_string()).collect();
        let (target, original) = (Target::of(path, model)?, Original::open(model)?);
        Ok(Self { model, settings, topology, names, target, original })
    }

    /// A program whose every op has a device.
    pub fn ops(
        &self,
        module: &Module,
        program: &Program,
        plan: &Plan,
        warnings: &mut Vec<Warning>,
    ) -> Result<Emitted> {
        let versions = Versions::of(module, program, |op| Some(plan.devices[op]));
        warnings.extend(self.cluster_without_tpu(module, program).map(|cluster| {
            Warning::new(
                format!(
                    "cluster `{cluster}` is written as it was, and TensorFlow runs it only on a TPU"
                ),
                "to have its ops on the listed devices, emit MLIR, and then place and emit that file",
            )
        }));
        self.write(module, program, &versions, warnings)
    }

    /// The model with TensorFlow's devices. A function follows its call, unless overrides may have
    /// changed what its ops ask for.
    pub fn nodes(&self, verdict: &Verdict, warnings: &mut Vec<Warning>) -> Result<Emitted> {
        let nodes: HashMap<&str, DeviceId> = verdict.top_level().collect();
        let named = || nodes.iter().map(|(&node, device)| (node, &*self.names[device.0]));
        let can_be_met = &|request: &str| self.can_meet(request);
        if self.settings.overrides()?.is_empty() {
            let graph = Body { devices: named().collect(), ..Body::default() };
            if let Some(done) = self.patch(&Placement { graph, functions: vec![], can_be_met }) {
                return done;
            }
        }
        let module = devplace_formats::read_allowing(self.model, &self.settings.readable)?;
        let program = self.settings.program(&module, Extent::Everything)?;
        let at_top = |op: &SourceOp| {
            let mut entries = program.entries.iter();
            entries.find(|&&entry| module[entry].symbol_name() == Some(&op.function))?;
            nodes.get(module[op.id].location.name().unwrap_or(&op.name)).copied()
        };
        let within = verdict.devices_in(&program);
        let versions =
            Versions::of(&module, &program, |op| at_top(&program.ops[op]).or(within[op]));
        let mut placement = versions.by_name(&module, &self.names, can_be_met);
        placement.graph.devices.extend(named());
        self.patch(&placement).unwrap_or_else(|| self.write(&module, &program, &versions, warnings))
    }

    fn write(
        &self,
        module: &Module,
        program: &Program,
        versions: &Versions,
        warnings: &mut Vec<Warning>,
    ) -> Result<Emitted> {
        let can_be_met = &|request: &str| self.can_meet(request);
        let placement = versions.by_name(module, &self.names, can_be_met);
        if let Some(done) = self.patch(&placement) {
            warnings.extend(self.shared_node(module, versions, &placement.graph));
            return done;
        }
        let folder =
            |graph| Emitted::SavedModel { graph, encoding: Encoding::Binary, source: None };
        if let (Target::SavedModel, Original::GraphDef(graph)) = (self.target, &self.original) {
            return graph.served(&placement, self.signature(module, graph)?).map(folder);
        }
        let mut module = module.clone();
        let copies = annotate::write_devices(&mut module, &program.entries, versions, &self.names);
        match self.target {
            Target::Mlir => Ok(Emitted::File(mlir::text(module, program, copies)?.into())),
            Target::GraphDef(encoding) => {
                let entry = self.only_entry(&module, program)?;
                export::graph_def(&module, entry, encoding).map(Emitted::File)
            }
            Target::SavedModel => export::saved_model(&module, &program.entries).map(folder),
        }
    }

    /// `None` unless the model is to stay in one of TensorFlow's formats.
    fn patch(&self, placement: &Placement) -> Option<Result<Emitted>> {
        Some(match (self.target, &self.original) {
            (Target::GraphDef(encoding), Original::GraphDef(graph)) => {
                graph.placed(placement, encoding).map(Emitted::File)
            }
            (Target::SavedModel, Original::SavedModel(model)) => {
                let source = Some(ModelFiles::beside(model.path(), &self.settings.readable));
                let encoding = model.encoding();
                model.placed(placement).map(|graph| Emitted::SavedModel { graph, encoding, source })
            }
            _ => return None,
        })
    }

    /// A TPU cluster that a patched model keeps, though no TPU is listed.
    fn cluster_without_tpu<'p>(&self, module: &Module, program: &'p Program) -> Option<&'p str> {
        let keeps_clusters = matches!(
            (self.target, &self.original),
            (Target::SavedModel | Target::GraphDef(_), Original::GraphDef(_))
                | (Target::SavedModel, Original::SavedModel(_))
        );
        let has_tpu = self.topology.devices().iter().any(|device| device.kind == DeviceKind::Tpu);
        if has_tpu || !keeps_clusters {
            return None;
        }
        // The call of a `jit_compile` function does get its new device.
        let mut ops = program.ops.iter().filter(|op| op.body.is_none());
        Some(&ops.find(|op| devplace_passes::is_on_tpu(&module[op.id]))?.cluster.as_ref()?.name)
    }

    /// Each signature is placed with its own copy of a node, but the file has only one.
    fn shared_node(&self, module: &Module, versions: &Versions, graph: &Body) -> Option<Warning> {
        let overruled = versions.entries.devices.iter().find_map(|&(op, device)| {
            let (node, &written) = graph.devices.get_key_value(module[op].location.name()?)?;
            (written != self.names[device.0]).then_some((node, written))
        });
        let (node, device) = overruled?;
        Some(Warning::new(
            format!("signatures place their shared node `{node}` differently; it is on {device}"),
            "each such node has its first device in the report; --entry places one signature alone",
        ))
    }

    /// A GraphDef states none. Its outputs are those that the job names, or else its results.
    fn signature(&self, module: &Module, graph: &GraphFile) -> Result<Signature> {
        let program = self.settings.program(module, Extent::Call)?;
        let endpoint = |port: &Port| Endpoint {
            key: port.name().into(),
            tensor: port.names.last().cloned().unwrap_or_default(),
            ty: program[port.value].declared.clone(),
        };
        let [inputs, outputs] =
            [&program.inputs, &program.outputs].map(|ports| ports.iter().map(endpoint).collect());
        let mut signature = Signature { key: "serving_default".into(), inputs, outputs };
        if self.settings.outputs.is_empty() {
            graph.keep_results(&mut signature)?;
        }
        Ok(signature)
    }

    /// Of several signatures, the one that `run` would take.
    fn only_entry(&self, module: &Module, program: &Program) -> Result<OpId> {
        match program.entries[..] {
            [only] => Ok(only),
            _ => Ok(self.settings.program(module, Extent::Call)?.entries[0]),
        }
    }

    fn can_meet(&self, request: &str) -> bool {
        let mut devices = self.topology.devices().iter();
        request
            .parse()
            .is_ok_and(|name: DeviceName| devices.any(|device| device.name.matches(&name)))
    }
}
