//! A placed entry that needs nothing but itself to run.

mod carried;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use devplace_devices::{DeviceId, DeviceKind, Topology};
use devplace_diagnostic::Diagnostic;
use devplace_formats::plan::{self as file, Fault, Sections};
use devplace_ir::Module;
use devplace_placement::OpGraph;
use devplace_runtime::Limits;

use super::manifest::Manifest;
use super::session::machine;
use super::{Error, ErrorKind, OfKind, Options, Report, Result, Session, Signature, Warning};
use crate::emit::Exports;
use crate::files;
use crate::settings::{Extent, Settings};
use crate::stages::{Entry, Lowered, Placed};

/// One entry of a model with its weights, its vocabulary files, its topology and each op's device.
///
/// Its file opens in every later release. The weights of an opened plan are mapped, so the file
/// must not be changed in place while it is in use; [`Self::save`] replaces it safely.
///
/// ```
/// use devplace::{Model, Options, Plan};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("sentiment.plan");
/// let model = Model::load("configs/sentiment/model.mlir")?;
/// model.compile(&Options::new().devices(["CPU:0"]))?.save(&path)?;
///
/// let session = Plan::open(&path)?.session(&Options::new())?;
/// assert_eq!(session.signature().inputs()[0].name(), "words");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Plan {
    /// As it was read, since what passes make of it changes from release to release.
    source: Arc<Module>,
    manifest: Manifest,
    topology: Topology,
    lowered: Arc<Lowered>,
}

impl Plan {
    /// Opens a plan's file, and checks all of it against its checksum.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let (module, manifest) = file::read(path).map_err(unopened)?;
        Self::restored(path, module, &manifest)
    }

    /// Writes its file, by custom a `.plan`. An old file stays until the new one is whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let sections = self.sections()?;
        files::write_with(path.as_ref(), |out| sections.write(out)).of_kind(ErrorKind::Io)
    }

    /// What its entry takes and gives.
    pub fn signature(&self) -> &Signature {
        &self.lowered.signature
    }

    /// Where its ops are, and why. It opens no device.
    pub fn report(&self) -> Result<Report> {
        self.place_and_export(&Settings::default(), &mut Exports::default())
    }

    /// Opens the devices that have work, and runs the model's initialisers.
    ///
    /// An option that contradicts the plan is refused, and so is a device that cannot run its ops.
    /// Where the machine has no GPU adapter at all the CPU stands in, with a warning, unless the
    /// plan or the options are strict.
    pub fn session(&self, options: &Options) -> Result<Session> {
        let settings = self.settings(&options.0)?;
        self.lowered.check_executable()?;
        let placed = self.placed(&settings)?;
        let mut actual = self.only_opening(|device| placed.plan.devices.contains(&device));
        let machine = machine(&mut actual, &settings)?;
        self.check_support(&placed, &actual)?;
        Session::start(self.lowered.clone(), self.topology.clone(), placed, machine, &settings)
    }

    pub(super) fn of(
        entry: Entry,
        source: Arc<Module>,
        exports: &mut Exports,
    ) -> Result<(Self, Report)> {
        let (settings, shapes) = (entry.settings, entry.inputs.shapes.clone());
        let (lowered, mut topology) = entry.lower()?;
        lowered.check_executable()?;
        lowered.analysis.check_inputs(&lowered.analysis.sizes).of_kind(ErrorKind::Model)?;
        if !settings.lists_devices() {
            // Nobody asked for this machine's make of GPU, so another that can do the work will do.
            for device in topology.devices_mut() {
                device.adapter = None;
                device.state(device.speeds());
            }
        }
        let verdicts = lowered.verdicts(settings, &topology)?;
        let demands = lowered.demands(settings, &topology, &verdicts)?;
        let placed = lowered.place_afresh(demands, settings, &topology)?;
        let devices = (&placed.plan.devices[..], &verdicts);
        let manifest = Manifest::new(settings, &lowered, shapes, &topology, devices);
        let plan = Self { source, manifest, topology, lowered: lowered.into() };
        plan.check_files(&placed.plan, settings)?;
        exports.add_ops(&plan.lowered, settings, &plan.topology, &placed.plan)?;
        Ok((plan, placed.report))
    }

    fn restored(path: &Path, module: Module, manifest: &[u8]) -> Result<Self> {
        let unknown = |why: &str| unopened(file::unknown(path, why));
        let manifest: Manifest =
            serde_json::from_slice(manifest).map_err(|error| unknown(&error.to_string()))?;
        let topology = manifest.topology().map_err(|error| unknown(error.message()))?;
        let settings = manifest.settings();
        let mut entry = Entry::of(path, module.clone(), topology, &settings, Extent::Call)?;
        if entry.inputs.shapes.len() != manifest.shapes.len() {
            return Err(unknown("its shapes are not those of its inputs"));
        }
        entry.inputs.shapes.clone_from(&manifest.shapes);
        let (lowered, topology) = entry.lower()?;
        Ok(Self { source: module.into(), manifest, topology, lowered: lowered.into() })
    }

    pub(crate) fn sections(&self) -> Result<Sections> {
        Sections::of(Module::clone(&self.source), self.manifest_bytes()).of_kind(ErrorKind::Model)
    }

    pub(crate) fn place_and_export(
        &self,
        asked: &Settings,
        exports: &mut Exports,
    ) -> Result<Report> {
        let settings = self.settings(asked)?;
        let placed = self.placed(&settings)?;
        exports.add_ops(&self.lowered, &settings, &self.topology, &placed.plan)?;
        Ok(placed.report)
    }

    /// Its own, with what `asked` says of running it.
    fn settings(&self, asked: &Settings) -> Result<Settings> {
        let contradiction = self.manifest.contradiction(asked, &self.lowered);
        if let Some(own) = contradiction.of_kind(ErrorKind::Options)? {
            let message =
                format!("the plan {} was compiled with {own}", self.lowered.path.display());
            let help = "leave that setting out, or change it in the job and compile again";
            return Err(Error::new(ErrorKind::Options, Diagnostic::new(message).help(help)));
        }
        let own = self.manifest.settings();
        let Settings { strict, threads, limits, check, .. } = *asked;
        let limits = Limits {
            time: limits.time.or(own.limits.time),
            memory: limits.memory.or(own.limits.memory),
        };
        Ok(Settings { strict: strict || own.strict, threads, limits, check, ..own })
    }

    /// With the stored devices, unless this release names or lowers the ops so that they do not fit.
    fn placed(&self, settings: &Settings) -> Result<Placed> {
        let Self { lowered, topology, manifest, .. } = self;
        // A strict run asks for real adapters. What was relaxed in compiling stays so.
        let settings = &Settings { strict: manifest.strict, ..settings.clone() };
        let (stored, verdicts) = manifest.devices(&lowered.analysis.program);
        // Measured times are of ops and kernels that this release may not have.
        let demands = lowered.demands(settings, topology, &verdicts).or_else(|_| {
            lowered.demands(&Settings { measured: vec![], ..settings.clone() }, topology, &verdicts)
        })?;
        let mut placed = match &stored {
            Some(devices) => lowered.place_again(demands, settings, topology, devices)?,
            None => lowered.place_afresh(demands, settings, topology)?,
        };
        if stored.as_ref() != Some(&placed.plan.devices) {
            let message = format!(
                "this release cannot keep the devices that devplace {} chose, so it has placed {} anew",
                manifest.release,
                lowered.path.display()
            );
            placed.report.warnings.push(Warning::new(message, "compile the job again"));
        }
        Ok(placed)
    }

    /// The topology with its other accelerators as CPUs, for which no driver is loaded.
    fn only_opening(&self, is_opened: impl Fn(DeviceId) -> bool) -> Topology {
        let mut topology = self.topology.clone();
        for device in topology.ids().filter(|&device| !is_opened(device)) {
            topology.devices_mut()[device.0].kind = DeviceKind::Cpu;
        }
        topology
    }

    /// `actual` has the limits of this machine's adapters.
    fn check_support(&self, placed: &Placed, actual: &Topology) -> Result<()> {
        if !actual.devices().iter().any(|device| device.is_accelerator()) {
            return Ok(());
        }
        let graph = OpGraph::of(&self.lowered.analysis);
        graph.ids().try_for_each(|op| {
            let device = &actual[placed.plan.device_of(op)];
            device.supports(&graph[op].needs).map_err(|why| {
                let (op, device) = (&graph[op].name, device.name.short());
                let message =
                    format!("the plan puts `{op}` on {device}, which cannot run it here: {why}");
                let help = "compile the job for the topology that `devplace devices --format toml` prints here";
                Error::new(ErrorKind::Device, Diagnostic::new(message).help(help))
            })
        })
    }

    fn manifest_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(&self.manifest).expect("its keys are strings")
    }
}

fn unopened((fault, diagnostic): (Fault, Diagnostic)) -> Error {
    let kind = match fault {
        Fault::Unreadable => ErrorKind::Io,
        Fault::Damaged => ErrorKind::DamagedPlan,
        Fault::Newer => ErrorKind::NewerPlan,
    };
    Error::new(kind, diagnostic)
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Plan").field("signature", self.signature()).finish_non_exhaustive()
    }
}
