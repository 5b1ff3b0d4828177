//! What small random graphs miss: sizes past every tile, block and chunk, and work for threads.

mod bytes;
mod formulas;
mod products;
mod reductions;
mod sketch;
mod winograd;
