//! The constant data on ops.

use std::sync::Arc;

use crate::{Elements, Type};

/// Cheap to clone.
#[derive(Clone, Debug, PartialEq)]
pub enum Attribute {
    Unit,
    Bool(bool),
    Integer(i128, Type),
    Float(f64, Type),
    /// Any bytes.
    String(Arc<[u8]>),
    Type(Type),
    /// `@outer::@inner`.
    Symbol(Arc<[Arc<str>]>),
    Array(Arc<[Attribute]>),
    /// `array<i64: 1, 2>`.
    DenseArray(Type, Arc<[Attribute]>),
    Dictionary(Dictionary),
    Elements(Arc<Elements>),
    /// `#stablehlo<comparison_direction LT>`.
    Enum {
        dialect: Arc<str>,
        kind: Arc<str>,
        case: Arc<str>,
    },
    /// A dialect's attribute with named fields: `#stablehlo.dot<lhs_contracting_dimensions = [1]>`.
    /// Convolution dimensions have the fields of their `raw` form, however they were written.
    Record {
        name: Arc<str>,
        fields: Dictionary,
    },
    /// `#tf_type.func<@name, {...}>`. The name may be empty.
    Function {
        name: Arc<str>,
        attributes: Dictionary,
    },
    /// Any other attribute, as it is printed.
    Opaque(Arc<str>),
    /// Any other attribute that has a type: `#tf_type<tensor_proto : "0x..."> : tensor<2xi8>`.
    Typed(Arc<str>, Type),
}

impl Attribute {
    pub fn string(text: &str) -> Self {
        Self::String(text.as_bytes().into())
    }

    pub fn symbol(name: &str) -> Self {
        Self::Symbol([name.into()].into())
    }

    /// An integer of a signless type.
    pub fn integer(value: i64, bits: u32) -> Self {
        Self::Integer(value.into(), Type::signless(bits))
    }

    /// `array<i64: 1, 2>`, or the like with another width.
    pub fn integers(values: &[i64], bits: u32) -> Self {
        let items = values.iter().map(|&value| Self::integer(value, bits));
        Self::DenseArray(Type::signless(bits), items.collect())
    }

    /// The type of a number or of a constant tensor.
    pub fn value_type(&self) -> Option<Type> {
        match self {
            Self::Bool(_) => Some(Type::signless(1)),
            Self::Integer(_, ty) | Self::Float(_, ty) | Self::Typed(_, ty) => Some(ty.clone()),
            Self::Elements(elements) => Some(elements.ty.clone()),
            _ => None,
        }
    }

    pub fn as_bool(&self) -> Option<bool> {
        match *self {
            Self::Bool(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_int(&self) -> Option<i64> {
        match *self {
            Self::Integer(value, _) => value.try_into().ok(),
            Self::Bool(value) => Some(value.into()),
            _ => None,
        }
    }

    pub fn as_float(&self) -> Option<f64> {
        match *self {
            Self::Float(value, _) => Some(value),
            _ => None,
        }
    }

    /// A string, or the case of an enum.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(bytes) => str::from_utf8(bytes).ok(),
            Self::Enum { case, .. } => Some(case),
            _ => None,
        }
    }

    pub fn as_type(&self) -> Option<&Type> {
        match self {
            Self::Type(ty) => Some(ty),
            _ => None,
        }
    }

    /// The name in `@name` or in `#tf_type.func<@name, {...}>`.
    pub fn as_symbol(&self) -> Option<&str> {
        match self {
            Self::Symbol(path) if path.len() == 1 => Some(&path[0]),
            Self::Function { name, .. } if !name.is_empty() => Some(name),
            _ => None,
        }
    }

    pub fn as_array(&self) -> Option<&[Attribute]> {
        match self {
            Self::Array(items) | Self::DenseArray(_, items) => Some(items),
            _ => None,
        }
    }

    pub fn as_elements(&self) -> Option<&Elements> {
        match self {
            Self::Elements(elements) => Some(elements),
            _ => None,
        }
    }

    /// An entry of a dictionary, or a field of a record.
    pub fn field(&self, name: &str) -> Option<&Attribute> {
        match self {
            Self::Dictionary(fields) | Self::Record { fields, .. } => fields.get(name),
            _ => None,
        }
    }

    /// Integers or booleans, from an array or from dense elements in row-major order.
    pub fn to_ints(&self) -> Option<Vec<i64>> {
        match self {
            Self::Elements(elements) => elements.to_ints(),
            _ => self.as_array()?.iter().map(Self::as_int).collect(),
        }
    }
}

impl From<Elements> for Attribute {
    fn from(elements: Elements) -> Self {
        Self::Elements(elements.into())
    }
}

/// Named attributes, sorted by name as MLIR keeps them. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Dictionary(Option<Arc<Vec<Entry>>>);

type Entry = (Arc<str>, Attribute);

impl Dictionary {
    pub fn get(&self, name: &str) -> Option<&Attribute> {
        self.position(name).ok().map(|position| &self.entries()[position].1)
    }

    /// Returns the attribute that had this name, if one did.
    pub fn insert(&mut self, name: impl Into<Arc<str>>, value: Attribute) -> Option<Attribute> {
        let name = name.into();
        match self.position(&name) {
            Ok(position) => Some(std::mem::replace(&mut self.entries_mut()[position].1, value)),
            Err(position) => {
                self.entries_mut().insert(position, (name, value));
                None
            }
        }
    }

    pub fn remove(&mut self, name: &str) -> Option<Attribute> {
        self.position(name).ok().map(|position| self.entries_mut().remove(position).1)
    }

    pub fn len(&self) -> usize {
        self.entries().len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries().is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Attribute)> + Clone {
        self.entries().iter().map(|(name, value)| (&**name, value))
    }

    fn position(&self, name: &str) -> Result<usize, usize> {
        self.entries().binary_search_by(|(key, _)| (**key).cmp(name))
    }

    fn entries(&self) -> &[Entry] {
        self.0.as_ref().map_or(&[], |entries| entries)
    }

    fn entries_mut(&mut self) -> &mut Vec<Entry> {
        // Most dictionaries that are built an entry at a time get one or two entries.
        Arc::make_mut(self.0.get_or_insert_with(|| Vec::with_capacity(2).into()))
    }
}

impl PartialEq for Dictionary {
    fn eq(&self, other: &Self) -> bool {
        self.entries() == other.entries()
    }
}

/// Of entries with one name, the first is kept.
impl<Name: Into<Arc<str>>> FromIterator<(Name, Attribute)> for Dictionary {
    fn from_iter<I: IntoIterator<Item = (Name, Attribute)>>(entries: I) -> Self {
        let entries = entries.into_iter().map(|(name, value)| (name.into(), value));
        let mut entries: Vec<_> = entries.collect();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.dedup_by(|a, b| a.0 == b.0);
        Self((!entries.is_empty()).then(|| entries.into()))
    }
}

impl IntoIterator for Dictionary {
    type Item = (Arc<str>, Attribute);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.map(Arc::unwrap_or_clone).unwrap_or_default().into_iter()
    }
}
