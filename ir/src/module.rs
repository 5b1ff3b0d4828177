//! The arenas of ops, blocks and values.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use devplace_diagnostic::Span;

use crate::{Attribute, Dictionary, Location, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct OpId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockId(u32);

/// An op's result or a block's argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ValueId(u32);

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
}

impl Module {
    pub fn root(&self) -> OpId {
        self.root
    }

    /// The ops directly inside the root: functions, globals and the like.
    pub fn top_level(&self) -> &[OpId] {
        &self[self[self.root].regions[0].blocks[0]].ops
    }

    pub fn type_of(&self, value: ValueId) -> &Type {
        &self.value_types[value.0 as usize]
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
