//! Jobs as TOML. `schemas/job.json` describes the same keys, and a test holds it to them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use devplace_devices::parse_bytes;
use devplace_diagnostic::{Diagnostic, Source, parse_toml};
use devplace_runtime::Limits;
use serde::Deserialize;
use toml::Spanned;

use super::expect::ExpectTable;
use super::{Artifacts, Job};
use crate::api::Options;
use crate::measured::MeasuredRun;
use crate::reports::ReportFormat;
use crate::settings::{
    Annotations, Devices, Effort, Named, Objective, Pin, Precision, Remap, Settings, Strategy,
    parse_time_limit,
};

type Text = Spanned<String>;
type Table<T> = BTreeMap<Text, T>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct JobFile {
    model: PathBuf,
    entry: Option<String>,
    #[serde(default)]
    readable: Vec<PathBuf>,
    topology: Option<PathBuf>,
    devices: Option<Spanned<Vec<Text>>>,
    #[serde(default)]
    placement: PlacementTable,
    #[serde(default)]
    compile: CompileTable,
    #[serde(default)]
    shapes: Table<Vec<usize>>,
    #[serde(default)]
    inputs: Table<PathBuf>,
    #[serde(default)]
    outputs: Table<PathBuf>,
    #[serde(default)]
    limits: LimitsTable,
    #[serde(default)]
    expect: ExpectTable,
    #[serde(default)]
    artifacts: ArtifactsTable,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct PlacementTable {
    strategy: Option<Strategy>,
    objective: Option<Objective>,
    effort: Option<Effort>,
    strict: bool,
    annotations: Option<Annotations>,
    remap: Table<Text>,
    pin: Vec<PinTable>,
    measured: Vec<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PinTable {
    ops: Text,
    device: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct CompileTable {
    precision: Option<Precision>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct LimitsTable {
    time: Option<Text>,
    memory: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ArtifactsTable {
    plan: Option<PathBuf>,
    reports: Vec<Spanned<PathBuf>>,
    placed: Option<PathBuf>,
    clusters: Option<PathBuf>,
}

/// The file that is being read.
struct Reader<'a> {
    source: Source,
    folder: &'a Path,
}

pub fn read(path: &Path) -> Result<Job, Diagnostic> {
    let reader = Reader { source: Source::read(path)?, folder: path.parent().unwrap_or(path) };
    let file: JobFile = parse_toml(&reader.source)?;
    let inputs = reader.paths(&file.inputs);
    let reports: Vec<PathBuf> =
        file.placement.measured.iter().map(|report| reader.folder.join(report)).collect();
    let measured = reports.iter().map(|report| MeasuredRun::read(report));
    let settings = Settings {
        devices: reader.devices(&file)?,
        entry: file.entry,
        readable: file.readable.iter().map(|path| reader.folder.join(path)).collect(),
        precision: file.compile.precision,
        shapes: file
            .shapes
            .into_iter()
            .map(|(key, sizes)| reader.named(&key).with(sizes))
            .collect(),
        inputs: inputs.iter().map(|input| input.with(Some(input.value.clone()))).collect(),
        measured: measured.collect::<Result<_, _>>()?,
        limits: Limits {
            time: reader.quantity(file.limits.time, parse_time_limit)?,
            memory: reader.quantity(file.limits.memory, parse_bytes)?,
        },
        ..reader.placement(file.placement)
    };
    Ok(Job {
        program: reader.folder.join(file.model),
        options: Options(settings),
        outputs: reader.paths(&file.outputs),
        reports: vec![],
        measured: reports,
        artifacts: reader.artifacts(file.artifacts)?,
        expectations: file.expect.read(&reader.source)?,
    })
}

impl Reader<'_> {
    fn named(&self, text: &Text) -> Named {
        Named { span: Some(self.source.span(text.span())), ..Named::new(text.get_ref(), ()) }
    }

    fn paths(&self, table: &Table<PathBuf>) -> Vec<Named<PathBuf>> {
        table.iter().map(|(key, path)| self.named(key).with(self.folder.join(path))).collect()
    }

    fn quantity<T>(
        &self,
        text: Option<Text>,
        parse: fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>, Diagnostic> {
        let read = |text: Text| {
            parse(text.get_ref())
                .map_err(|why| Diagnostic::new(why).at(&self.source.span(text.span())))
        };
        text.map(read).transpose()
    }

    fn devices(&self, file: &JobFile) -> Result<Devices, Diagnostic> {
        let (names, message) = match (&file.devices, &file.topology) {
            (None, None) => return Ok(Devices::ThisMachine),
            (None, Some(topology)) => return Ok(Devices::File(self.folder.join(topology))),
            (Some(names), Some(_)) => (names, "a job has `devices` or `topology`, not both"),
            (Some(names), None) if names.get_ref().is_empty() => (names, "no device is listed"),
            (Some(names), None) => {
                let names = names.get_ref().iter().map(|name| self.named(name));
                return Ok(Devices::Listed(names.collect()));
            }
        };
        Err(Diagnostic::new(message).at(&self.source.span(names.span())))
    }

    fn placement(&self, table: PlacementTable) -> Settings {
        let PlacementTable { strategy, objective, effort, strict, annotations, remap, pin, .. } =
            table;
        let remaps =
            remap.iter().map(|(from, to)| Remap { from: self.named(from), to: self.named(to) });
        let pins = pin
            .iter()
            .map(|pin| Pin { ops: self.named(&pin.ops), device: self.named(&pin.device) });
        let (remaps, pins, rest) = (remaps.collect(), pins.collect(), Settings::default());
        Settings { strategy, objective, effort, strict, annotations, remaps, pins, ..rest }
    }

    fn artifacts(&self, table: ArtifactsTable) -> Result<Artifacts, Diagnostic> {
        let report = |path: &Spanned<PathBuf>| match ReportFormat::of_file(path.get_ref()) {
            Ok(format) => Ok((self.folder.join(path.get_ref()), format)),
            Err(error) => Err(error.at(&self.source.span(path.span()))),
        };
        let [plan, placed, clusters] = [table.plan, table.placed, table.clusters]
            .map(|path| path.map(|path| self.folder.join(path)));
        let reports = table.reports.iter().map(report).collect::<Result<_, _>>()?;
        Ok(Artifacts { plan, reports, placed, clusters })
    }
}
