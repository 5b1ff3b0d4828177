//! Messages as text.

use std::fmt::{self, Display, Write};

use super::{Field, Message};

#[derive(Default)]
pub(crate) struct Printer {
    text: String,
    indent: usize,
}

pub(crate) fn print(message: &impl Message) -> String {
    let mut printer = Printer::default();
    message.print_fields(&mut printer);
    printer.text
}

impl Printer {
    pub(super) fn scalar(&mut self, field: &Field, value: impl Display) {
        self.line(format_args!("{}: {value}", field.name));
    }

    pub(super) fn message(&mut self, field: &Field, message: &impl Message) {
        self.line(format_args!("{} {{", field.name));
        self.indent += 2;
        message.print_fields(self);
        self.indent -= 2;
        self.line("}");
    }

    fn line(&mut self, line: impl Display) {
        writeln!(self.text, "{:1$}{line}", "", self.indent).expect("a string takes any text");
    }
}

/// A literal that is all ASCII.
pub(super) fn quoted(bytes: &[u8]) -> impl Display {
    fmt::from_fn(move |f| {
        f.write_char('"')?;
        for &byte in bytes {
            match byte {
                b' '..=b'~' if byte != b'"' && byte != b'\\' => f.write_char(byte.into())?,
                _ => write!(f, "\\{byte:03o}")?,
            }
        }
        f.write_char('"')
    })
}
