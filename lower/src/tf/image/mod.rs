//! Ops on images, which are `[batch, height, width, channels]`, and on the boxes found in them.

pub(crate) mod boxes;
pub(crate) mod colour;
pub(crate) mod files;
pub(crate) mod filters;
pub(crate) mod resize;
pub(crate) mod warps;

use crate::context::Term;

fn between<'f>([from, to, share]: [Term<'f>; 3]) -> Term<'f> {
    from + (to - from) * share
}
