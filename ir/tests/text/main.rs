//! MLIR text in and out, and the verifier.

mod errors;
mod limits;
mod mutation;
mod reading;
mod round_trip;
mod verifier;

use devplace_diagnostic::{Diagnostic, Source};
use devplace_ir::{Attribute, Module, Op, parse, verify};

/// Each is in the custom form, just as it is printed.
const PROGRAMS: [&str; 4] = [
    include_str!("../programs/stablehlo.mlir"),
    include_str!("../programs/tensorflow.mlir"),
    include_str!("../programs/upstream.mlir"),
    include_str!("../programs/others.mlir"),
];

fn try_load(text: &str) -> Result<Module, Diagnostic> {
    let module = parse(&Source::new("test.mlir", text.into()))?;
    verify(&module).map(|()| module)
}

fn load(text: &str) -> Module {
    try_load(text).unwrap_or_else(|error| panic!("{error}"))
}

/// Asserts an error that says `words`, at the line that has `// here`.
#[track_caller]
fn assert_refused(text: &str, words: &str) {
    let line = 1 + text.lines().position(|line| line.contains("// here")).unwrap();
    let error = try_load(text).map(drop).expect_err(text).to_string();
    assert!(error.contains(words), "{error}");
    assert!(error.contains(&format!("--> test.mlir:{line}:")), "{error}");
}

fn attribute(text: &str) -> Attribute {
    let module = load(&format!("module attributes {{x = {text}}} {{}}"));
    module[module.root()].attribute("x").unwrap().clone()
}

/// The first op of this name, at any depth.
fn find<'a>(module: &'a Module, name: &str) -> &'a Op {
    let mut pending = vec![module.root()];
    while let Some(op) = pending.pop().map(|op| &module[op]) {
        if *op.name == *name {
            return op;
        }
        let blocks = op.regions.iter().flat_map(|region| &region.blocks);
        pending.extend(blocks.flat_map(|&block| &module[block].ops).rev());
    }
    panic!("there is no {name}")
}
