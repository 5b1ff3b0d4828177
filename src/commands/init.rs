//! `devplace init`: a starter job for a model, with the rest of its keys as comments.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use devplace_diagnostic::{Diagnostic, printable};

use crate::api::{DType, Model, Options, Port, Signature};
use crate::{Refusal, console, files};

const TEMPLATE: &str = include_str!("starter.txt");

#[derive(Args)]
pub struct InitArguments {
    /// A SavedModel, a GraphDef, a TFLite file or MLIR
    pub model: PathBuf,
    /// The devices, such as CPU:0,GPU:0 [default: those of the machine that runs the job]
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    pub devices: Vec<String>,
    /// The signature or function to use, where there are several
    #[arg(long, value_name = "NAME")]
    pub entry: Option<String>,
    /// The file to write, which must not exist
    #[arg(long, value_name = "FILE", default_value = "job.toml")]
    pub job: PathBuf,
    /// A file or folder outside the model's own that it may read
    #[arg(long, value_name = "PATH")]
    pub readable: Vec<PathBuf>,
}

pub fn init(arguments: &InitArguments) -> Result<(), Refusal> {
    let InitArguments { model: path, devices, entry, job, readable } = arguments;
    check_destination(job)?;
    let model = Model::load_allowing(path, &Vec::from_iter(readable.iter().map(PathBuf::as_path)))?;
    let entries = model.entries();
    let usual = ["serving_default", "main"].into_iter().find(|name| entries.contains(name));
    let entry = entry.as_deref().or(usual).or(entries.first().copied());
    // The signature does not depend on the devices, so no driver is loaded to find this machine's.
    let options = match &devices[..] {
        [] => Options::new().devices(["CPU:0"]),
        listed => Options::new().devices(listed),
    };
    let signature = model.signature(&entry.into_iter().fold(options, Options::entry))?;
    let fields = [
        ("model", quoted(&seen_from(job, path)?)),
        ("readable", readable_line(job, readable)?),
        ("entry", entry_line(entry, &entries)),
        ("devices", devices_line(devices)),
        ("ports", port_tables(&signature)),
        ("plan", artifact(job, "plan")),
        ("report", artifact(job, "html")),
    ];
    files::create(job, |out| out.write_all(filled(&fields).as_bytes()))?;
    let job = job.to_string_lossy();
    let word = shlex::try_quote(&job).expect("a file's name has no zero byte");
    Ok(console::print(&format!("Wrote {job}. Next: devplace compile {word}\n"))?)
}

fn check_destination(job: &Path) -> Result<(), Diagnostic> {
    let (problem, help) = match files::extension(job).as_str() {
        _ if job.symlink_metadata().is_ok() => ("exists already", "name another file with --job"),
        "toml" => return Ok(()),
        _ => ("is not named as a job", "a job is a .toml file"),
    };
    Err(Diagnostic::new(format!("{} {problem}", job.display())).help(help))
}

/// In one pass, so that a name with a `$` in it stays as it is.
fn filled(fields: &[(&str, String)]) -> String {
    let value = |(position, piece)| match fields.iter().find(|(name, _)| *name == piece) {
        Some((_, value)) if position % 2 == 1 => value.as_str(),
        _ => piece,
    };
    TEMPLATE.split('$').enumerate().map(value).collect()
}

/// A path as the job has to give it.
fn seen_from(job: &Path, model: &Path) -> Result<String, Diagnostic> {
    let folder = job.parent().unwrap_or(job);
    let path = match folder.components().all(|part| part.as_os_str() == ".") {
        true => model.into(),
        false => {
            let whole = files::resolved(model);
            whole.strip_prefix(files::resolved(folder)).unwrap_or(&whole).to_owned()
        }
    };
    path.into_os_string().into_string().map_err(|_| {
        Diagnostic::new(format!("a job cannot name {}, which is not UTF-8", model.display()))
    })
}

fn readable_line(job: &Path, readable: &[PathBuf]) -> Result<String, Diagnostic> {
    let paths = readable.iter().map(|path| Ok(quoted(&seen_from(job, path)?)));
    Ok(match &paths.collect::<Result<Vec<_>, Diagnostic>>()?[..] {
        [] => "# readable = []  # what the model may read outside its own folder".into(),
        paths => format!("readable = [{}]", paths.join(", ")),
    })
}

fn entry_line(entry: Option<&str>, entries: &[&str]) -> String {
    let others = entries.iter().filter(|&&other| Some(other) != entry).take(20);
    let others: Vec<String> = others.map(|other| quoted(other)).collect();
    match (entry.map(quoted), &others[..]) {
        (None, _) => "# entry = \"main\"".into(),
        (Some(entry), []) => format!("entry = {entry}"),
        (Some(entry), others) => format!("entry = {entry}  # or {}", others.join(", ")),
    }
}

fn devices_line(devices: &[String]) -> String {
    let names: Vec<String> = devices.iter().map(|name| quoted(name)).collect();
    match &names[..] {
        [] => "# devices = [\"CPU:0\", \"GPU:0\"]".into(),
        names => format!("devices = [{}]", names.join(", ")),
    }
}

fn port_tables(signature: &Signature) -> String {
    let line = |port: &Port, value: String| {
        format!("# {} = {value}  # {}\n", key(port.name()), printable(&port.to_string()))
    };
    let file = |port: &Port, folder: &str| {
        let extension = if port.dtype() == Some(DType::String) { "json" } else { "npy" };
        let stem = port.name().replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
        line(port, quoted(&format!("{folder}{stem}.{extension}")))
    };
    let shape = |port: &Port| match port.shape() {
        Some(sizes) if !sizes.contains(&None) => None,
        sizes => {
            let sizes = sizes.unwrap_or(&[None]).iter().map(|size| size.unwrap_or(1));
            Some(line(port, format!("{:?}", sizes.collect::<Vec<_>>())))
        }
    };
    let shapes: String = signature.inputs().iter().filter_map(shape).collect();
    let inputs: String = signature.inputs().iter().map(|port| file(port, "")).collect();
    let outputs: String = signature.outputs().iter().map(|port| file(port, "out/")).collect();
    let tables = [
        (
            "[shapes]  # the usual sizes, for the costs; one that nothing gives is taken as 1",
            shapes,
        ),
        ("[inputs]  # what `run` reads", inputs),
        ("[outputs]  # what `run` writes", outputs),
    ];
    let tables = tables.iter().filter(|(_, lines)| !lines.is_empty());
    tables.map(|(heading, lines)| format!("\n{heading}\n{lines}")).collect()
}

/// Named after the job, so that two jobs in one folder keep theirs apart.
fn artifact(job: &Path, extension: &str) -> String {
    let stem = job.file_stem().unwrap_or_default().to_string_lossy();
    quoted(&format!("out/{}.{extension}", if stem == "job" { "model" } else { &stem }))
}

fn key(name: &str) -> String {
    let is_bare = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    if !name.is_empty() && name.chars().all(is_bare) { name.into() } else { quoted(name) }
}

/// On one line, so that it can stand in a comment. TOML's strings are JSON's, but for one character.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\x7f', "\\u007f")
}
