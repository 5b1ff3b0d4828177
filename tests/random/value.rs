//! What is known of a value while a program is written.

use std::fmt;
use std::ops::Deref;

use devplace::DType;

/// The oracle is slow.
const MOST_ELEMENTS: usize = 6000;

#[derive(Clone, Copy, PartialEq)]
pub enum Size {
    Fixed(usize),
    /// In a call, all of one symbol are equal. They may be 0.
    Open {
        symbol: usize,
        most: usize,
    },
}

pub const LARGEST_BATCH: usize = 6;
pub const BATCH: Size = Size::Open { symbol: usize::MAX, most: LARGEST_BATCH };
pub const LENGTH: Size = Size::Open { symbol: usize::MAX - 1, most: LARGEST_BATCH };
/// As of a mask that may be shared: only the call shows whether it is broadcast.
pub const BATCH_OR_1: Size = Size::Open { symbol: usize::MAX - 2, most: LARGEST_BATCH };

#[derive(Clone)]
pub struct Type {
    pub dtype: DType,
    pub shape: Vec<Size>,
    /// No element has a larger magnitude.
    pub bound: f64,
    /// `resource` or `variant`, for a handle or a list of such tensors.
    pub holder: Option<&'static str>,
    /// Whether the text leaves its shape to be inferred.
    pub is_unranked: bool,
}

#[derive(Clone)]
pub struct Value {
    pub id: usize,
    pub ty: Type,
}

impl Size {
    pub fn fixed(self) -> Option<usize> {
        if let Self::Fixed(size) = self { Some(size) } else { None }
    }

    pub fn most(self) -> usize {
        let (Self::Fixed(most) | Self::Open { most, .. }) = self;
        most
    }
}

pub fn fixed(shape: &[usize]) -> Vec<Size> {
    shape.iter().copied().map(Size::Fixed).collect()
}

/// Up to here a type has every whole number, so the order of a sum does not matter.
pub fn exact_up_to(dtype: DType) -> f64 {
    match dtype {
        DType::I8 => 127.0,
        DType::BF16 => 256.0,
        DType::F16 => 2048.0,
        _ => 16e6,
    }
}

impl Type {
    pub fn new(dtype: DType, shape: Vec<Size>, bound: f64) -> Self {
        Self { dtype, shape, bound, holder: None, is_unranked: false }
    }

    pub fn shaped(&self, shape: Vec<Size>) -> Self {
        Self::new(self.dtype, shape, self.bound)
    }

    pub fn within(&self, bound: f64) -> Self {
        Self::new(self.dtype, self.shape.clone(), bound)
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn fixed_shape(&self) -> Option<Vec<usize>> {
        self.shape.iter().map(|size| size.fixed()).collect()
    }

    pub fn is_fixed(&self) -> bool {
        self.fixed_shape().is_some()
    }

    pub fn is_handle(&self) -> bool {
        self.holder == Some("resource")
    }

    pub fn is_float(&self) -> bool {
        matches!(self.dtype, DType::F16 | DType::BF16 | DType::F32 | DType::F64)
    }

    pub fn is_tractable(&self) -> bool {
        let elements: usize = self.shape.iter().map(|size| size.most()).product();
        self.bound <= exact_up_to(self.dtype) && elements <= MOST_ELEMENTS && self.rank() <= 5
    }

    pub fn broadcasts_to(&self, shape: &[Size]) -> bool {
        let mut pairs = self.shape.iter().rev().zip(shape.iter().rev());
        let fits =
            |(&own, &to)| own == to || own == Size::Fixed(1) || (own, to) == (BATCH_OR_1, BATCH);
        self.rank() <= shape.len() && pairs.all(fits)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(holder) = self.holder {
            return write!(f, "tensor<!tf_type.{holder}<{}>>", self.within(self.bound));
        }
        let size = |size: &Size| size.fixed().map_or("?x".into(), |size| format!("{size}x"));
        let element = match self.dtype {
            DType::Bool => "i1".into(),
            DType::String => "!tf_type.string".into(),
            number => number.to_string(),
        };
        let shape: String = self.shape.iter().map(size).collect();
        write!(f, "tensor<{}{element}>", if self.is_unranked { "*x" } else { &shape })
    }
}

impl Deref for Value {
    type Target = Type;

    fn deref(&self) -> &Type {
        &self.ty
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "%v{}", self.id)
    }
}

pub fn listed(all: impl IntoIterator<Item = impl ToString>) -> String {
    all.into_iter().map(|one| one.to_string()).collect::<Vec<_>>().join(", ")
}

pub fn types(values: &[Value]) -> String {
    listed(values.iter().map(|value| &value.ty))
}

pub fn declared(values: &[Value]) -> String {
    listed(values.iter().map(|value| format!("{value}: {}", value.ty)))
}
