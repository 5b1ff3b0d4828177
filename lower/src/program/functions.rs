//! A module's functions: which is the entry, which ops call them, and how far the calls go.

use std::collections::HashMap;

use devplace_diagnostic::Diagnostic;
use devplace_ir::{Attribute, Module, Op, OpId};

/// Of calls and regions together.
const MAX_DEPTH: usize = 128;
/// With every call opened up.
const MAX_OPS: usize = 5_000_000;

/// The ops that run a function once, and the attribute that names it.
const CALLS: [(&str, &str); 7] = [
    ("func.call", "callee"),
    ("stablehlo.composite", "decomposition"),
    ("tf.LegacyCall", "f"),
    ("tf.PartitionedCall", "f"),
    ("tf.StatefulPartitionedCall", "f"),
    ("tf_device.cluster_func", "func"),
    ("tf_device.launch_func", "func"),
];

/// The ops that run their one region once, on the values around them.
pub(super) const WRAPPERS: [&str; 4] =
    ["tf_device.cluster", "tf_device.launch", "tf_executor.graph", "tf_executor.island"];

pub(super) struct Functions<'a> {
    module: &'a Module,
    symbols: HashMap<&'a str, OpId>,
}

#[derive(Clone, Copy, Default)]
struct Extent {
    ops: usize,
    depth: usize,
}

pub(super) fn symbol_name(op: &Op) -> &str {
    op.attribute("sym_name").and_then(Attribute::as_str).unwrap_or_default()
}

pub(super) fn strings(list: Option<&Attribute>) -> impl Iterator<Item = &str> {
    list.and_then(Attribute::as_array).into_iter().flatten().filter_map(Attribute::as_str)
}

fn has_body(op: &Op) -> bool {
    &*op.name == "func.func" && op.regions.iter().any(|region| !region.blocks.is_empty())
}

impl<'a> Functions<'a> {
    pub(super) fn of(module: &'a Module) -> Self {
        let symbols = module.top_level().iter().map(|&id| (symbol_name(&module[id]), id));
        Self { module, symbols: symbols.collect() }
    }

    pub(super) fn symbol(&self, name: &str) -> Option<OpId> {
        self.symbols.get(name).copied()
    }

    pub(super) fn entry(&self, wanted: Option<&str>) -> Result<OpId, Diagnostic> {
        let module = self.module;
        let functions = module.top_level().iter().copied().filter(|&id| has_body(&module[id]));
        let exported = |id: OpId| strings(module[id].attribute("tf_saved_model.exported_names"));
        let names = |id: OpId| exported(id).chain([symbol_name(&module[id])]);
        let named = |name: &str| functions.clone().find(|&id| names(id).any(|own| own == name));
        let is_public = |&id: &OpId| {
            module[id].attribute("sym_visibility").and_then(Attribute::as_str) != Some("private")
        };
        let mut choices: Vec<OpId> = functions.clone().filter(is_public).collect();
        if choices.is_empty() {
            choices.extend(functions.clone());
        }
        let found = match (wanted, &choices[..]) {
            (Some(name), _) => named(name),
            (None, &[only]) => Some(only),
            (None, _) => named("serving_default").or_else(|| named("main")),
        };
        found.ok_or_else(|| {
            let listed: Vec<&str> = choices.iter().filter_map(|&id| names(id).next()).collect();
            let note = format!("its entries are: {}", listed[..listed.len().min(20)].join(", "));
            match wanted {
                _ if listed.is_empty() => Diagnostic::new("it holds no function"),
                Some(name) => Diagnostic::new(format!("it has no entry `{name}`"))
                    .note(note)
                    .suggest(name, listed),
                None => Diagnostic::new("it has several entries")
                    .note(note)
                    .help("choose one with --entry"),
            }
        })
    }

    /// The function that `op` calls, if it is a call and the module has the function's body.
    pub(super) fn callee(&self, op: &Op) -> Option<OpId> {
        let (_, attribute) = CALLS.iter().find(|(name, _)| *name == &*op.name)?;
        self.symbol(op.attribute(attribute)?.as_symbol()?).filter(|&id| has_body(&self.module[id]))
    }

    /// Refuses an entry whose calls never end, or would open up into too many ops.
    pub(super) fn check_expansion(&self, entry: OpId) -> Result<(), Diagnostic> {
        if self.extent(entry, 0, &mut HashMap::new())?.ops > MAX_OPS {
            let message = format!("with its calls opened up, it has more than {MAX_OPS} ops");
            return Err(Diagnostic::new(message).at(&self.module[entry].span));
        }
        Ok(())
    }

    /// `measured` has `None` for the functions that are being measured.
    fn extent(
        &self,
        id: OpId,
        depth: usize,
        measured: &mut HashMap<OpId, Option<Extent>>,
    ) -> Result<Extent, Diagnostic> {
        let op = &self.module[id];
        let too_deep = || {
            Diagnostic::new(format!("calls and regions nest more than {MAX_DEPTH} deep"))
                .at(&op.span)
        };
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        if let Some(callee) = self.callee(op) {
            let extent = match measured.get(&callee) {
                Some(&Some(extent)) => extent,
                Some(None) => {
                    let name = symbol_name(&self.module[callee]);
                    let message =
                        format!("`{name}` calls itself, with nothing to end the recursion");
                    return Err(Diagnostic::new(message).at(&op.span));
                }
                None => {
                    measured.insert(callee, None);
                    self.extent(callee, depth, measured)?
                }
            };
            measured.insert(callee, Some(extent));
            return if depth + extent.depth > MAX_DEPTH { Err(too_deep()) } else { Ok(extent) };
        }
        let mut total = Extent { ops: 1, depth: 0 };
        let opened = op.regions.iter().filter(|_| has_body(op) || WRAPPERS.contains(&&*op.name));
        for &block in opened.flat_map(|region| &region.blocks) {
            for &inner in &self.module[block].ops {
                let extent = self.extent(inner, depth + 1, measured)?;
                total.ops = total.ops.saturating_add(extent.ops);
                total.depth = total.depth.max(extent.depth + 1);
            }
        }
        Ok(total)
    }
}
