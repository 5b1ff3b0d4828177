//! `devplace opt`: any model as MLIR text, after the passes that the user names.

use std::path::{Path, PathBuf};

use clap::Args;
use devplace_diagnostic::{Diagnostic, Source};
use devplace_ir::{Form, Module};
use devplace_passes::Pass;

use crate::{Refusal, console, files};

#[derive(Args)]
pub struct OptArguments {
    /// A model, or - for MLIR text on standard input
    pub file: PathBuf,
    /// Apply a pass; repeat the flag for several, in order
    #[arg(long = "pass", value_name = "NAME[=OPTIONS]", value_parser = pass)]
    pub passes: Vec<Pass>,
    /// Print every op in generic form
    #[arg(long)]
    pub generic: bool,
    /// Treat the chunks between `// -----` lines separately
    #[arg(long)]
    pub split_input_file: bool,
    /// A file or folder outside the model's own that it may read
    #[arg(long, value_name = "PATH")]
    pub readable: Vec<PathBuf>,
}

pub fn opt(arguments: &OptArguments) -> Result<(), Refusal> {
    let form = if arguments.generic { Form::Generic } else { Form::Custom };
    let (mut printed, mut errors) = (Vec::new(), Vec::new());
    for module in modules(arguments)? {
        match module.and_then(|module| transformed(module, &arguments.passes)) {
            Ok(module) => printed.push(devplace_ir::print(&module, form)),
            Err(error) => errors.push(error),
        }
    }
    console::print(&printed.join("\n// -----\n"))?;
    if errors.is_empty() { Ok(()) } else { Err(Refusal(errors)) }
}

fn pass(text: &str) -> Result<Pass, String> {
    // clap begins the message with its own "error: ".
    Pass::named(text).map_err(|error| error.to_string().replacen("error: ", "", 1))
}

fn transformed(mut module: Module, passes: &[Pass]) -> Result<Module, Diagnostic> {
    devplace_ir::verify(&module)?;
    passes.iter().try_for_each(|pass| pass.apply(&mut module))?;
    Ok(module)
}

fn modules(arguments: &OptArguments) -> Result<Vec<Result<Module, Diagnostic>>, Diagnostic> {
    let source = match &arguments.file {
        path if path == Path::new("-") => Source::read_standard_input()?,
        path if arguments.split_input_file || files::extension(path) == "mlir" => {
            Source::read(path)?
        }
        path => return Ok(vec![devplace_formats::read_allowing(path, &arguments.readable)]),
    };
    Ok(match arguments.split_input_file {
        true => devplace_ir::parse_chunks(&source),
        false => vec![devplace_ir::parse(&source)],
    })
}
