//! Takes the sums of a block through the formula that follows them.
#![allow(unsafe_code)]

use std::ops::Range;

use super::Epilogue;
use super::shape::{Block, Shape};
use super::strip::StripStage;
use crate::call::Call;
use crate::formula::Interpreter;
use crate::shared::SharedOutput;
use crate::storage::Scratch;
use crate::strided::scaled;

impl Block {
    /// The place of its first element in the result.
    pub fn first(&self, shape: &Shape) -> usize {
        self.corner.0 * shape.pitch + self.corner.1
    }

    /// Has `multiply` write its sums, given their first element and pitch, and applies `rest`.
    ///
    /// # Safety
    /// It lies inside `output`, no other task writes it, and `rest` reads sums of the type `T`.
    pub unsafe fn fill<T>(
        &self,
        call: &Call,
        shape: &Shape,
        rest: &Interpreter,
        output: &SharedOutput,
        multiply: impl FnOnce(*mut T, usize),
    ) {
        let (height, width) = (self.rows.len(), self.columns.len());
        let (first, pitch) = (self.first(shape), shape.pitch);
        if rest.is_identity() {
            return multiply(output.as_ptr::<T>().wrapping_add(first), pitch);
        }
        let mut sums = Scratch::of::<T>(height * width);
        multiply(sums.as_mut_ptr().cast(), width);
        let (mut rest, size) = (rest.start(call), rest.result_size());
        let length = if width == pitch { height * width } else { width };
        for (row, sums) in sums.chunks_exact(length * size_of::<T>()).enumerate() {
            let range = first + row * pitch..first + row * pitch + length;
            // SAFETY: these elements belong to the block.
            let output = unsafe { output.part(scaled(&range, size)) };
            rest.write(range, sums, output);
        }
    }

    /// The stages for some of its columns, counted from its first.
    pub fn stages(
        &self,
        call: &Call,
        epilogue: &Epilogue,
        columns: Range<usize>,
        stages: &mut Vec<StripStage>,
    ) {
        stages.clear();
        stages.extend(epilogue.stages.iter().map(|stage| {
            let (elements, row_stride) =
                stage.operand(call, (self.corner.0, self.corner.1 + columns.start));
            assert!((self.rows.len() - 1) * row_stride + columns.len() <= elements.len());
            StripStage { op: stage.op, operand: elements.as_ptr(), row_stride }
        }));
    }
}
