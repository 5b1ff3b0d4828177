//! TensorFlow's protocol buffers, in binary and as text.
//!
//! [`messages`] declares each message once. `prost` derives the binary form from that, and the
//! text form follows the [`Field`]s that the same declaration lists. Fields that are not declared
//! are skipped in both forms.

mod messages;
mod parse;
mod print;

use bytes::Bytes;

pub(crate) use messages::*;
pub(crate) use parse::parse;
pub(crate) use print::{Printer, print};

/// The name of each value of an enum, or `None` for a number that has none.
pub(crate) struct Enum {
    pub name: fn(i32) -> Option<String>,
    pub number: fn(&str) -> Option<i32>,
}

pub(crate) struct Field {
    name: &'static str,
    tag: u32,
    kind: Kind,
    values: Option<&'static Enum>,
}

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Bool,
    Integer { least: i128, greatest: i128 },
    Float,
    Double,
    Bytes,
    Message(fn() -> &'static [Field]),
}

/// What a field can hold.
pub(crate) trait Value {
    const KIND: Kind;

    fn print(&self, field: &Field, printer: &mut Printer);
}

pub(crate) trait Message: prost::Message + Default {
    fn fields() -> &'static [Field];

    fn print_fields(&self, printer: &mut Printer);
}

macro_rules! integers {
    ($($ty:ty),*) => {$(
        impl Value for $ty {
            const KIND: Kind =
                Kind::Integer { least: <$ty>::MIN as i128, greatest: <$ty>::MAX as i128 };

            fn print(&self, field: &Field, printer: &mut Printer) {
                match field.values.and_then(|values| (values.name)(*self as i32)) {
                    Some(name) => printer.scalar(field, name),
                    None => printer.scalar(field, self),
                }
            }
        }
    )*};
}

integers!(i32, i64, u32, u64);

macro_rules! values {
    ($($ty:ty: $kind:ident, |$value:ident| $text:expr;)*) => {$(
        impl Value for $ty {
            const KIND: Kind = Kind::$kind;

            fn print(&self, field: &Field, printer: &mut Printer) {
                let $value = self;
                printer.scalar(field, $text);
            }
        }
    )*};
}

values! {
    bool: Bool, |value| value;
    f32: Float, |value| format_args!("{value:?}");
    f64: Double, |value| format_args!("{value:?}");
    String: Bytes, |text| print::quoted(text.as_bytes());
    Bytes: Bytes, |bytes| print::quoted(bytes);
}

impl<T: Value> Value for Vec<T> {
    const KIND: Kind = T::KIND;

    fn print(&self, field: &Field, printer: &mut Printer) {
        self.iter().for_each(|item| item.print(field, printer));
    }
}

impl<T: Value> Value for Option<T> {
    const KIND: Kind = T::KIND;

    fn print(&self, field: &Field, printer: &mut Printer) {
        self.iter().for_each(|item| item.print(field, printer));
    }
}

impl<T: Value> Value for Box<T> {
    const KIND: Kind = T::KIND;

    fn print(&self, field: &Field, printer: &mut Printer) {
        T::print(self, field, printer);
    }
}

/// A field is `name: Type = tag (what prost needs to know)`, and for an enum `of NAMES`.
macro_rules! declare {
    ($($(#[$doc:meta])* $message:ident {
        $($name:ident: $ty:ty = $tag:tt ($($prost:tt)*) $(of $values:ident)?,)*
    })*) => {$(
        $(#[$doc])*
        #[derive(Clone, PartialEq, prost::Message)]
        pub(crate) struct $message {
            $(#[prost($($prost)*, tag = $tag)] pub $name: $ty,)*
        }

        impl Message for $message {
            fn fields() -> &'static [Field] {
                const FIELDS: &[Field] = &[$(Field {
                    name: super::without_raw_prefix(stringify!($name)),
                    tag: $tag,
                    kind: <$ty>::KIND,
                    values: [$(Some(&$values),)? None][0],
                }),*];
                FIELDS
            }

            fn print_fields(&self, printer: &mut Printer) {
                let mut fields = Self::fields().iter();
                $(if let Some(field) = fields.next().filter(|_| self.$name != <$ty>::default()) {
                    self.$name.print(field, printer);
                })*
            }
        }

        impl Value for $message {
            const KIND: Kind = Kind::Message(Self::fields);

            fn print(&self, field: &Field, printer: &mut Printer) {
                printer.message(field, self);
            }
        }
    )*};
}
use declare;

const fn without_raw_prefix(name: &str) -> &str {
    match name.as_bytes() {
        [b'r', b'#', ..] => name.split_at(2).1,
        _ => name,
    }
}
