//! Text files, and places in them.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use crate::Diagnostic;

/// The text of a file and the name that messages give it. Cheap to clone.
#[derive(Clone)]
pub struct Source(Arc<(String, String)>);

impl Source {
    pub fn new(name: impl Into<String>, text: String) -> Self {
        Self(Arc::new((name.into(), text)))
    }

    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        Self::from_read(path.display().to_string(), std::fs::read_to_string(path))
    }

    pub fn read_standard_input() -> Result<Self, Diagnostic> {
        Self::from_read("<stdin>".into(), std::io::read_to_string(std::io::stdin()))
    }

    fn from_read(name: String, text: std::io::Result<String>) -> Result<Self, Diagnostic> {
        match text {
            Ok(text) => Ok(Self::new(name, text)),
            Err(error) if error.kind() == std::io::ErrorKind::InvalidData => {
                Err(Diagnostic::new(format!("{name} is not UTF-8 text"))
                    .help("if it is text in another encoding, such as UTF-16, save it as UTF-8"))
            }
            Err(error) => Err(Diagnostic::new(format!("cannot read {name}: {error}"))),
        }
    }

    pub fn name(&self) -> &str {
        &self.0.0
    }

    /// The text without its byte-order mark.
    pub fn text(&self) -> &str {
        self.0.1.trim_start_matches('\u{feff}')
    }

    /// The place of a range of bytes of [`Self::text`].
    pub fn span(&self, range: Range<usize>) -> Span {
        Span { source: self.clone(), range }
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A piece of a [`Source`].
#[derive(Clone, Debug)]
pub struct Span {
    source: Source,
    range: Range<usize>,
}

/// The first line of a span, which is all that a message shows.
pub(crate) struct Excerpt<'a> {
    pub file: &'a str,
    pub line: &'a str,
    pub line_number: usize,
    pub range: Range<usize>,
}

impl Span {
    pub(crate) fn excerpt(&self) -> Excerpt<'_> {
        // One line may hold megabytes of weights.
        const SHOWN_AFTER_START: usize = 120;
        let text = self.source.text();
        let start = text.floor_char_boundary(self.range.start.min(text.trim_end().len()));
        let line_start = text[..start].rfind('\n').map_or(0, |newline| newline + 1);
        let shown = &text[line_start..text.floor_char_boundary(start + SHOWN_AFTER_START)];
        let line = shown.lines().next().unwrap_or_default();
        let within = |offset: usize| line.floor_char_boundary(offset - line_start);
        Excerpt {
            file: self.source.name(),
            line,
            line_number: 1 + text[..line_start].matches('\n').count(),
            range: within(start)..within(self.range.end.max(start)),
        }
    }
}

impl Excerpt<'_> {
    /// A note on a character at the mark that does not look like what it is.
    pub fn unseen(&self) -> Option<String> {
        let marked = self.line[self.range.start..].chars().next()?;
        let what = match marked {
            _ if self.line.contains('\0') => {
                return Some("the line has zero bytes; if it is UTF-16, save it as UTF-8".into());
            }
            '\u{1b}' => "the start of a terminal's colour code",
            '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => "which is invisible",
            '‘' | '’' | '“' | '”' => "a typographic quote",
            _ if marked.is_whitespace() && !marked.is_ascii() => "which only looks like a space",
            _ => return None,
        };
        Some(format!("the character here is U+{:04X}, {what}", u32::from(marked)))
    }
}
