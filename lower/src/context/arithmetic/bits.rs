//! Functions of the bits of integers and floats.

use devplace_prim::{Binary, Dim, NodeId, Reduction};
use devplace_tensor::DType;

use super::Term;
use crate::context::{Context, Result, invalid};

impl Context<'_> {
    /// The same bits as `dtype`. The parts of a wider element lie along a last axis, low ones first.
    pub fn bitcast(&mut self, x: NodeId, dtype: DType) -> Result<NodeId> {
        let from = self.dtype(x);
        if from == dtype {
            return Ok(x);
        }
        if !from.is_number() || !dtype.is_number() {
            return invalid(format!("the bits of {from} cannot be read as {dtype}"));
        }
        let (mut shape, to) = (self.shape(x), dtype.unsigned());
        let mut bits = self.formula([x], |[x]| x.bitcast(from.unsigned()))?;
        if from.size() > to.size() {
            let parts = self.graph.iota(from.unsigned(), (from.size() / to.size()).into())?;
            shape.push(1.into());
            bits = self.reshape(bits, shape)?;
            bits =
                self.formula([bits, parts], |[x, part]| (x >> (part * to.bits() as f64)).to(to))?;
        } else if from.size() < to.size() {
            let count = Dim::from(to.size() / from.size());
            let demand = "the last axis must hold the parts of one element";
            self.graph.require_equal(&shape.pop().unwrap_or_default(), &count, demand)?;
            let parts = self.graph.iota(to, count)?;
            bits =
                self.formula([bits, parts], |[x, part]| x.to(to) << (part * from.bits() as f64))?;
            bits = self.reduce(Reduction::Sum, bits, &[shape.len()])?;
        }
        self.formula([bits], |[bits]| bits.bitcast(dtype))
    }
}

impl Term<'_> {
    fn signed_bits(self) -> Self {
        self.bitcast(self.dtype().signed())
    }

    /// Every bit but the sign's.
    fn magnitude_mask(self) -> Self {
        self.int((1 << (self.dtype().bits() - 1)) - 1)
    }

    pub fn is_nan(self) -> Self {
        self.ne(self)
    }

    pub fn is_infinite(self) -> Self {
        self.abs().eq(f64::INFINITY)
    }

    pub fn is_finite(self) -> Self {
        self.abs().lt(f64::INFINITY)
    }

    /// Also for -0.
    pub fn is_negative(self) -> Self {
        self.signed_bits().lt(0.0)
    }

    /// This value, negated where `other` is negative.
    pub fn times_sign_of(self, other: Self) -> Self {
        other.is_negative().select(-self, self)
    }

    /// To the nearest whole number. Ties go away from zero.
    pub fn round_away(self) -> Self {
        let whole = self.abs().floor();
        whole.unless((self.abs() - whole).ge(0.5), whole + 1.0).times_sign_of(self)
    }

    /// Integers in IEEE 754's total order of floats, from -NaN to NaN, with -0 before 0.
    pub fn total_order(self) -> Self {
        let bits = self.signed_bits();
        bits.unless(bits.lt(0.0), bits ^ bits.magnitude_mask())
    }

    /// How many floats lie between this one and zero, with its sign. Every NaN is the greatest.
    pub fn ordinal(self) -> Self {
        let bits = self.signed_bits();
        let mask = bits.magnitude_mask();
        bits.unless(bits.lt(0.0), -(bits & mask)).unless(self.is_nan(), mask)
    }

    pub(super) fn next_after(self, target: Self) -> Self {
        let (from, to) = (self.ordinal(), target.ordinal());
        let next = from.lt(to).select(from + 1.0, from - 1.0);
        let is_negative = next.lt(0.0) | (next.eq(0.0) & from.lt(0.0));
        let bits = next.abs().unless(is_negative, next.abs() | !next.magnitude_mask());
        let moved = bits.bitcast(self.dtype()).unless(from.eq(to), target);
        moved.unless(self.is_nan() | target.is_nan(), f64::NAN)
    }

    /// Shifts as if the type were `dtype`.
    pub(super) fn shift_right_as(self, dtype: DType, amount: Self) -> Self {
        self.to(dtype).binary(Binary::ShiftRight, amount.to(dtype)).to(self.dtype())
    }

    /// Counts in pairs, then in nibbles, then in bytes, and sums the bytes in the highest one.
    pub(super) fn population_count(self) -> Self {
        let (x, width) = (self.to(self.dtype().unsigned()), self.dtype().bits());
        let pattern = |divisor: i128| x.int(((1 << width) - 1) / divisor);
        let pairs = x - ((x >> 1.0) & pattern(3));
        let nibbles = (pairs & pattern(5)) + ((pairs >> 2.0) & pattern(5));
        let bytes = (nibbles + (nibbles >> 4.0)) & pattern(17);
        ((bytes * pattern(255)) >> (width - 8) as f64).to(self.dtype())
    }

    pub(super) fn leading_zeros(self) -> Self {
        let distances = (0..self.dtype().bits().ilog2()).map(|step| f64::from(1 << step));
        let filled = distances.fold(self, |x, distance| x | (x >> distance));
        (!filled).population_count()
    }

    /// By squaring. A negative power is 0, unless the base is 1 or -1.
    pub(super) fn integer_power(self, exponent: Self) -> Self {
        let (mut power, mut square) = (self.like(1.0), self);
        for bit in 0..self.dtype().bits() {
            power = power.unless((exponent & exponent.int(1 << bit)).ne(0.0), power * square);
            square = square * square;
        }
        power.unless(exponent.lt(0.0) & self.abs().ne(1.0), 0.0)
    }
}
