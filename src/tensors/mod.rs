//! Inputs and outputs as files.

mod archives;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};

use devplace_diagnostic::{Diagnostic, Source};
use devplace_lower::InputShape;
use devplace_tensor::{Archive, DType, Scalar, Tensor, element_count, json, npy, shape_text};

use archives::Arrays;

use crate::api::{Port, by_port};
use crate::files::{self, Drafts};
use crate::settings::{Named, Settings};

#[derive(Clone, Copy)]
pub enum Format {
    Npy,
    Json,
    Archive(Archive),
}

/// By input.
#[derive(Clone)]
pub struct Inputs {
    /// Its value, if a file gives one.
    pub tensors: Vec<Option<Tensor>>,
    pub shapes: Vec<InputShape>,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self, Diagnostic> {
        match files::extension(path).as_str() {
            "npy" => Ok(Self::Npy),
            "json" => Ok(Self::Json),
            "npz" => Ok(Self::Archive(Archive::Npz)),
            "safetensors" => Ok(Self::Archive(Archive::Safetensors)),
            _ => Err(Diagnostic::new(format!("{} is not named as a tensor file", path.display()))
                .help(
                    "tensors are .npy, .npz or .safetensors files, or .json files of nested lists",
                )),
        }
    }
}

impl Inputs {
    pub fn read(ports: &[Port], settings: &Settings) -> Result<Self, Diagnostic> {
        let files = by_port(ports, "input", &settings.inputs)?;
        let stated = by_port(ports, "input", &settings.shapes)?;
        let (mut inputs, mut opened) = (Self { tensors: vec![], shapes: vec![] }, BTreeMap::new());
        for ((port, file), stated) in ports.iter().zip(files).zip(stated) {
            let file = file.and_then(|file| file.value.as_deref()).zip(port.dtype);
            let tensor =
                file.map(|(path, dtype)| read(path, port, dtype, &mut opened)).transpose()?;
            let own = tensor.as_ref().map(|tensor| tensor.shape().to_vec());
            if let (Some(own), Some(Named { value: stated, span: None, .. })) = (&own, stated)
                && own != stated
            {
                let (name, own, stated) = (port.name(), shape_text(own), shape_text(stated));
                return Err(Diagnostic::new(format!(
                    "the file of input `{name}` is {own}, and --shape says {stated}"
                )));
            }
            inputs.shapes.push(own.or(stated.map(|stated| stated.value.clone())));
            inputs.tensors.push(tensor);
        }
        Ok(inputs)
    }
}

/// Reads an input, and converts it to the model's element type.
fn read<'a>(
    path: &'a Path,
    port: &Port,
    dtype: DType,
    opened: &mut BTreeMap<&'a Path, Arrays>,
) -> Result<Tensor, Diagnostic> {
    let tensor = match Format::of(path)? {
        Format::Npy => npy::read(contents(path)?).map_err(|error| error.to_string()),
        Format::Json => {
            json::read(&parse_json(&Source::read(path)?)?, dtype).map_err(|error| error.to_string())
        }
        Format::Archive(archive) => match opened.entry(path) {
            Entry::Occupied(arrays) => arrays.get().tensor_for(port),
            Entry::Vacant(place) => place.insert(Arrays::open(path, archive)?).tensor_for(port),
        },
    };
    let converted = tensor.and_then(|own| own.convert(dtype).map_err(|error| error.to_string()));
    converted.map_err(|why| {
        Diagnostic::new(format!("{} cannot be input `{}`: {why}", path.display(), port.name()))
    })
}

/// The inputs that an archive gives, by name.
pub fn inputs_in(file: &Named<PathBuf>) -> Result<Vec<String>, Diagnostic> {
    Ok(Arrays::open(&file.value, archive_of(file)?)?.names())
}

/// For a file that stands for all inputs or all outputs.
pub fn archive_of(file: &Named<PathBuf>) -> Result<Archive, Diagnostic> {
    match Format::of(&file.value)? {
        Format::Archive(archive) => Ok(archive),
        _ => {
            Err(Diagnostic::new(format!("{} holds one tensor, and no name", file.value.display()))
                .at(&file.span)
                .help("give its name, or use a .npz or .safetensors file"))
        }
    }
}

fn contents(path: &Path) -> Result<Vec<u8>, Diagnostic> {
    std::fs::read(path)
        .map_err(|error| Diagnostic::new(format!("cannot read {}: {error}", path.display())))
}

fn parse_json(source: &Source) -> Result<serde_json::Value, Diagnostic> {
    serde_json::from_str(source.text()).map_err(|error| {
        let lines_before = source.text().split_inclusive('\n').take(error.line().saturating_sub(1));
        let at = lines_before.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
        let refusal = Diagnostic::new(format!("{} is not JSON: {error}", source.name()))
            .at(&source.span(at..at + 1));
        match source.text().as_bytes().get(at..) {
            Some([b'N', b'a', b'N', ..] | [b'I', b'n', b'f', ..]) => {
                refusal.help("JSON has no NaN or infinity; use a .npy file")
            }
            Some([b'/', ..]) => refusal.help("JSON has no comments"),
            _ => refusal,
        }
    })
}

/// Only an archive gets more than one of `outputs`.
pub fn draft(
    path: &Path,
    outputs: &[(&str, &Tensor)],
    drafts: &mut Drafts,
) -> Result<(), Diagnostic> {
    let (first, tensor) = outputs[0];
    let bytes = match Format::of(path)? {
        Format::Npy => npy::write(tensor).map_err(|error| (first, error.to_string())),
        Format::Json => json::write(tensor).map_err(|error| (first, error.to_string())),
        Format::Archive(archive) => archive.encode(outputs),
    };
    let bytes = bytes.map_err(|(name, why)| {
        Diagnostic::new(format!("output `{name}` cannot be written to {}: {why}", path.display()))
    })?;
    drafts.add_bytes(path, &bytes)
}

/// Floats from -1 to 1, and integers that are 0 or 1, so that they are valid as indices and as masks.
pub fn random(dtype: DType, shape: &[usize], seed: u64) -> Tensor {
    let mut random = fastrand::Rng::with_seed(seed);
    let elements = (0..element_count(shape)).map(|_| match dtype {
        DType::String => std::iter::repeat_with(|| random.lowercase())
            .take(5)
            .collect::<String>()
            .as_bytes()
            .into(),
        _ if dtype.is_float() => Scalar::Float(random.f64() * 2.0 - 1.0),
        _ => random.bool().into(),
    });
    Tensor::from_scalars(dtype, shape, elements)
}
