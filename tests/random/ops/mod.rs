//! The ops that programs are made of. Each gives up if the values in scope do not suit it.

pub mod elementwise;
mod flow;
mod hosted;
pub mod indexing;
mod layout;
pub mod products;
pub mod reductions;
pub mod variables;

use crate::value::Value;
use crate::writer::Writer;

type Op = fn(&mut Writer) -> Option<Value>;

/// Each with how often it is tried.
const OPS: [(usize, Op); 28] = [
    (3, elementwise::unary),
    (9, elementwise::arithmetic),
    (2, elementwise::selection),
    (2, elementwise::conversion),
    (3, layout::reshape),
    (3, layout::transpose),
    (2, layout::slice),
    (1, layout::reverse),
    (2, layout::concatenation),
    (2, layout::pad),
    (2, layout::tile),
    (1, layout::size),
    (4, reductions::reduction),
    (1, reductions::running_sum),
    (1, reductions::place_of_largest),
    (2, reductions::pool),
    (4, products::product),
    (3, products::convolution),
    (3, indexing::gather),
    (2, indexing::window),
    (5, indexing::any_update),
    (2, hosted::hosted),
    (2, flow::branch),
    (5, flow::repetition),
    (2, flow::call),
    (1, flow::launch),
    (3, variables::any_read),
    (4, variables::write),
];

/// Tries so many ops, whose results come into scope.
pub fn grow(w: &mut Writer, count: usize) {
    let all: Vec<Op> = OPS.iter().flat_map(|&(weight, op)| vec![op; weight]).collect();
    for _ in 0..count {
        let result = w.one_of(&all)(w);
        w.scope.extend(result);
    }
}
