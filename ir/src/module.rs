//! The arenas of ops, blocks and values.

use std::fmt::Display;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use devplace_diagnostic::{Diagnostic, Span};

use crate::{Attribute, Dictionary, FunctionType, Location, ModelFiles, Type, dialect, registry};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct OpId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockId(u32);

/// An op's result or a block's argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ValueId(u32);

impl ValueId {
    /// Less than [`Module::value_count`]: a key for side tables.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An op in MLIR's generic form, whichever syntax it was read from.
#[derive(Clone, Debug, Default)]
pub struct Op {
    /// With its dialect: `tf.MatMul`, `func.call`.
    pub name: Arc<str>,
    pub operands: Vec<ValueId>,
    pub results: Vec<ValueId>,
    /// The attributes that belong to the op's definition, printed as `<{...}>`.
    pub properties: Dictionary,
    pub attributes: Dictionary,
    pub regions: Vec<Region>,
    pub successors: Vec<BlockId>,
    pub location: Location,
    /// The op's name in the text that it was read from.
    pub span: Option<Span>,
}

impl Op {
    /// A property or an attribute. Older printers do not tell them apart.
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.properties.get(name).or_else(|| self.attributes.get(name))
    }

    /// Sets a property if the op's definition or the op has one of this name, else an attribute.
    pub fn set_attribute(&mut self, name: &str, value: Attribute) {
        if self.properties.get(name).is_some() || registry::is_property(&self.name, name) {
            self.attributes.remove(name);
            self.properties.insert(name, value);
        } else {
            self.attributes.insert(name, value);
        }
    }

    pub fn remove_attribute(&mut self, name: &str) -> Option<Attribute> {
        self.properties.remove(name).or_else(|| self.attributes.remove(name))
    }

    /// An attribute that is a string, unless that is empty.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.attribute(name)?.as_str().filter(|text| !text.is_empty())
    }

    pub fn is(&self, name: &str) -> bool {
        *self.name == *name
    }

    /// Whether the op is known to end a block.
    pub fn is_terminator(&self) -> bool {
        dialect::is_terminator(&self.name)
    }

    /// An error that points at this op. Its message is the op's name, and then `predicate`.
    pub fn error(&self, predicate: impl Display) -> Diagnostic {
        let error = Diagnostic::new(format!("`{}` {predicate}", self.name)).at(&self.span);
        match self.location.name() {
            Some(node) if self.span.is_none() => error.note(format!("the node is `{node}`")),
            _ => error,
        }
    }

    /// Whether this is a `name` with nothing but operands and results.
    pub(crate) fn is_bare(&self, name: &str) -> bool {
        self.is(name)
            && self.properties.is_empty()
            && self.attributes.is_empty()
            && self.regions.is_empty()
            && self.successors.is_empty()
    }

    /// What comes before the first dot of the name.
    pub fn dialect(&self) -> &str {
        self.name.split_once('.').map_or("", |(dialect, _)| dialect)
    }

    /// The name that a function or a global defines.
    pub fn symbol_name(&self) -> Option<&str> {
        self.attribute("sym_name")?.as_str()
    }

    /// The type of a function.
    pub fn function_type(&self) -> Option<&FunctionType> {
        self.attribute("function_type")?.as_type()?.as_function()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Region {
    pub blocks: Vec<BlockId>,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub arguments: Vec<ValueId>,
    pub ops: Vec<OpId>,
}

/// A whole program. Its root is a `builtin.module` op with one block.
#[derive(Clone, Debug)]
pub struct Module {
    ops: Vec<Op>,
    blocks: Vec<Block>,
    value_types: Vec<Type>,
    root: OpId,
    pub files: ModelFiles,
}

/// A module with nothing in it.
impl Default for Module {
    fn default() -> Self {
        let regions = vec![Region { blocks: vec![BlockId(0)] }];
        let root = Op { name: "builtin.module".into(), regions, ..Op::default() };
        let blocks = vec![Block::default()];
        Self {
            ops: vec![root],
            blocks,
            value_types: Vec::new(),
            root: OpId(0),
            files: ModelFiles::default(),
        }
    }
}

impl Module {
    /// A module with nothing in it.
    pub fn new() -> Self {
        Self::default()
    }

    /// `root` is a `builtin.module` with one block.
    pub fn set_root(&mut self, root: OpId) {
        self.root = root;
    }

    /// The root's block.
    pub fn body(&self) -> BlockId {
        self[self.root].regions[0].blocks[0]
    }

    pub fn root(&self) -> OpId {
        self.root
    }

    /// The ops directly inside the root: functions, globals and the like.
    pub fn top_level(&self) -> &[OpId] {
        &self[self.body()].ops
    }

    pub fn type_of(&self, value: ValueId) -> &Type {
        &self.value_types[value.index()]
    }

    pub fn set_type(&mut self, value: ValueId, ty: Type) {
        self.value_types[value.index()] = ty;
    }

    pub fn types_of<'a>(
        &'a self,
        values: &'a [ValueId],
    ) -> impl ExactSizeIterator<Item = &'a Type> + Clone {
        values.iter().map(|&value| self.type_of(value))
    }

    pub fn value_count(&self) -> usize {
        self.value_types.len()
    }

    /// The block of a region that has exactly one.
    pub fn only_block(&self, region: &Region) -> Option<&Block> {
        match region.blocks[..] {
            [block] => Some(&self[block]),
            _ => None,
        }
    }

    /// The last op of a region that has exactly one block.
    pub fn terminator(&self, region: &Region) -> Option<&Op> {
        self.only_block(region)?.ops.last().map(|&op| &self[op])
    }

    /// Every op that was ever added, in no useful order.
    pub fn ops_mut(&mut self) -> &mut [Op] {
        &mut self.ops
    }

    pub fn add_op(&mut self, op: Op) -> OpId {
        self.ops.push(op);
        OpId(self.ops.len() as u32 - 1)
    }

    pub fn add_block(&mut self, block: Block) -> BlockId {
        self.blocks.push(block);
        BlockId(self.blocks.len() as u32 - 1)
    }

    pub fn add_value(&mut self, ty: Type) -> ValueId {
        self.value_types.push(ty);
        ValueId(self.value_types.len() as u32 - 1)
    }
}

impl Index<OpId> for Module {
    type Output = Op;

    fn index(&self, id: OpId) -> &Op {
        &self.ops[id.0 as usize]
    }
}

impl IndexMut<OpId> for Module {
    fn index_mut(&mut self, id: OpId) -> &mut Op {
        &mut self.ops[id.0 as usize]
    }
}

impl Index<BlockId> for Module {
    type Output = Block;

    fn index(&self, id: BlockId) -> &Block {
        &self.blocks[id.0 as usize]
    }
}

impl IndexMut<BlockId> for Module {
    fn index_mut(&mut self, id: BlockId) -> &mut Block {
        &mut self.blocks[id.0 as usize]
    }
}
