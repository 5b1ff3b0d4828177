//! The StableHLO program inside a `tf.XlaCallModule`, as functions of the module around it.

use std::sync::Arc;

use devplace_diagnostic::{Diagnostic, Source};
use devplace_ir::{
    Attribute, Block, BlockId, Dictionary, Elements, ElementsData, FunctionType, Module, Op,
    Region, Type, ValueId,
};
use devplace_tensor::Bytes;
use foldhash::HashMap;

use super::{Importer, Result};
use crate::bytecode;
use crate::tensorflow::names::ENTRY_FUNCTION;

impl Importer<'_> {
    pub(super) fn add_called_module(&mut self, call: &mut Op, node: &str) -> Result<()> {
        let Some(Attribute::String(serialized)) = call.attribute("module") else {
            return Err("it needs a string as `module`".into());
        };
        let mut called = read(serialized).map_err(|error| error.message().to_owned())?;
        fit_main(&mut called, call)?;
        let functions = called.top_level().iter().map(|&op| &called[op]);
        let functions = functions.filter(|op| op.function_type().is_some());
        let symbols = functions.clone().filter_map(Op::symbol_name);
        let symbols = symbols.map(|name| (name, self.symbols.claim(&format!("{node}_{name}"))));
        let symbols: HashMap<&str, Arc<str>> = symbols.collect();
        call.set_attribute(ENTRY_FUNCTION, Attribute::symbol(&symbols["main"]));
        for function in functions {
            let mut copier = Copier {
                from: &called,
                to: &mut self.module,
                symbols: &symbols,
                values: HashMap::default(),
                blocks: HashMap::default(),
            };
            let mut copy = copier.op(function);
            if let Some(name) = function.symbol_name() {
                copy.set_attribute("sym_name", Attribute::string(&symbols[name]));
            }
            copy.set_attribute("sym_visibility", Attribute::string("private"));
            self.add_top_level(copy);
        }
        Ok(())
    }
}

fn read(serialized: &Arc<[u8]>) -> std::result::Result<Module, Diagnostic> {
    const NAME: &str = "its module";
    let module = match str::from_utf8(serialized) {
        Ok(text) if !bytecode::recognises(serialized) => {
            devplace_ir::parse(&Source::new(NAME, text.into()))?
        }
        _ => bytecode::read(NAME, Bytes::from_owner(serialized.clone()))?,
    };
    devplace_ir::verify(&module).map(|()| module)
}

/// Makes `main` take and return just what `call` does: no index of a platform, and no tokens.
fn fit_main(module: &mut Module, call: &Op) -> Result<()> {
    let is_main = |op: &Op| &*op.name == "func.func" && op.symbol_name() == Some("main");
    let main = module.top_level().iter().copied().find(|&op| is_main(&module[op]));
    let main = main.ok_or("its module has no function `main`")?;
    let body = match module[main].regions[0].blocks[..] {
        [body] => body,
        _ => return Err("`main` of its module needs a body of one block".into()),
    };
    let Block { mut arguments, ops } = module[body].clone();
    let end = *ops.last().expect("a verified block has a terminator");

    let mut made = Vec::new();
    let platforms = call.attribute("platforms").and_then(Attribute::as_array).unwrap_or_default();
    if platforms.len() > 1 && !arguments.is_empty() {
        made.push(platform_index(module, platforms, arguments.remove(0))?);
    }
    for token in arguments.extract_if(.., |value| is_token(module.type_of(*value))) {
        made.push(Op { name: "stablehlo.after_all".into(), results: vec![token], ..Op::default() });
    }
    if arguments.len() != call.operands.len() {
        let (taken, given) = (arguments.len(), call.operands.len());
        return Err(format!("its module takes {taken} arguments, but it has {given} inputs"));
    }
    let mut results = module[end].operands.clone();
    results.retain(|&value| !is_token(module.type_of(value)));

    let types = |values| module.types_of(values).cloned().collect();
    let ty = FunctionType { inputs: types(&arguments), results: types(&results) };
    module[main].set_attribute("function_type", Attribute::Type(Type::Function(ty.into())));
    for ports in ["arg_attrs", "res_attrs"] {
        module[main].properties.remove(ports);
        module[main].attributes.remove(ports);
    }
    module[end].operands = results;
    let ops = made.into_iter().map(|op| module.add_op(op)).chain(ops).collect();
    module[body] = Block { arguments, ops };
    Ok(())
}

fn is_token(ty: &Type) -> bool {
    matches!(ty, Type::Opaque(name) if &**name == "!stablehlo.token")
}

/// The constant that chooses the CPU's code, or without that the first platform's.
fn platform_index(module: &Module, platforms: &[Attribute], result: ValueId) -> Result<Op> {
    let is_cpu = |name: &Attribute| name.as_str().is_some_and(|n| n.eq_ignore_ascii_case("cpu"));
    let index = platforms.iter().position(is_cpu).unwrap_or(0) as u64;
    let ty = module.type_of(result).clone();
    let is_scalar = ty == Type::scalar_tensor(ty.element().clone());
    let dtype = ty.dtype().filter(|dtype| is_scalar && dtype.is_integer());
    let size = dtype.ok_or("its module does not take the index of a platform first")?.size();
    let data = ElementsData::Numbers(index.to_le_bytes()[..size].to_vec().into());
    let mut op = Op { name: "stablehlo.constant".into(), results: vec![result], ..Op::default() };
    op.set_attribute("value", Elements { ty, data }.into());
    Ok(op)
}

/// Copies ops from one module to another, with new names for symbols.
struct Copier<'a> {
    from: &'a Module,
    to: &'a mut Module,
    symbols: &'a HashMap<&'a str, Arc<str>>,
    values: HashMap<ValueId, ValueId>,
    blocks: HashMap<BlockId, BlockId>,
}

impl Copier<'_> {
    fn op(&mut self, op: &Op) -> Op {
        Op {
            operands: self.values(&op.operands),
            results: self.values(&op.results),
            properties: self.dictionary(&op.properties),
            attributes: self.dictionary(&op.attributes),
            regions: op.regions.iter().map(|region| self.region(region)).collect(),
            successors: op.successors.iter().map(|&block| self.block(block)).collect(),
            name: op.name.clone(),
            location: op.location.clone(),
            span: None,
        }
    }

    fn region(&mut self, region: &Region) -> Region {
        let from = self.from;
        let mut copy = |block: BlockId| {
            let arguments = self.values(&from[block].arguments);
            let ops: Vec<Op> = from[block].ops.iter().map(|&op| self.op(&from[op])).collect();
            let ops = ops.into_iter().map(|op| self.to.add_op(op)).collect();
            let copy = self.block(block);
            self.to[copy] = Block { arguments, ops };
            copy
        };
        Region { blocks: region.blocks.iter().map(|&block| copy(block)).collect() }
    }

    fn block(&mut self, block: BlockId) -> BlockId {
        *self.blocks.entry(block).or_insert_with(|| self.to.add_block(Block::default()))
    }

    fn values(&mut self, values: &[ValueId]) -> Vec<ValueId> {
        let copy = |&value: &ValueId| {
            let add = || self.to.add_value(self.from.type_of(value).clone());
            *self.values.entry(value).or_insert_with(add)
        };
        values.iter().map(copy).collect()
    }

    fn dictionary(&self, entries: &Dictionary) -> Dictionary {
        entries.clone().into_iter().map(|(name, value)| (name, self.renamed(value))).collect()
    }

    fn renamed(&self, value: Attribute) -> Attribute {
        match (value.as_symbol().and_then(|name| self.symbols.get(name)), value) {
            (Some(symbol), _) => Attribute::symbol(symbol),
            (_, Attribute::Array(items)) => {
                Attribute::Array(items.iter().map(|item| self.renamed(item.clone())).collect())
            }
            (_, value) => value,
        }
    }
}
