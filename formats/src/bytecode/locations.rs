//! Locations. They chain the frames of Python's stack, so a long one is cut and not refused.

use std::sync::Arc;

use devplace_ir::{Location, MAX_NESTING};

use super::Decoded;
use super::cursor::Cursor;
use super::entries::Entries;

/// A location with more parts keeps only its name, as it does in text.
const MAX_PARTS: usize = 256;

impl Entries<'_> {
    pub fn location(&mut self, from: &mut Cursor) -> Decoded<Location> {
        self.nested_location(from, 0, &mut 0)
    }

    /// Adds the location's parts to `total`.
    fn nested_location(
        &mut self,
        from: &mut Cursor,
        depth: usize,
        total: &mut usize,
    ) -> Decoded<Location> {
        let index = from.unsigned()?;
        let entry = from.item(&self.sections.attributes, index)?;
        if depth > MAX_NESTING || entry.dialect.as_deref() != Some("builtin") {
            return Ok(Location::Unknown);
        }
        if !self.locations.contains_key(&index) {
            // What a location finds if it contains itself.
            self.locations.insert(index, (Location::Unknown, 1));
            let mut parts = 1;
            let location = self.decode_location(entry.data, depth + 1, &mut parts)?;
            let kept =
                if parts > MAX_PARTS { (name_alone(&location), 1) } else { (location, parts) };
            self.locations.insert(index, kept);
        }
        let (location, parts) = &self.locations[&index];
        *total += parts;
        Ok(location.clone())
    }

    fn decode_location(
        &mut self,
        mut data: Cursor,
        depth: usize,
        parts: &mut usize,
    ) -> Decoded<Location> {
        let data = &mut data;
        let mut inner =
            |this: &mut Self, data: &mut Cursor| this.nested_location(data, depth, parts);
        Ok(match data.unsigned()? {
            10 => Location::CallSite {
                callee: inner(self, data)?.into(),
                caller: inner(self, data)?.into(),
            },
            11 => file_location(self.name(data)?, &[data.unsigned()?, data.unsigned()?]),
            12 | 13 => Location::Fused(data.list(|data| inner(self, data))?.into()),
            14 => Location::Name { name: self.name(data)?, child: inner(self, data)?.into() },
            15 => Location::Unknown,
            22 => file_location(self.name(data)?, &data.list(Cursor::unsigned)?),
            _ => return Err(data.fault("a location is expected")),
        })
    }
}

/// Of a range, only the start is kept.
fn file_location(path: Arc<str>, numbers: &[u64]) -> Location {
    let number = |index| numbers.get(index).map_or(0, |&number: &u64| number as u32);
    Location::File { path, line: number(0), column: number(1) }
}

/// Shares the name, which may be long.
fn name_alone(location: &Location) -> Location {
    match location {
        Location::Name { name, .. } if !name.ends_with(':') => {
            Location::Name { name: name.clone(), child: Arc::default() }
        }
        Location::CallSite { callee, .. } => name_alone(callee),
        Location::Fused(parts) => {
            parts.iter().map(name_alone).find(|part| *part != Location::Unknown).unwrap_or_default()
        }
        _ => Location::Unknown,
    }
}
