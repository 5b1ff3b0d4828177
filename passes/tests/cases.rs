//! Runs the files in `cases/`. Each chunk, between `// -----` lines, says what to do and expect:
//!
//! - `// pass: NAME[=OPTIONS]` applies a pass, and `// devices: LIST` the pipeline.
//! - `// has: TEXT` is on a later line of the output than the one before, and `...` skips any text.
//!   A chunk that is to succeed needs one.
//! - `// lacks: TEXT` is on no line.
//! - `// error: TEXT` is in an error that points at this line.

use std::path::Path;

use devplace_devices::Topology;
use devplace_diagnostic::{Diagnostic, Source};
use devplace_ir::{Form, parse, print, verify};
use devplace_passes::{Pass, apply, expand, prepare};

fn directives<'a>(chunk: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    chunk
        .lines()
        .filter_map(move |line| line.split_once("// ")?.1.strip_prefix(key)?.strip_prefix(": "))
}

fn transformed(chunk: &str) -> Result<String, Diagnostic> {
    let mut module =
        parse(&Source::new("case.mlir", chunk.into())).unwrap_or_else(|error| panic!("{error}"));
    verify(&module).unwrap_or_else(|error| panic!("{error}"));
    directives(chunk, "pass").try_for_each(|pass| apply(&mut module, pass))?;
    for devices in directives(chunk, "devices") {
        let mut topology = Topology::default();
        devices.split(',').try_for_each(|name| topology.add(name, None).map(drop))?;
        prepare(&mut module)?;
        verify(&module)?;
        expand(&mut module, &topology)?;
        verify(&module)?;
    }
    Ok(print(&module, Form::Custom))
}

fn matches(line: &str, pattern: &str) -> bool {
    pattern.split("...").try_fold(line, |rest, part| Some(rest.split_once(part)?.1)).is_some()
}

fn check(chunk: &str) {
    let outcome = transformed(chunk).map_err(|error| error.to_string());
    if let Some(words) = directives(chunk, "error").next() {
        let error = outcome.expect_err(chunk);
        let line = 1 + chunk.lines().position(|line| line.contains("// error:")).unwrap();
        assert!(
            error.contains(words) && error.contains(&format!("--> case.mlir:{line}:")),
            "{error}"
        );
        return;
    }
    let output = outcome.unwrap_or_else(|error| panic!("{error}\n{chunk}"));
    assert!(directives(chunk, "has").count() > 0, "this expects nothing:\n{chunk}");
    let mut lines = output.lines();
    for wanted in directives(chunk, "has") {
        assert!(lines.any(|line| matches(line, wanted)), "`{wanted}` is missing from\n{output}");
    }
    for unwanted in directives(chunk, "lacks") {
        assert!(
            !output.lines().any(|line| matches(line, unwanted)),
            "`{unwanted}` is in\n{output}"
        );
    }
}

fn check_file(name: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases").join(name);
    std::fs::read_to_string(path).unwrap().split("// -----").for_each(check);
}

#[test]
fn launch_passes() {
    check_file("launch.mlir");
}

#[test]
fn tpu_passes() {
    check_file("tpu.mlir");
}

#[test]
fn resource_passes() {
    check_file("resources.mlir");
}

#[test]
fn pipeline() {
    check_file("pipeline.mlir");
}

#[test]
fn a_misspelt_pass_or_option_gets_a_suggestion() {
    let error = |text| Pass::named(text).map(drop).unwrap_err().to_string();
    assert!(error("tf-order-by-dialekt").contains("did you mean `tf-order-by-dialect`?"));
    assert!(error("tf-replicate-to-island=legacy=false").contains("`legacy-graph-export=false`"));
    assert!(error("tf-order-by-dialect=fast=true").contains("has no option `fast=true`"));
}
