//! `dense_resource<name>`, whose bytes are in the metadata at the end of the file.

use std::sync::Arc;

use devplace_tensor::{Bytes, DType, element_count};
use foldhash::HashMap;

use super::{Parsed, Parser};
use crate::elements::Number;
use crate::{Attribute, ElementsData};

/// A blob starts with its alignment, as 32 bits.
const ALIGNMENT_BYTES: usize = 4;

/// The position of each blob, and its bytes once they are read: all its users share them.
pub(super) type Blobs = HashMap<Arc<str>, (usize, Option<Bytes>)>;

impl Parser<'_> {
    pub(super) fn dense_resource(&mut self) -> Parsed<Attribute> {
        self.expect("<")?;
        let start = self.position;
        let name = self.name("the name of a resource")?;
        self.expect(">")?;
        let mut elements = self.elements_type()?;
        let end = self.position;
        // A printer that leaves a blob out writes `__elided__`, or only its name.
        if let Some(bytes) = self.blob(&name)? {
            self.unfold(bytes.len(), start)?;
            let (ty, count) = (&elements.ty, element_count(&elements.shape()));
            let size =
                Number::in_element(ty.element()).map(|(number, parts)| number.size() * parts);
            let fits = |size: usize| [size, size.saturating_mul(count)].contains(&bytes.len());
            if !size.is_some_and(fits) {
                let message =
                    format!("the {} bytes of this resource do not make a {ty}", bytes.len());
                return Err(self.error_at(start, message));
            }
            elements.data = ElementsData::Numbers(match ty.dtype() {
                Some(DType::Bool) => {
                    bytes.iter().map(|&byte| byte.min(1)).collect::<Vec<_>>().into()
                }
                _ => bytes,
            });
        }
        self.position = end;
        Ok(elements.into())
    }

    fn blob(&mut self, name: &str) -> Parsed<Option<Bytes>> {
        let mut blobs = match self.blobs.take() {
            Some(blobs) => blobs,
            None => self.find_blobs()?,
        };
        if let Some((position, unread @ None)) = blobs.get_mut(name) {
            self.position = *position;
            *unread = Some(self.hex_bytes(ALIGNMENT_BYTES)?.into());
        }
        Ok(self.blobs.insert(blobs).get(name).and_then(|(_, bytes)| bytes.clone()))
    }

    /// Looks ahead to the metadata. It starts a line, which no part of a string or comment does.
    fn find_blobs(&mut self) -> Parsed<Blobs> {
        let chunk = &self.text[self.start..];
        let starts_line = |&offset: &usize| {
            let before = chunk[..offset].trim_end_matches([' ', '\t']);
            before.is_empty() || before.ends_with(['\n', '\r'])
        };
        let mut blobs = Blobs::default();
        for offset in memchr::memmem::find_iter(chunk.as_bytes(), "{-#").filter(starts_line) {
            self.position = self.start + offset;
            blobs.extend(self.file_metadata()?);
        }
        Ok(blobs)
    }

    /// `{-# ... #-}`.
    pub(super) fn file_metadata(&mut self) -> Parsed<Blobs> {
        let mut blobs = Blobs::default();
        self.expect("{-#")?;
        if !self.at("#-}") {
            self.separated(|parser| parser.metadata_entry(&mut blobs))?;
        }
        self.expect("#-}").map(|()| blobs)
    }

    fn metadata_entry(&mut self, blobs: &mut Blobs) -> Parsed {
        let name = self.name("the name of a resource")?;
        self.expect(":")?;
        match self.peek() {
            b'{' => drop(self.nested(|p| p.list("{}", |p| p.metadata_entry(blobs)))?),
            b'"' => {
                blobs.insert(name, (self.position, None));
                self.advance(self.string_length()?);
            }
            _ => drop(self.word("a resource")?),
        }
        Ok(())
    }
}
