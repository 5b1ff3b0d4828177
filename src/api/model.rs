//! A model's file, and the three things to do with it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use devplace_ir::{Attribute, Module, Op};

use super::{ErrorKind, OfKind, Options, Plan, Report, Result, Session, Signature};
use crate::emit::Exports;
use crate::settings::{Extent, Settings};
use crate::stages::{Entry, profiled, tensorflow};

/// A SavedModel, a GraphDef, a TFLite file or MLIR. Clones share it.
///
/// Its weights are mapped, so its files must not be changed in place while it is in use.
///
/// ```
/// use devplace::{Model, Options, Strategy};
///
/// let model = Model::load("configs/sentiment/model.mlir")?;
/// let options = Options::new().devices(["CPU:0", "GPU:0"]).strategy(Strategy::Offload);
/// let report = model.place(&options)?;
/// let product = report.ops().find(|op| op.kind == "tf.MatMul").unwrap();
/// assert_eq!(product.device, "GPU:0");
/// # Ok::<(), devplace::Error>(())
/// ```
#[derive(Clone)]
pub struct Model {
    pub(crate) path: PathBuf,
    /// `None` if it is read when it is needed.
    module: Option<Arc<Module>>,
}

impl Model {
    /// Reads and verifies a model, or a profiled graph (`.json`).
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::load_allowing(path, &[])
    }

    /// As [`Self::load`], for a model that may also read these files and folders outside its own.
    pub fn load_allowing(path: impl AsRef<Path>, readable: &[&Path]) -> Result<Self> {
        let mut model = Self::unread(path.as_ref());
        let readable = readable.iter().map(PathBuf::from).collect();
        let settings = Settings { readable, ..Settings::default() };
        match profiled::is_named(&model.path) {
            true => drop(profiled::read(&model.path)?),
            false => model.module = Some(model.module(&settings)?.into()),
        }
        Ok(model)
    }

    /// The names of its signatures, or else of its public functions.
    pub fn entries(&self) -> Vec<&str> {
        let ops = self.module.iter().flat_map(|all| all.top_level().iter().map(|&op| &all[op]));
        let entries = ops.filter(|op| {
            op.is("func.func")
                && op.text("sym_visibility") != Some("private")
                && op.attribute("tf_saved_model.initializer_type").is_none()
        });
        entries.filter_map(|function| entry_names(function).next()).collect()
    }

    /// The inputs and outputs of the entry that a session would call.
    pub fn signature(&self, options: &Options) -> Result<Signature> {
        Ok(self.entry(&options.0, Extent::Call)?.signature)
    }

    /// Places every signature, or the entry that is named. It opens no listed device, and takes
    /// ops that cannot be executed.
    pub fn place(&self, options: &Options) -> Result<Report> {
        self.place_and_export(&options.0, &mut Exports::default())
    }

    /// Places one entry for the devices as they are described, which this machine need not have.
    pub fn compile(&self, options: &Options) -> Result<Plan> {
        Ok(self.compile_and_export(&options.0, &mut Exports::default())?.0)
    }

    /// Places one entry for the devices as this machine's adapters turn out to be, opens them, and
    /// runs the model's initialisers.
    pub fn session(&self, options: &Options) -> Result<Session> {
        Session::of(self.entry(&options.0, Extent::Call)?)
    }

    /// For one use. That saves a copy, and TensorFlow's strategy may not need the module at all.
    pub(crate) fn unread(path: &Path) -> Self {
        Self { path: path.into(), module: None }
    }

    /// A module of the caller's own.
    pub(crate) fn module(&self, settings: &Settings) -> Result<Module> {
        match &self.module {
            Some(module) => Ok(Module::clone(module)),
            None => devplace_formats::read_allowing(&self.path, &settings.readable)
                .of_kind(ErrorKind::Model),
        }
    }

    pub(crate) fn entry<'a>(&self, settings: &'a Settings, extent: Extent) -> Result<Entry<'a>> {
        profiled::refuse(&self.path, "run")?;
        let module = self.module(settings)?;
        let topology = settings.topology().of_kind(ErrorKind::Options)?;
        Entry::of(&self.path, module, topology, settings, extent)
    }

    pub(crate) fn compile_and_export(
        &self,
        settings: &Settings,
        exports: &mut Exports,
    ) -> Result<(Plan, Report)> {
        let read = || self.module(settings).map(Arc::new);
        let module = self.module.clone().map_or_else(read, Ok)?;
        let loaded = Self { path: self.path.clone(), module: Some(module.clone()) };
        Plan::of(loaded.entry(settings, Extent::Call)?, module, exports)
    }

    pub(crate) fn place_and_export(
        &self,
        settings: &Settings,
        exports: &mut Exports,
    ) -> Result<Report> {
        if profiled::is_named(&self.path) && exports.is_empty() {
            return profiled::place(&self.path, settings);
        }
        profiled::refuse(&self.path, "emitted")?;
        if settings.follows_tensorflow() {
            return tensorflow::place(self, settings, exports);
        }
        let (lowered, topology) = self.entry(settings, Extent::Everything)?.lower()?;
        let placed = lowered.place(settings, &topology)?;
        exports.add_ops(&lowered, settings, &topology, &placed.plan)?;
        Ok(placed.report)
    }
}

/// The names by which a function is an entry, the best first.
pub(super) fn entry_names(function: &Op) -> impl Iterator<Item = &str> {
    let exported = function.attribute("tf_saved_model.exported_names");
    let exported = exported.and_then(Attribute::as_array).into_iter().flatten();
    exported.filter_map(Attribute::as_str).chain(function.symbol_name())
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Model").field("path", &self.path).finish_non_exhaustive()
    }
}
