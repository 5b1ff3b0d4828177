//! MLIR text to a [`Module`].
//!
//! The parser works on bytes, with no token stream, because the syntax of an op decides how its
//! text divides. It recurses only through [`Parser::nested`], so the stack it needs is bounded.

mod alias;
mod attribute;
mod cursor;
mod dense;
mod location;
mod memo;
mod number;
mod op;
mod region;
mod resource;
mod scope;
mod types;

use std::ops::Range;
use std::sync::Arc;

use devplace_diagnostic::{Diagnostic, Source};
use foldhash::HashSet;

use crate::{Module, OpId};
pub(crate) use op::Draft;
pub(crate) use region::Argument;

/// How deep regions, attributes and types may nest in text, all counted together.
pub const MAX_NESTING: usize = 128;

pub(crate) type Parsed<T = ()> = Result<T, Diagnostic>;

/// Reads MLIR text. Unless it is one `builtin.module`, its ops are put in one.
pub fn parse(source: &Source) -> Result<Module, Diagnostic> {
    Parser::new(source, 0..source.text().len()).file()
}

/// Reads the text between `// -----` lines as modules of their own.
pub fn parse_chunks(source: &Source) -> Vec<Result<Module, Diagnostic>> {
    let mut chunks = Vec::new();
    let (mut start, mut end) = (0, 0);
    for line in source.text().split_inclusive(['\n', '\r']) {
        if line.trim_ascii() == "// -----" {
            chunks.push(Parser::new(source, start..end).file());
            start = end + line.len();
        }
        end += line.len();
    }
    chunks.push(Parser::new(source, start..end).file());
    chunks
}

pub(crate) struct Parser<'a> {
    source: &'a Source,
    /// The source up to the end of the chunk.
    text: &'a str,
    /// The start of the chunk.
    start: usize,
    /// Always at the start of a token, or at the end.
    pub position: usize,
    /// Where the last token ended.
    token_end: usize,
    depth: usize,
    /// Of what has been read since the innermost call of [`Self::measured`] began.
    extent: Extent,
    /// The size of all uses of aliases and resources so far, written out in full.
    unfolded: usize,
    /// How many results the ops so far have.
    results: usize,
    pub module: Module,
    values: scope::Values<'a>,
    blocks: scope::Blocks<'a>,
    aliases: alias::Aliases<'a>,
    locations: location::Locations<'a>,
    /// Found when the first is asked for.
    blobs: Option<resource::Blobs>,
    names: HashSet<Arc<str>>,
    pub memos: memo::Memos<'a>,
}

/// How deep a piece of text nests, and the size of the aliases that it uses, written out in full.
#[derive(Clone, Copy, Default)]
struct Extent {
    depth: usize,
    alias_size: usize,
}

impl<'a> Parser<'a> {
    fn new(source: &'a Source, chunk: Range<usize>) -> Self {
        Self {
            source,
            text: &source.text()[..chunk.end],
            start: chunk.start,
            position: chunk.start,
            token_end: chunk.start,
            depth: 0,
            extent: Extent::default(),
            unfolded: 0,
            results: 0,
            module: Module::new(),
            values: Default::default(),
            blocks: Default::default(),
            aliases: Default::default(),
            locations: Default::default(),
            blobs: None,
            names: Default::default(),
            memos: Default::default(),
        }
    }

    fn file(mut self) -> Parsed<Module> {
        let mut ops = Vec::new();
        self.advance(0);
        while self.position < self.text.len() {
            match self.peek() {
                b'#' | b'!' => self.alias_definition()?,
                b'{' => drop(self.file_metadata()?),
                _ => ops.push(self.op()?),
            }
        }
        self.check_values_are_defined()?;
        self.check_blocks_are_defined()?;
        self.resolve_locations()?;
        Ok(with_top_level(self.module, ops))
    }

    /// One allocation for each name, however often it is written.
    pub fn intern(&mut self, name: &str) -> Arc<str> {
        self.names.get(name).cloned().unwrap_or_else(|| {
            let name: Arc<str> = name.into();
            self.names.insert(name.clone());
            name
        })
    }

    /// Runs `parse` one level deeper.
    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.reach(self.depth + 1)?;
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// Runs `parse`, and finds the extent of what it reads, counting depth from here.
    fn measured<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<(T, Extent)> {
        let outer =
            std::mem::replace(&mut self.extent, Extent { depth: self.depth, alias_size: 0 });
        let parsed = parse(self)?;
        let Extent { depth, alias_size } = self.extent;
        self.extent.depth = depth.max(outer.depth);
        self.extent.alias_size = alias_size.saturating_add(outer.alias_size);
        Ok((parsed, Extent { depth: depth - self.depth, alias_size }))
    }

    fn reach(&mut self, depth: usize) -> Parsed {
        self.extent.depth = self.extent.depth.max(depth);
        if depth > MAX_NESTING {
            let message = format!("the text nests more than {MAX_NESTING} levels deep");
            return Err(self.error(message).help("move inner regions to functions of their own"));
        }
        Ok(())
    }
}

fn with_top_level(mut module: Module, ops: Vec<OpId>) -> Module {
    let is_module = |id: OpId| {
        let op = &module[id];
        &*op.name == "builtin.module"
            && matches!(&op.regions[..], [region] if region.blocks.len() == 1)
    };
    match ops[..] {
        [root] if is_module(root) => module.set_root(root),
        _ => {
            let body = module.body();
            module[body].ops = ops;
        }
    }
    module
}
