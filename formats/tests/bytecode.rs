//! StableHLO bytecode that JAX wrote; see scripts/bytecode_fixtures.py.

mod corruption;

use std::path::Path;

use devplace_diagnostic::Source;
use devplace_formats::bytecode;
use devplace_ir::{Form, Module, Op, OpId, parse, print, verify};

const RELEASES: [&str; 6] = ["0.9.0", "0.10.0", "0.12.0", "0.14.0", "0.15.0", "1.17.0"];

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/bytecode").join(name)).unwrap()
}

fn read(bytes: Vec<u8>) -> Module {
    assert!(bytecode::recognises(&bytes));
    bytecode::read("model", bytes.into()).unwrap()
}

fn refusal(bytes: Vec<u8>) -> String {
    bytecode::read("model", bytes.into()).unwrap_err().to_string()
}

/// `op` and all that is inside it.
fn ops(module: &Module, op: OpId) -> Vec<&Op> {
    let blocks = module[op].regions.iter().flat_map(|region| &region.blocks);
    let inner = blocks.flat_map(|&block| &module[block].ops).flat_map(|&op| ops(module, op));
    [&module[op]].into_iter().chain(inner).collect()
}

fn assert_same_as_text(name: &str, release: &str) {
    let text = String::from_utf8(fixture(&format!("{name}.mlir"))).unwrap();
    let expected = parse(&Source::new(name, text)).unwrap();
    let module = read(fixture(&format!("{name}-{release}.mlirbc")));
    verify(&module).unwrap();
    assert_eq!(print(&module, Form::Generic), print(&expected, Form::Generic), "{release}");
    for (op, expected) in ops(&module, module.root()).iter().zip(ops(&expected, expected.root())) {
        assert_eq!((&op.properties, &op.attributes), (&expected.properties, &expected.attributes));
    }
}

#[test]
fn every_version_of_the_format_gives_the_module_that_its_text_gives() {
    for release in RELEASES {
        assert_same_as_text("classic", release);
    }
}

#[test]
fn recent_ops_and_types_give_the_module_that_their_text_gives() {
    assert_same_as_text("recent", "1.17.0");
}

#[test]
fn an_export_of_jax_keeps_its_dynamic_sizes_and_the_names_of_its_ops() {
    let module = read(fixture("layer.exported"));
    verify(&module).unwrap();
    let all = ops(&module, module.root());
    let tanh = all.iter().find(|op| &*op.name == "stablehlo.tanh").unwrap();
    assert_eq!(tanh.location.name(), Some("jit(layer)/hidden/tanh"));
    assert_eq!(module.type_of(tanh.results[0]).to_string(), "tensor<?x3xf32>");
}

#[test]
fn an_unknown_version_of_an_op_passes_through_with_its_properties() {
    let mut file = fixture("classic-1.17.0.mlirbc");
    let name = file.windows(11).position(|bytes| bytes == b"cholesky_v1").unwrap();
    file[name + 10] = b'9';
    let text = print(&read(file), Form::Custom);
    assert!(text.contains(r#""vhlo.cholesky_v9"(%arg0) <{properties = [false]}>"#), "{text}");
}

#[test]
fn what_cannot_be_decoded_is_named() {
    let error = refusal(fixture("not-portable.mlirbc"));
    assert!(error.contains("holds the op `func.func`") && error.contains("MLIR text"), "{error}");
    assert!(refusal(b"ML\xefR\x0f".to_vec()).contains("version 7 of MLIR bytecode"));
    assert!(!bytecode::recognises(b"module {}"));
}

#[test]
fn no_damage_makes_the_reader_panic() {
    for name in
        ["classic-0.9.0.mlirbc", "classic-1.17.0.mlirbc", "recent-1.17.0.mlirbc", "layer.exported"]
    {
        corruption::survives(bytecode::read, &fixture(name));
    }
}
