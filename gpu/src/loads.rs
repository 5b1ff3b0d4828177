//! Writes a shader's reads of its inputs.
//!
//! An input that is anywhere read four elements at a time is bound as an array of vectors, so each
//! read goes through a function that is written last.

use devplace_fusion::{BufferId, Layout, Matrices};
use devplace_prim::Dim;
use devplace_tensor::DType;

use crate::scalar::{carrier, is_wide};
use crate::shader::{Shader, Source};

const SQUARES: &str = include_str!("wgsl/squares.wgsl");
const WIDE: &str = include_str!("wgsl/wide.wgsl");

/// What the array of a binding holds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stored {
    Words,
    /// The partials of a shader whose output cannot hold them.
    WrittenWords,
    Pairs,
    Quads,
    /// Quads of `f16`.
    Halves,
}

impl Stored {
    /// The type of the array's elements, and the function `element{position}(address)`.
    pub fn access(self, position: usize) -> (&'static str, String) {
        let whole = format!("input{position}[address]");
        let part = format!("input{position}[address / 4u][address % 4u]");
        let (held, given, value) = match self {
            Self::Words | Self::WrittenWords => ("u32", "u32", whole),
            Self::Pairs => ("vec2<u32>", "vec2<u32>", whole),
            Self::Quads => ("vec4<u32>", "u32", part),
            Self::Halves => ("vec4<f16>", "u32", format!("bitcast<u32>(f32({part}))")),
        };
        (held, format!("fn element{position}(address: u32) -> {given} {{ return {value}; }}"))
    }
}

/// Whether all that `layout` gives, plus any multiples of `strides`, is a multiple of four.
pub(crate) fn is_aligned<'a>(
    layout: &'a Layout,
    strides: impl IntoIterator<Item = &'a Dim>,
) -> bool {
    let own = layout.axes.iter().map(|axis| &axis.stride).chain([&layout.offset]);
    own.chain(strides).all(|step| step.exact_div(&4.into()).is_some())
}

impl Shader<'_> {
    /// The position of an input, which is bound if it is new.
    pub fn input(&mut self, source: Source, dtype: DType) -> usize {
        let inputs = &mut self.interface.inputs;
        inputs.iter().position(|&input| input == source).unwrap_or_else(|| {
            inputs.push(source);
            self.stored.push(match source {
                Source::Buffer(buffer) if self.context.halves.contains(&buffer) => Stored::Halves,
                Source::Partials if self.writes_halves => Stored::WrittenWords,
                _ if is_wide(dtype) => Stored::Pairs,
                _ => Stored::Words,
            });
            inputs.len() - 1
        })
    }

    /// The expression for an element as it is stored: a `u32`, or a vector of two.
    pub fn words(&mut self, source: Source, dtype: DType, address: &str) -> String {
        format!("element{}({address})", self.input(source, dtype))
    }

    /// The expression for four elements that lie `stride` apart. It is one read if they are
    /// neighbours, and `address` is known to be a multiple of four.
    pub fn quad(&mut self, buffer: BufferId, address: &str, stride: &Dim, aligned: bool) -> String {
        let dtype = self.context.dtypes[buffer.0];
        if !aligned || !stride.is(1) || is_wide(dtype) {
            let step = self.times("1u", stride);
            let each =
                [0, 1, 2, 3].map(|i| self.load(buffer, &format!("{address} + {i}u * {step}")));
            return format!("vec4({})", each.join(", "));
        }
        let position = self.input(Source::Buffer(buffer), dtype);
        let read = format!("input{position}[({address}) / 4u]");
        if self.stored[position] == Stored::Halves {
            return format!("vec4<f32>({read})");
        }
        self.stored[position] = Stored::Quads;
        format!("bitcast<vec4<{}>>({read})", carrier(dtype))
    }

    /// Defines `name(first, row, column)`, which reads a `Square` of the matrix that starts at
    /// `first`. The row and the column must be multiples of four.
    pub fn square(&mut self, name: &str, matrices: &Matrices) {
        let Matrices { buffer, batch, row_stride, column_stride } = matrices;
        self.include(SQUARES);
        let is_transposed = row_stride.is(1) && !column_stride.is(1);
        let (along, between) =
            if is_transposed { (row_stride, column_stride) } else { (column_stride, row_stride) };
        let [row, column] = [self.times("row", row_stride), self.times("column", column_stride)];
        let (step, aligned) = (self.times("1u", between), is_aligned(batch, [between]));
        let quads = [0, 1, 2, 3]
            .map(|i| self.quad(*buffer, &format!("corner + {i}u * {step}"), along, aligned));
        let turn = if is_transposed { "transposed" } else { "" };
        let body = [
            format!("let corner = first + {row} + {column};"),
            format!("return {turn}(Square({}));", quads.join(", ")),
        ];
        self.function(&format!("{name}(first: u32, row: u32, column: u32) -> Square"), &body);
    }

    /// The expression for an integer of any type as the two words of its 64-bit value.
    pub fn extended(&mut self, buffer: BufferId, address: &str) -> String {
        let dtype = self.context.dtypes[buffer.0];
        let words = self.words(Source::Buffer(buffer), dtype, address);
        match dtype {
            _ if is_wide(dtype) => words,
            _ if dtype.is_signed() => format!("vec2({words}, select(0u, ~0u, {words} >= SIGN))"),
            _ => format!("vec2({words}, 0u)"),
        }
    }

    pub fn load(&mut self, buffer: BufferId, address: &str) -> String {
        let dtype = self.context.dtypes[buffer.0];
        let words = self.words(Source::Buffer(buffer), dtype, address);
        self.decoded(dtype, &words)
    }

    pub fn decoded(&mut self, dtype: DType, words: &str) -> String {
        if self.is_opaque(dtype) {
            words.into()
        } else if is_wide(dtype) {
            self.include(WIDE);
            format!("{}(join({words}))", carrier(dtype))
        } else {
            format!("bitcast<{}>({words})", carrier(dtype))
        }
    }
}
