//! `loc(...)`, and aliases of locations, which an op may use before they are defined.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Parsed, Parser};
use crate::{Location, OpId};

/// Aliases chain a location for each frame of a Python call stack. One with more parts than this
/// keeps only its name, which bounds both the depth of a location and the time to search it.
const MAX_PARTS: usize = 256;

#[derive(Default)]
pub(super) struct Locations<'a> {
    /// Each with its number of parts.
    aliases: HashMap<&'a str, (Location, usize)>,
    /// The parts read since the current alias began.
    parts: usize,
    /// Ops that use an alias, with its name and position.
    deferred: Vec<(OpId, &'a str, usize)>,
    /// Ops that take the location of another, the taker first.
    shared: Vec<(OpId, OpId)>,
}

impl Locations<'_> {
    pub fn is_defined(&self, name: &str) -> bool {
        self.aliases.contains_key(name)
    }
}

impl<'a> Parser<'a> {
    pub(super) fn location_alias(&mut self, name: &'a str) -> Parsed {
        self.locations.parts = 0;
        let location = self.trailing_location(None)?;
        let alias = match (self.locations.parts, location) {
            (parts @ ..=MAX_PARTS, location) => (location, parts),
            (_, location) => (location.name().map_or(Location::Unknown, named), 1),
        };
        self.locations.aliases.insert(name, alias);
        Ok(())
    }

    /// An optional `loc(...)` after `op`, or after something whose location is not kept.
    pub fn trailing_location(&mut self, op: Option<OpId>) -> Parsed<Location> {
        if !self.eat("loc") {
            return Ok(Location::Unknown);
        }
        self.expect("(")?;
        let start = self.position;
        let location = if self.at("#") {
            let name = self.marked(b'#', "an alias")?;
            self.locations.deferred.extend(op.map(|op| (op, name, start)));
            self.aliased_location(name).unwrap_or_default()
        } else {
            self.location()?
        };
        self.expect(")").map(|()| location)
    }

    /// Gives `op`, which the text only implies, the location of `other`.
    pub fn share_location(&mut self, op: OpId, other: OpId) {
        self.locations.shared.push((op, other));
    }

    pub(super) fn resolve_locations(&mut self) -> Parsed {
        for (op, name, position) in std::mem::take(&mut self.locations.deferred) {
            let location = self.aliased_location(name);
            self.module[op].location =
                location.ok_or_else(|| self.undefined_alias(name, position))?;
        }
        for &(op, other) in &self.locations.shared {
            if self.module[op].location == Location::Unknown {
                self.module[op].location = self.module[other].location.clone();
            }
        }
        Ok(())
    }

    fn aliased_location(&mut self, name: &str) -> Option<Location> {
        let (location, parts) = self.locations.aliases.get(name)?;
        self.locations.parts = self.locations.parts.saturating_add(*parts);
        Some(location.clone())
    }

    fn location(&mut self) -> Parsed<Location> {
        let start = self.position;
        self.locations.parts = self.locations.parts.saturating_add(1);
        self.nested(|parser| match parser.peek() {
            b'#' => {
                let name = parser.marked(b'#', "an alias")?;
                parser.aliased_location(name).ok_or_else(|| parser.undefined_alias(name, start))
            }
            b'"' => parser.name_or_file_location(),
            _ if parser.eat("unknown") => Ok(Location::Unknown),
            _ if parser.eat("callsite") => parser.call_site(),
            _ if parser.eat("fused") => {
                parser.opaque_text("")?;
                Ok(Location::Fused(parser.list("[]", Self::location)?.into()))
            }
            _ => Err(parser.expected("a location")),
        })
    }

    fn call_site(&mut self) -> Parsed<Location> {
        self.expect("(")?;
        let callee = self.location()?.into();
        self.expect("at")?;
        let caller = self.location()?.into();
        self.expect(")")?;
        Ok(Location::CallSite { callee, caller })
    }

    fn name_or_file_location(&mut self) -> Parsed<Location> {
        let name: Arc<str> = String::from_utf8_lossy(&self.string()?).into();
        if self.eat(":") {
            let line = self.unsigned()?;
            let column = if self.eat(":") { self.unsigned()? } else { 0 };
            if self.eat("to") {
                // Only the start of a range is kept.
                self.advance(self.run(0, |byte| byte.is_ascii_digit() || byte == b':'));
            }
            return Ok(Location::File { path: name, line, column });
        }
        let mut child = Location::Unknown;
        if self.eat("(") {
            child = self.location()?;
            self.expect(")")?;
        }
        Ok(Location::Name { name, child: child.into() })
    }
}

fn named(name: &str) -> Location {
    Location::Name { name: name.into(), child: Arc::default() }
}
