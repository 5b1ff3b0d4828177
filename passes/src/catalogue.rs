//! The passes by name.

use devplace_diagnostic::Diagnostic;
use devplace_ir::{Module, OpId};

use crate::{Result, launch, resources, tpu};

#[derive(Clone, Copy)]
pub struct Pass {
    name: &'static str,
    /// The one setting of TensorFlow's options for this pass, if it has any, that it implements.
    option: Option<&'static str>,
    run: fn(&mut Module) -> Result,
}

const fn pass(name: &'static str, run: fn(&mut Module) -> Result) -> Pass {
    Pass { name, option: None, run }
}

const ONE_OP_AN_ISLAND: &str = "legacy-graph-export=false";

const PASSES: &[Pass] = &[
    pass("tf-device-attribute-to-launch", launch::attribute_to_launch::run),
    pass("tf-device-cluster-formation", launch::cluster_formation::run),
    pass("tf-launch-to-device-attribute", launch::launch_to_attribute::run).with(ONE_OP_AN_ISLAND),
    pass("tf-device-launch-outlining", launch::outlining::launches),
    pass("tf-device-cluster-outlining", launch::outlining::clusters),
    pass("tf-resource-device-inference", launch::resource_devices::run),
    pass("tf-tpu-colocate-splits", launch::colocate_splits::run),
    pass("tf-device-index-selector", launch::device_index::select_default),
    pass("optimize-tf-for-tfrt", launch::optimize_for_tfrt::run),
    pass("tf-order-by-dialect", launch::order_by_dialect::run),
    pass("tf-canonicalize-compile-and-replicate-attributes", tpu::canonical_attributes::run),
    pass("tf-tpu-cluster-formation", tpu::cluster_formation::run),
    pass("tf-mark-ops-for-outside-compilation", tpu::mark_outside::run),
    pass("tf-extract-head-tail-outside-compilation", tpu::head_and_tail::run),
    pass("tf-tpu-parallel-execute-sink-resource-write", tpu::sink_writes::run),
    pass("tf-replicate-to-island", tpu::replicate_to_islands::run).with(ONE_OP_AN_ISLAND),
    pass("tf-parallel-execute-to-islands", tpu::parallel_to_islands::run).with(ONE_OP_AN_ISLAND),
    pass("tfrt-lower-tf-savedmodel", resources::hoist_invariants::run)
        .with("hoist-invariant-ops=true"),
    pass("quant-merge-duplicate-resource-ops", resources::merge_handles::run),
    pass("quant-lift-hashtable-ops-as-args", resources::lift_tables::run),
    pass("tf-saved-model-freeze-global-tensors", resources::freeze_globals::run),
    pass(
        "tf-saved-model-remove-vars-in-session-initializer",
        resources::initialiser_variables::run,
    ),
    pass("tf-decompose-optionals", resources::optionals::run),
    pass("tfrt-deduplicate-functions-invoked-by-batch-function", resources::batch_functions::run),
    pass("tf-stablehlo-convert-func-to-bfloat16", resources::bfloat16::run),
];

impl Pass {
    const fn with(self, option: &'static str) -> Self {
        Self { option: Some(option), ..self }
    }

    /// `text` is `NAME` or `NAME=OPTIONS`.
    pub fn named(text: &str) -> std::result::Result<Self, Diagnostic> {
        let (name, options) = text.split_once('=').unwrap_or((text, ""));
        let names = PASSES.iter().map(|pass| pass.name);
        let Some(&pass) = PASSES.iter().find(|pass| pass.name == name) else {
            let listed = format!("the passes are {}", names.clone().collect::<Vec<_>>().join(", "));
            return Err(Diagnostic::new(format!("there is no pass `{name}`"))
                .help(listed)
                .suggest(name, names));
        };
        match options.split_whitespace().find(|&option| Some(option) != pass.option) {
            None => Ok(pass),
            Some(option) => {
                let help = match pass.option {
                    Some(known) => {
                        format!("did you mean `{known}`? It is the only one, and the default")
                    }
                    None => "it takes none".into(),
                };
                Err(Diagnostic::new(format!("`{name}` has no option `{option}`")).help(help))
            }
        }
    }

    /// Rewrites a verified module and those nested in it, and verifies the result.
    pub fn apply(&self, module: &mut Module) -> std::result::Result<(), Diagnostic> {
        let root = module.root();
        let outcome = self.run_in(module, root);
        module.set_root(root);
        outcome?;
        devplace_ir::verify(module)
            .map_err(|error| error.note(format!("after the pass `{}`", self.name)))
    }

    fn run_in(&self, module: &mut Module, root: OpId) -> Result {
        module.set_root(root);
        (self.run)(module)?;
        let nested =
            module.top_level().iter().copied().filter(|&op| module[op].is("builtin.module"));
        nested.collect::<Vec<_>>().into_iter().try_for_each(|nested| self.run_in(module, nested))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    #[test]
    fn every_pass_has_a_case_and_is_in_the_manual() {
        let cases = fs::read_dir("tests/cases").unwrap();
        let cases: String =
            cases.map(|it| fs::read_to_string(it.unwrap().path()).unwrap()).collect();
        let manual = fs::read_to_string("../docs/passes.md").unwrap();
        for super::Pass { name, .. } in super::PASSES {
            assert!(cases.contains(&format!("// pass: {name}")), "`{name}` has no case");
            assert!(manual.contains(&format!("`{name}`")), "docs/passes.md lacks `{name}`");
        }
    }
}
