//! Writes a placed GraphDef back for TensorFlow.

use std::collections::HashMap;
use std::path::Path;

use devplace_devices::Topology;
use devplace_diagnostic::Diagnostic;
use devplace_formats::Encoding;
use devplace_ir::{Attribute, Module};
use devplace_lower::Program;
use devplace_placement::Plan;

use crate::files;

pub fn write(
    path: &Path,
    mut module: Module,
    program: &Program,
    topology: &Topology,
    plan: &Plan,
) -> Result<(), Diagnostic> {
    let encoding = match files::extension(path).as_str() {
        "pb" => Encoding::Binary,
        "pbtxt" => Encoding::Text,
        _ => {
            return Err(Diagnostic::new(format!("{} is not named as a GraphDef", path.display()))
                .help("--emit writes .pb or .pbtxt"));
        }
    };
    // An op in a function whose calls put it on several devices keeps what it asked for.
    let mut devices = HashMap::new();
    for (op, &device) in program.ops.iter().zip(&plan.devices) {
        let agreed = devices.entry(op.id).or_insert(Some(device));
        *agreed = agreed.filter(|&agreed| agreed == device);
    }
    for (op, device) in devices.into_iter().filter_map(|(op, device)| Some((op, device?))) {
        let name = topology[device].name.to_string();
        module[op].set_attribute("device", Attribute::string(&name));
    }
    let entry = if let [only] = program.entries[..] { Some(only) } else { None };
    files::write(path, &devplace_formats::write_graph_def(&module, entry, encoding)?)
}
