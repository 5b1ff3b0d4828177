//! Numbers. A literal is read first and given its meaning later, since its type follows it.

use super::{Parsed, Parser};
use crate::elements::Number;
use crate::{Attribute, Signedness, Type};

#[derive(Clone, Copy)]
pub(super) struct Literal<'a> {
    position: usize,
    negative: bool,
    /// Without the sign.
    text: &'a str,
}

impl Literal<'_> {
    fn magnitude(self) -> Option<u128> {
        match self.text {
            "true" => Some(1),
            "false" => Some(0),
            text => text
                .strip_prefix("0x")
                .map_or_else(|| text.parse(), |digits| u128::from_str_radix(digits, 16))
                .ok(),
        }
    }

    /// The bits that store this literal as `number`, if it can hold it.
    fn pattern(self, number: Number) -> Option<u128> {
        let all = u128::MAX >> (128 - number.bits());
        match number {
            Number::Float(_) if self.text.starts_with("0x") => {
                self.magnitude().filter(|&bits| !self.negative && bits <= all)
            }
            Number::Float(format) => {
                let value: f64 = self.text.parse().ok()?;
                Some(format.encode(if self.negative { -value } else { value }).into())
            }
            Number::Integer { signedness, .. } => {
                let largest = match (self.negative, signedness) {
                    (true, Signedness::Unsigned) => 0,
                    (true, _) => all / 2 + 1,
                    (false, Signedness::Signed) => all / 2,
                    (false, _) => all.min(i128::MAX as u128),
                };
                let magnitude = self.magnitude().filter(|&magnitude| magnitude <= largest)?;
                Some(if self.negative { magnitude.wrapping_neg() & all } else { magnitude })
            }
        }
    }
}

impl<'a> Parser<'a> {
    pub(super) fn literal(&mut self) -> Parsed<Literal<'a>> {
        let position = self.position;
        let negative = self.eat("-");
        let digits = |skipped| skipped + self.run(skipped, |byte| byte.is_ascii_digit());
        let length = match self.rest() {
            [b'0', b'x', ..] => 2 + self.run(2, |byte| byte.is_ascii_hexdigit()),
            rest @ [b'0'..=b'9', ..] => {
                let whole = digits(0);
                let mantissa =
                    if rest.get(whole) == Some(&b'.') { digits(whole + 1) } else { whole };
                match rest[mantissa..] {
                    [b'e' | b'E', b'+' | b'-' | b'0'..=b'9', ..] => digits(mantissa + 2),
                    _ => mantissa,
                }
            }
            _ if self.at("true") => 4,
            _ if self.at("false") => 5,
            _ => return Err(self.expected("a number")),
        };
        Ok(Literal { position, negative, text: self.take(length) })
    }

    pub(super) fn pattern(&self, literal: Literal, number: Number, ty: &Type) -> Parsed<u128> {
        literal.pattern(number).ok_or_else(|| {
            self.error_at(literal.position, format!("this number is not a value of type {ty}"))
        })
    }

    pub fn integer(&mut self) -> Parsed<i64> {
        let literal = self.literal()?;
        let number = Number::Integer { bits: 64, signedness: Signedness::Signed };
        Ok(self.pattern(literal, number, &Type::signless(64))? as i64)
    }

    /// `[1, 2]`, as `array<i64: 1, 2>`.
    pub fn integer_list(&mut self) -> Parsed<Attribute> {
        let read = |p: &mut Self| Ok(Attribute::integers(&p.list("[]", Self::integer)?, 64));
        self.remembered(|all| &mut all.integer_lists, b']', read)
    }

    /// A number with no type after it.
    pub fn number_of_type(&mut self, ty: &Type) -> Parsed<Attribute> {
        let literal = self.literal()?;
        self.number_attribute(literal, ty.clone())
    }

    /// A number, and its type unless that is `i64` or `f64`.
    pub(super) fn typed_number(&mut self) -> Parsed<Attribute> {
        let literal = self.literal()?;
        let ty = match self.eat(":") {
            true => self.ty()?,
            false if literal.text.contains('.') => Type::Float("f64"),
            false => Type::signless(64),
        };
        self.number_attribute(literal, ty)
    }

    fn number_attribute(&self, literal: Literal, ty: Type) -> Parsed<Attribute> {
        let number = Number::of(&ty).ok_or_else(|| {
            self.error_at(literal.position, format!("numbers of type {ty} are not supported"))
        })?;
        let pattern = self.pattern(literal, number, &ty)?;
        Ok(match number {
            Number::Float(format) => Attribute::Float(format.decode(pattern as u64), ty),
            _ if ty == Type::signless(1) => Attribute::Bool(pattern != 0),
            _ => Attribute::Integer(number.integer(pattern), ty),
        })
    }
}
