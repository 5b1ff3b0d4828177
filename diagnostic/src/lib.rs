//! Errors that name the cause, the place and the fix.

mod source;
mod toml_file;

use std::fmt;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

pub use source::{Source, Span};
pub use toml_file::parse_toml;

/// A problem with the user's input. Boxed, so that `Result`s that carry it stay small.
#[derive(Clone, Debug)]
pub struct Diagnostic(Box<Parts>);

#[derive(Clone, Debug, Default)]
struct Parts {
    message: String,
    labels: Vec<(Span, String)>,
    notes: Vec<String>,
    help: Option<String>,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Parts { message: message.into(), ..Parts::default() }))
    }

    /// Points at the text at fault, if there is any.
    pub fn at<'a>(self, span: impl Into<Option<&'a Span>>) -> Self {
        self.label(span, "")
    }

    /// Points at a piece of text and says what it has to do with the problem.
    pub fn label<'a>(mut self, span: impl Into<Option<&'a Span>>, text: impl Into<String>) -> Self {
        self.0.labels.extend(span.into().map(|span| (span.clone(), text.into())));
        self
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.0.notes.push(note.into());
        self
    }

    /// Says how to fix the problem.
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    /// Offers the nearest of `known` as the fix, if one looks like a respelling of `word`.
    pub fn suggest<'a>(self, word: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        match nearest(word, known) {
            Some(name) => self.help(format!("did you mean `{name}`?")),
            None => self,
        }
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The text for a terminal, with ANSI colours.
    pub fn coloured(&self) -> String {
        self.render(&Renderer::styled())
    }

    fn render(&self, renderer: &Renderer) -> String {
        let Parts { message, labels, notes, help } = &*self.0;
        let excerpts: Vec<_> = labels.iter().map(|(span, text)| (span.excerpt(), text)).collect();
        let snippets = excerpts.iter().map(|(excerpt, text)| {
            let label = Some(text.as_str()).filter(|text| !text.is_empty());
            Snippet::source(excerpt.line)
                .line_start(excerpt.line_number)
                .path(excerpt.file)
                .annotation(AnnotationKind::Primary.span(excerpt.range.clone()).label(label))
        });
        let unseen = excerpts.first().and_then(|(excerpt, _)| excerpt.unseen());
        let group = Level::ERROR
            .primary_title(message)
            .elements(snippets)
            .elements(unseen.map(|note| Level::NOTE.message(note)))
            .elements(notes.iter().map(|note| Level::NOTE.message(printable(note))))
            .elements(help.iter().map(|help| Level::HELP.message(printable(help))));
        renderer.render(&[group])
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.render(&Renderer::plain()))
    }
}

impl std::error::Error for Diagnostic {}

/// `text` with control characters escaped, so that a user's name cannot drive the terminal.
pub fn printable(text: &str) -> String {
    let shown = |c: char| if c.is_control() { c.escape_default().collect() } else { c.to_string() };
    text.chars().map(shown).collect()
}

fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // A comparison takes the product of the lengths, and nobody types so much.
    const LONGEST: usize = 512;
    let word = Some(word).filter(|word| word.len() <= LONGEST)?.to_lowercase();
    known
        .into_iter()
        .filter(|name| name.len().abs_diff(word.len()) <= name.len().min(LONGEST))
        .map(|name| (strsim::damerau_levenshtein(&word, &name.to_lowercase()), name))
        .filter(|&(distance, name)| distance <= (name.len() / 3).max(1))
        .min()
        .map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shows_file_line_column_and_snippet() {
        let source = Source::new("a.mlir", "\u{feff}first\r\nsecond wrong line\r\n".into());
        let start = source.text().find("wrong").unwrap();
        let text = Diagnostic::new("bad").at(&source.span(start..start + 5)).to_string();
        assert!(text.contains("a.mlir:2:8"), "{text}");
        assert!(text.contains("2 | second wrong line\n"), "{text}");
    }

    #[test]
    fn a_long_line_is_cut_and_the_end_of_the_file_can_be_marked() {
        let source = Source::new("a.mlir", format!("one\n{}", "é0".repeat(100_000)));
        let end = source.text().len();
        for range in [4..end, 5..6, end..end, end..end + 9] {
            let text = Diagnostic::new("bad").at(&source.span(range)).to_string();
            assert!(text.contains("a.mlir:2:") && text.len() < 1000, "{text}");
        }
    }

    #[test]
    fn suggests_only_near_names() {
        assert_eq!(nearest("stratgey", ["strict", "strategy"]), Some("strategy"));
        assert_eq!(nearest("colour", ["strict", "strategy"]), None);
        let long = "a".repeat(100_000);
        assert_eq!(nearest(&long[1..], [&*long]), None);
    }
}
