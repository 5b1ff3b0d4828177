//! The tree of ops, regions and blocks.
//!
//! A value is named by its position among the values of the open regions, counted from the nearest
//! op that is isolated from above. A region says how many it has, so they can be used before they
//! are defined.

use std::mem::take;
use std::ops::Range;

use devplace_ir::{
    Attribute, Block, BlockId, Dictionary, MAX_NESTING, Module, Op, Region, Type, ValueId,
};
use devplace_tensor::Bytes;

use super::cursor::Cursor;
use super::entries::Entries;
use super::sections::{OpName, Sections, since};
use super::{Decoded, Fault, upgrade};

const HAS_ATTRIBUTES: u8 = 1;
const HAS_RESULTS: u8 = 1 << 1;
const HAS_OPERANDS: u8 = 1 << 2;
const HAS_SUCCESSORS: u8 = 1 << 3;
const HAS_REGIONS: u8 = 1 << 4;
const HAS_USE_ORDERS: u8 = 1 << 5;
const HAS_PROPERTIES: u8 = 1 << 6;

/// The properties in which VHLO names functions by strings.
const CALLEES: [(&str, &str); 3] = [
    ("func.call", "callee"),
    ("stablehlo.composite", "decomposition"),
    ("stablehlo.custom_call", "called_computations"),
];

struct Reader<'a> {
    sections: &'a Sections<'a>,
    entries: Entries<'a>,
    module: Module,
    values: Vec<ValueId>,
}

/// The region that is being read.
#[derive(Default)]
struct Scope<'o> {
    /// The name of its op, as the file has it.
    owner: &'o str,
    depth: usize,
    blocks: Vec<BlockId>,
    /// The positions of its values that are not defined yet.
    undefined: Range<usize>,
}

pub(super) fn read_module<'a>(sections: &'a Sections<'a>, file: &'a Bytes) -> Decoded<Module> {
    let entries = Entries::new(sections, file);
    let mut reader = Reader { sections, entries, module: Module::new(), values: Vec::new() };
    let mut data = sections.ops;
    let top = reader.block(&mut data, &mut Scope::default())?;
    let mut module = reader.module;
    let is_module = |op: &Op| {
        &*op.name == "builtin.module" && matches!(&op.regions[..], [only] if only.blocks.len() == 1)
    };
    let (root, body) = (module.root(), module.body());
    match top.ops[..] {
        [only] if is_module(&module[only]) => module[root] = take(&mut module[only]),
        _ => module[body] = top,
    }
    Ok(module)
}

impl Reader<'_> {
    fn block(&mut self, data: &mut Cursor, scope: &mut Scope) -> Decoded<Block> {
        let mut block = Block::default();
        let (op_count, has_arguments) = data.flagged()?;
        if has_arguments {
            block.arguments = data.list(|data| self.argument(data, scope))?;
            if self.sections.version >= since::USE_ORDERS && data.byte()? != 0 {
                skip_use_orders(data, block.arguments.len())?;
            }
        }
        for _ in 0..op_count {
            let op = self.op(data, scope)?;
            block.ops.push(self.module.add_op(op));
        }
        Ok(block)
    }

    fn argument(&mut self, data: &mut Cursor, scope: &mut Scope) -> Decoded<ValueId> {
        let (index, has_location) = match self.sections.version {
            since::OPTIONAL_LOCATIONS.. => data.flagged()?,
            _ => (data.unsigned()?, true),
        };
        if has_location {
            data.unsigned()?;
        }
        self.define(data, index, scope)
    }

    fn define(&mut self, data: &Cursor, type_index: u64, scope: &mut Scope) -> Decoded<ValueId> {
        let position = scope.undefined.next();
        let value =
            self.values[position.ok_or_else(|| data.fault("a region has a value too many"))?];
        self.module.set_type(value, self.entries.type_at(data, type_index)?);
        Ok(value)
    }

    fn op(&mut self, data: &mut Cursor, scope: &mut Scope) -> Decoded<Op> {
        let name = data.pick(&self.sections.op_names)?;
        let mask = data.byte()?;
        let has = |part: u8| mask & part != 0;
        let location = self.entries.location(data)?;
        let mut op = Op { name: name.name.clone(), location, ..Op::default() };
        if has(HAS_ATTRIBUTES) {
            op.attributes = self.dictionary(data)?;
        }
        if has(HAS_PROPERTIES) {
            op.properties = self.properties(name, *data.pick(&self.sections.properties)?)?;
        }
        if has(HAS_RESULTS) {
            op.results =
                data.list(|data| data.unsigned().and_then(|ty| self.define(data, ty, scope)))?;
        }
        if has(HAS_OPERANDS) {
            op.operands = data.list(|data| data.pick(&self.values).copied())?;
        }
        if has(HAS_SUCCESSORS) {
            op.successors = data.list(|data| data.pick(&scope.blocks).copied())?;
        }
        if has(HAS_USE_ORDERS) {
            skip_use_orders(data, op.results.len())?;
        }
        if has(HAS_REGIONS) {
            op.regions = self.regions(data, &name.name, scope.depth + 1)?;
        }
        upgrade::upgrade(&mut op).map_err(Fault::Damaged)?;
        if (&*name.name, scope.owner) == ("vhlo.return_v1", "vhlo.func_v1") {
            op.name = "func.return".into();
        }
        if let Some((_, property)) = CALLEES.iter().find(|(caller, _)| **caller == *op.name)
            && let Some(names) = op.properties.remove(property)
        {
            op.properties.insert(*property, self.symbols(&names)?);
        }
        Ok(op)
    }

    /// `names` with each string as a symbol.
    fn symbols(&mut self, names: &Attribute) -> Decoded<Attribute> {
        if let Attribute::Array(names) = names {
            let symbols = names.iter().map(|name| self.symbols(name));
            return symbols.collect::<Decoded<_>>().map(Attribute::Array);
        }
        let symbol = self.entries.copy_name(names)?.map(|name| Attribute::Symbol([name].into()));
        Ok(symbol.unwrap_or_else(|| names.clone()))
    }

    fn dictionary(&mut self, data: &mut Cursor) -> Decoded<Dictionary> {
        match self.entries.attribute(data)? {
            Attribute::Dictionary(dictionary) => Ok(dictionary),
            _ => Err(data.fault("a dictionary is expected")),
        }
    }

    fn properties(&mut self, op: &OpName, mut data: Cursor) -> Decoded<Dictionary> {
        let mut properties = Dictionary::default();
        if !op.was_registered {
            return self.dictionary(&mut data);
        } else if &*op.name == "builtin.module" {
            for name in upgrade::MODULE_PROPERTIES {
                if let (index, true) = data.flagged()? {
                    properties.insert(name, self.entries.attribute_at(&data, index)?);
                }
            }
        } else if let Some(known) = upgrade::known(&op.name) {
            for &name in &known.properties {
                properties.insert(name, self.entries.attribute(&mut data)?);
            }
        } else if op.name.starts_with("vhlo.") {
            // Only the op's definition has the names, but every property in VHLO is an attribute.
            let mut values = Vec::new();
            while !data.rest().is_empty() {
                values.push(self.entries.attribute(&mut data)?);
            }
            properties.insert("properties", Attribute::Array(values.into()));
        } else {
            return Err(Fault::Unsupported(format!("the op `{}`", op.name)));
        }
        Ok(properties)
    }

    fn regions(&mut self, data: &mut Cursor, owner: &str, depth: usize) -> Decoded<Vec<Region>> {
        if depth > MAX_NESTING {
            return Err(Fault::TooLarge(format!(
                "regions nest more than {MAX_NESTING} levels deep"
            )));
        }
        let (count, is_isolated) = data.flagged()?;
        let outer_values = is_isolated.then(|| take(&mut self.values));
        let data = match is_isolated && self.sections.version >= since::REGION_SECTIONS {
            true => &mut data.section()?.1,
            false => data,
        };
        let regions = (0..count).map(|_| self.region(data, owner, depth)).collect();
        if let Some(values) = outer_values {
            self.values = values;
        }
        regions
    }

    fn region(&mut self, data: &mut Cursor, owner: &str, depth: usize) -> Decoded<Region> {
        let block_count = data.unsigned()?;
        let value_count = if block_count == 0 { 0 } else { data.unsigned()? };
        let announced = block_count.saturating_add(value_count);
        if announced > data.rest().len() as u64 {
            return Err(data.fault("a region is cut short"));
        }
        self.entries.charge(announced)?;
        let first = self.values.len();
        self.values.extend((0..value_count).map(|_| self.module.add_value(Type::None)));
        let blocks = (0..block_count).map(|_| self.module.add_block(Block::default())).collect();
        let mut scope = Scope { owner, depth, blocks, undefined: first..self.values.len() };
        for block in scope.blocks.clone() {
            self.module[block] = self.block(data, &mut scope)?;
        }
        if !scope.undefined.is_empty() {
            return Err(data.fault("a region has a value too few"));
        }
        self.values.truncate(first);
        Ok(Region { blocks: scope.blocks })
    }
}

/// The order in which MLIR chains the uses of each value has no meaning for the program.
fn skip_use_orders(data: &mut Cursor, value_count: usize) -> Decoded {
    let is_indexed = value_count > 1;
    for _ in 0..if is_indexed { data.unsigned()? } else { 1 } {
        if is_indexed {
            data.unsigned()?;
        }
        for _ in 0..data.flagged()?.0 {
            data.unsigned()?;
        }
    }
    Ok(())
}
