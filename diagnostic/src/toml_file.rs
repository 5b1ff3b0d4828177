//! TOML files, with errors as diagnostics.

use serde::de::DeserializeOwned;

use crate::{Diagnostic, Source};

/// Reads `source` as a `T`. An unknown key or choice gets the nearest known one as its fix.
pub fn parse_toml<T: DeserializeOwned>(source: &Source) -> Result<T, Diagnostic> {
    toml::from_str(source.text()).map_err(|error| {
        let span = error.span().map(|range| source.span(range));
        let message = error.message();
        let Some(rest) = message.strip_prefix("unknown ") else {
            return Diagnostic::new(message).at(&span);
        };
        // serde writes "unknown field `a`, expected one of `b`, `c`".
        let mut quoted = rest.split('`').skip(1).step_by(2);
        let word = quoted.next().unwrap_or_default();
        Diagnostic::new(message.replacen("unknown field", "unknown key", 1).replacen(
            "unknown variant",
            "unknown choice",
            1,
        ))
        .at(&span)
        .suggest(word, quoted)
    })
}
