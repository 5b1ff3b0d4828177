//! What the targets share: the properties of a reader's result, and inputs of several files.

use std::path::PathBuf;

use devplace_diagnostic::{Diagnostic, Source};
use devplace_formats::verify_tf_ops;
use devplace_ir::{Form, MAX_NESTING, Module, parse, print, verify};

/// Divides an input, so that a mutation can change the length of one part. `run.py` has it too.
const DIVIDER: &[u8] = b"\n=part=\n";

/// An error can be shown. A valid module prints as text that reads back as the same module.
pub fn check(read: Result<Module, Diagnostic>) {
    let module = match read.and_then(verified) {
        Ok(module) => module,
        Err(error) => return show(&error),
    };
    let generic = print(&module, Form::Generic);
    for again in [print(&module, Form::Custom), generic.clone()].into_iter().flat_map(reread) {
        assert_same(&print(&again, Form::Generic), &generic);
    }
}

/// The module as its text gives it, for formats that need not state the defaults of ops.
pub fn through_text(module: Module) -> Result<Module, Diagnostic> {
    reread(print(&verified(module)?, Form::Generic))
}

fn reread(text: String) -> Result<Module, Diagnostic> {
    parse(&Source::new("printed", text)).and_then(verified).inspect_err(|error| {
        // Each form counts levels in its own way.
        let is_deep = error.message().contains(&format!("{MAX_NESTING} levels"));
        assert!(is_deep, "what was printed is refused: {error}");
    })
}

fn verified(module: Module) -> Result<Module, Diagnostic> {
    verify(&module).and_then(|()| verify_tf_ops(&module)).map(|()| module)
}

pub fn assert_same(again: &str, text: &str) {
    again.lines().zip(text.lines()).for_each(|(again, line)| assert_eq!(again, line));
    assert_eq!(again.len(), text.len());
}

pub fn show(error: &Diagnostic) {
    assert!(error.to_string().starts_with("error: "));
}

pub fn parts(mut input: &[u8]) -> Vec<&[u8]> {
    let mut parts = Vec::new();
    while let Some(end) = input.windows(DIVIDER.len()).position(|window| window == DIVIDER) {
        parts.push(&input[..end]);
        input = &input[end + DIVIDER.len()..];
    }
    parts.push(input);
    parts
}

/// Writes a file to a folder of this process's own.
pub fn file(name: &str, bytes: &[u8]) -> PathBuf {
    let path = std::env::temp_dir().join(format!("devplace-{}/{name}", std::process::id()));
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, bytes).unwrap();
    path
}
