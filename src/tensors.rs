//! Inputs and outputs: matching the user's names to the model's, and reading and writing the files.

use std::path::Path;

use devplace_diagnostic::{Diagnostic, Source};
use devplace_lower::Port;
use devplace_tensor::{DType, Scalar, Tensor, element_count, json, npy};

use crate::files;
use crate::job::Named;

#[derive(Clone, Copy)]
pub enum Format {
    Npy,
    Json,
}

/// For each port, the setting that names it. A flag wins over a job's key.
pub fn by_port<'a, T>(
    ports: &[Port],
    what: &str,
    settings: &'a [Named<T>],
) -> Result<Vec<Option<&'a Named<T>>>, Diagnostic> {
    let mut chosen: Vec<Option<&Named<T>>> = vec![None; ports.len()];
    for setting in settings {
        let Named { name, span, .. } = setting;
        // Several signatures may share a name.
        let named: Vec<usize> =
            (0..ports.len()).filter(|&i| ports[i].names.contains(name)).collect();
        if named.is_empty() {
            let known: Vec<&str> = ports.iter().map(Port::name).take(50).collect();
            let listed = if known.is_empty() { "none".into() } else { known.join(", ") };
            let error = Diagnostic::new(format!("the model has no {what} `{name}`")).at(span);
            return Err(error
                .note(format!("its {what}s are: {listed}"))
                .suggest(name, known.into_iter().filter(|known| known.len() > 2)));
        }
        for index in named {
            let is_peer = |earlier: &Named<T>| earlier.span.is_some() == span.is_some();
            if chosen[index].replace(setting).is_some_and(is_peer) {
                let message = format!("{what} `{}` is given twice", ports[index].name());
                return Err(Diagnostic::new(message).at(span));
            }
        }
    }
    Ok(chosen)
}

impl Format {
    pub fn of(path: &Path) -> Result<Self, Diagnostic> {
        match files::extension(path).as_str() {
            "npy" => Ok(Self::Npy),
            "json" => Ok(Self::Json),
            _ => Err(Diagnostic::new(format!("{} is not named as a tensor file", path.display()))
                .help("tensors are .npy files, or .json files of nested lists")),
        }
    }
}

/// Reads an input, and converts it to the model's element type.
pub fn read(path: &Path, port: &Port, dtype: DType) -> Result<Tensor, Diagnostic> {
    let tensor = match Format::of(path)? {
        Format::Npy => {
            let bytes = std::fs::read(path).map_err(|error| {
                Diagnostic::new(format!("cannot read {}: {error}", path.display()))
            })?;
            npy::read(bytes).and_then(|tensor| tensor.convert(dtype))
        }
        Format::Json => json::read(&parse_json(&Source::read(path)?)?, dtype),
    };
    tensor.map_err(|error| {
        Diagnostic::new(format!("{} cannot be input `{}`: {error}", path.display(), port.name()))
    })
}

fn parse_json(source: &Source) -> Result<serde_json::Value, Diagnostic> {
    serde_json::from_str(source.text()).map_err(|error| {
        let lines_before = source.text().split_inclusive('\n').take(error.line().saturating_sub(1));
        let at = lines_before.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
        Diagnostic::new(format!("{} is not JSON: {error}", source.name()))
            .at(&source.span(at..at + 1))
    })
}

/// The contents of an output's file.
pub fn encode(path: &Path, port: &Port, tensor: &Tensor) -> Result<Vec<u8>, Diagnostic> {
    let bytes = match Format::of(path)? {
        Format::Npy => npy::write(tensor),
        Format::Json => json::write(tensor).map(|value| format!("{value}\n").into_bytes()),
    };
    bytes.map_err(|error| {
        Diagnostic::new(format!(
            "output `{}` cannot be written to {}: {error}",
            port.name(),
            path.display()
        ))
    })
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
