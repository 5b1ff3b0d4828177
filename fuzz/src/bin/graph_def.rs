//! The parts of an input are a GraphDef or a SavedModel, and the files of a checkpoint for it.

#![no_main]

use devplace_formats::outline::Outline;
use devplace_fuzz::{check, file, parts, show};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let parts = parts(input);
    let extension = if parts[0].first().is_some_and(u8::is_ascii_graphic) { "pbtxt" } else { "pb" };
    let name = match parts[1..] {
        [index, data] => {
            file("variables/variables.index", index);
            file("variables/variables.data-00000-of-00001", data);
            "saved_model"
        }
        _ => "graph/graph",
    };
    let path = file(&format!("{name}.{extension}"), parts[0]);
    check(devplace_formats::read(&path));
    match Outline::read(&path) {
        Ok(outline) => outline.iter().for_each(check_outline),
        Err(error) => show(&error),
    }
});

/// Every number in it is that of something.
fn check_outline(outline: &Outline) {
    for graph in &outline.graphs {
        assert!(graph.edges().all(|(edge, _)| edge.source < graph.nodes.len()));
        for node in &graph.nodes {
            assert!(node.kind < outline.kinds.len() && node.device < outline.devices.len());
        }
    }
}
