//! The vector loops of reductions. Sums and products of `f32` are kept in `f64`, so that they stay
//! accurate at any length.

use crate::isa::{Isa, vectorised};
use crate::lane::Lane;

/// Totals that are kept apart along one row, to fill the vector units.
const SPREAD: usize = 32;

/// One reduction on one lane type.
pub trait Fold: Copy + Send + Sync + 'static {
    type Element: Lane;
    type Total: Lane;

    fn identity(self) -> Self::Total;
    fn lift(element: Self::Element) -> Self::Total;
    fn combine(a: Self::Total, b: Self::Total) -> Self::Total;
    fn lower(total: Self::Total) -> Self::Element;

    /// Folds each element into the total at its position.
    #[inline(always)]
    fn absorb(totals: &mut [Self::Total], elements: &[Self::Element]) {
        for (total, &element) in totals.iter_mut().zip(elements) {
            *total = Self::combine(*total, Self::lift(element));
        }
    }

    /// Folds rows as long as `totals` into it.
    fn absorb_rows(self, isa: Isa, totals: &mut [Self::Total], rows: &[Self::Element]) {
        vectorised!(isa, |_| match totals {
            [total] => *total = Self::combine(*total, self.of_all(rows)),
            _ => {
                for row in rows.chunks_exact(totals.len()) {
                    Self::absorb(totals, row);
                }
            }
        });
    }

    #[inline(always)]
    fn of_all(self, elements: &[Self::Element]) -> Self::Total {
        let (groups, rest) = elements.as_chunks::<SPREAD>();
        let mut total = self.identity();
        if !groups.is_empty() {
            let mut totals = [total; SPREAD];
            for group in groups {
                Self::absorb(&mut totals, group);
            }
            for half in (0..SPREAD.ilog2()).rev().map(|level| 1 << level) {
                for i in 0..half {
                    totals[i] = Self::combine(totals[i], totals[i + half]);
                }
            }
            total = totals[0];
        }
        rest.iter().fold(total, |total, &element| Self::combine(total, Self::lift(element)))
    }

    fn finish(isa: Isa, totals: &[Self::Total], results: &mut [Self::Element]) {
        vectorised!(isa, |_| for (result, &total) in results.iter_mut().zip(totals) {
            *result = Self::lower(total);
        });
    }
}

macro_rules! folds {
    ($($name:ident: $total:ty, $lift:expr, $combine:ident, $lower:expr;)*) => {$(
        /// Holds the result for no elements.
        #[derive(Clone, Copy)]
        pub struct $name<T>(pub T);

        impl<T: Lane> Fold for $name<T> {
            type Element = T;
            type Total = $total;

            #[inline(always)]
            fn identity(self) -> $total {
                Self::lift(self.0)
            }
            #[inline(always)]
            fn lift(element: T) -> $total {
                $lift(element)
            }
            #[inline(always)]
            fn combine(a: $total, b: $total) -> $total {
                a.$combine(b)
            }
            #[inline(always)]
            fn lower(total: $total) -> T {
                $lower(total)
            }
        }
    )*};
}

folds! {
    Sum: T::Wide, T::widen, plus, T::narrow;
    Product: T::Wide, T::widen, times, T::narrow;
    Max: T, T::from, larger, T::from;
    Min: T, T::from, smaller, T::from;
}

/// Evaluates `body` with the [`Fold`] for a reduction of a `DType`.
macro_rules! with_fold {
    ($reduction:expr, $dtype:expr, |$fold:ident| $body:expr) => {
        with_fold!(@each $reduction, $dtype, $fold, $body, Sum Product Max Min)
    };
    (@each $reduction:expr, $dtype:expr, $fold:ident, $body:expr, $($name:ident)*) => {
        $crate::lane::with_lane!($dtype, |T| {
            let identity = <T as $crate::lane::Lane>::of(&$reduction.identity($dtype));
            match $reduction {
                $(devplace_prim::Reduction::$name => {
                    let $fold = $crate::cores::fold::$name(identity);
                    $body
                })*
            }
        })
    };
}

pub(crate) use with_fold;
