//! Matrix products: in tiles, or as a fold for each element where a tile would be mostly empty.

use devplace_fusion::{Core, Kernel, Matrices};
use devplace_prim::Dim;

use super::{Method, core_dtype, fold};
use crate::Result;
use crate::launch::{Grid, Tile};
use crate::scalar::is_wide;
use crate::shader::{Context, Shader};

const DOT: &str = include_str!("../wgsl/dot.wgsl");
const TILES: &str = include_str!("../wgsl/tiles.wgsl");

/// With no more rows or columns than this, reading memory takes longer than multiplying.
pub(super) const THIN: usize = 4;

/// Element `[batch, row, column]` of the result has the number
/// `batch * batch_step + row * row_step + column`.
pub(super) struct Product {
    pub batches: Dim,
    pub rows: Dim,
    pub columns: Dim,
    pub length: Dim,
    pub batch_step: Dim,
    pub row_step: Dim,
    /// For each operand, whether its terms are neighbours in memory.
    pub along_k: [bool; 2],
}

impl Product {
    fn name_sizes(&self, shader: &mut Shader) {
        shader.named("rows", self.rows.clone());
        shader.named("columns", self.columns.clone());
        shader.named("batch_step", self.batch_step.clone());
        shader.named("row_step", self.row_step.clone());
    }

    /// `operands` defines the four functions that `tiles.wgsl` reads through.
    pub fn tiled(
        &self,
        context: &mut Context,
        kernel: &Kernel,
        operands: impl FnOnce(&mut Shader),
    ) -> Result<Method> {
        let Self { batches, rows, columns, length, along_k: [lhs_along_k, rhs_along_k], .. } = self;
        let (tile, dtype) = (Tile::suiting(rows, columns), core_dtype(kernel));
        let mut shader = Shader::new(context, TILES);
        shader.emit(dtype, kernel)?;
        // Both tiles must fit the 16 KiB that every device has.
        let depth = if is_wide(dtype) { 8 } else { 16 };
        for (name, size) in [("ROWS", tile.rows), ("COLUMNS", tile.columns), ("DEPTH", depth)] {
            shader.define(format!("const {name} = {size}u;"));
        }
        shader.define(format!("const LHS_ALONG_K = {lhs_along_k};"));
        shader.define(format!("const RHS_ALONG_K = {rhs_along_k};"));
        self.name_sizes(&mut shader);
        operands(&mut shader);
        let [batches, rows, columns, length] = [batches, rows, columns, length].map(Dim::clone);
        Method::new(shader, Grid::Tiles { tile, batches, rows, columns, length })
    }

    /// As [`Self::tiled`], but with a fold for each element. `run` is that of [`Grid::Fold`].
    pub fn folded(
        &self,
        context: &mut Context,
        kernel: &Kernel,
        run: Dim,
        operands: impl FnOnce(&mut Shader),
    ) -> Result<Method> {
        let mut shader = fold(context, kernel)?;
        shader.include(DOT);
        shader.named("batches", self.batches.clone());
        self.name_sizes(&mut shader);
        operands(&mut shader);
        Method::new(shader, Grid::Fold { length: self.length.clone(), run })
    }
}

pub(super) fn methods(context: &mut Context, kernel: &Kernel) -> Result<Vec<Method>> {
    let Some(Core::MatMul { batch, m, k, n, lhs, rhs }) = &kernel.core else {
        unreachable!("the core is a matrix product")
    };
    let product = Product {
        batches: batch.clone(),
        rows: m.clone(),
        columns: n.clone(),
        length: k.clone(),
        batch_step: m * n,
        row_step: n.clone(),
        along_k: [!lhs.row_stride.is(1), rhs.row_stride.is(1)],
    };
    let operands = |shader: &mut Shader| {
        shader.define("alias Row = u32;");
        operand(shader, ["lhs", "row"], lhs, [&lhs.row_stride, &lhs.column_stride]);
        operand(shader, ["rhs", "column"], rhs, [&rhs.column_stride, &rhs.row_stride]);
    };
    let is_thin = |size: &Dim| size.as_static().map(|size| size <= THIN as i64);
    let mut methods = Vec::new();
    if [m, n].map(is_thin) != [Some(false); 2] {
        let run = match product.along_k {
            [true, true] => 1.into(),
            [false, _] if n.is(1) => m.clone(),
            _ => n.clone(),
        };
        let folded = product.folded(context, kernel, run, operands)?;
        methods.push(Method { only_if: Some((m.at_most(n), THIN)), ..folded });
    }
    if ![m, n].map(is_thin).contains(&Some(true)) {
        methods.push(product.tiled(context, kernel, operands)?);
    }
    Ok(methods)
}

/// Defines `locate_LINE` and `NAME` for a strided operand.
pub(super) fn operand(
    shader: &mut Shader,
    [name, line]: [&str; 2],
    matrices: &Matrices,
    [line_stride, term_stride]: [&Dim; 2],
) {
    let first = shader.address(&matrices.batch, "batch") + " + " + &shader.times(line, line_stride);
    shader.returning(&format!("locate_{line}(batch: u32, {line}: u32) -> u32"), &first);
    let address = format!("first + {}", shader.times("k", term_stride));
    let value = shader.load(matrices.buffer, &address);
    shader.returning(&format!("{name}(first: u32, k: u32) -> Value"), &value);
}
