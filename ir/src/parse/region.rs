//! Regions and their blocks.

use super::scope::Mention;
use super::{Parsed, Parser};
use crate::{Block, BlockId, Op, Region, Type, dialect};

/// A block's argument, with its name.
pub(crate) type Argument<'a> = (Mention<'a>, Type);

impl<'a> Parser<'a> {
    /// A region of `owner`. Its syntax may have named the `arguments` of the first block already.
    pub fn region(&mut self, owner: &Op, arguments: &[Argument<'a>]) -> Parsed<Region> {
        self.expect("{")?;
        self.scoped(dialect::is_isolated(&owner.name), |parser| {
            let mut blocks = Vec::new();
            if !arguments.is_empty() || !matches!(parser.peek(), b'^' | b'}') {
                let entry = parser.module.add_block(Block::default());
                blocks.push(parser.block(entry, arguments)?);
            }
            while !parser.eat("}") {
                let block = parser.define_block()?;
                let arguments = parser.optional_arguments()?;
                parser.expect(":")?;
                blocks.push(parser.block(block, &arguments)?);
            }
            Ok(Region { blocks })
        })
    }

    fn optional_arguments(&mut self) -> Parsed<Vec<Argument<'a>>> {
        if self.at("(") { self.list("()", Self::argument) } else { Ok(Vec::new()) }
    }

    /// `%name: type`.
    pub fn argument(&mut self) -> Parsed<Argument<'a>> {
        let name = self.value_name()?;
        self.expect(":")?;
        let ty = self.ty()?;
        self.trailing_location(None)?;
        Ok((name, ty))
    }

    fn block(&mut self, id: BlockId, arguments: &[Argument<'a>]) -> Parsed<BlockId> {
        for (name, ty) in arguments {
            let value = self.define_value(*name, ty.clone())?;
            self.module[id].arguments.push(value);
        }
        while !matches!(self.peek(), b'^' | b'}') {
            let op = self.op()?;
            self.module[id].ops.push(op);
        }
        Ok(id)
    }
}
