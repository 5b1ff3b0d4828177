//! Matrix products: in tiles, or as a fold for each element where a tile would be mostly empty.

use devplace_fusion::{Kernel, Matrices};
use devplace_prim::Dim;

use super::tiles::tiles;
use super::{Method, core_dtype, fold};
use crate::Result;
use crate::launch::Grid;
use crate::loads::is_aligned;
use crate::scalar::is_wide;
use crate::shader::{Context, Shader};
use crate::tuning::Choice;
use crate::variant::{Class, SIMPLE, Variant};

pub(super) const DOT: &str = include_str!("../wgsl/dot.wgsl");

/// With no more rows or columns than this, reading memory takes longer than multiplying.
pub(super) const THIN: usize = 4;
/// The elements of a product that makes a hundred or so of the largest tiles.
const LARGE: usize = 3 << 19;

/// Element `[batch, row, column]` of the result has the number
/// `batch * batch_step + row * row_step + column`.
pub(super) struct Product<'a> {
    pub kernel: &'a Kernel,
    pub batches: Dim,
    pub rows: Dim,
    pub columns: Dim,
    pub length: Dim,
    pub batch_step: Dim,
    pub row_step: Dim,
    /// Defines `Row`, `locate_row`, `lhs` and `lhs_quad`.
    pub lhs: &'a dyn Fn(&mut Shader),
    pub rhs: &'a Matrices,
    /// That of [`Grid::Fold`].
    pub run: Dim,
}

impl Product<'_> {
    /// In the variant for its class, which is not the thin one.
    pub fn tiled(&self, context: &mut Context) -> Result<Method> {
        let is_large = context.typical.size(&self.kernel.elements) >= LARGE;
        self.of_class(context, if is_large { Class::Large } else { Class::Small })
    }

    fn of_class(&self, context: &mut Context, class: Class) -> Result<Method> {
        let dtype = core_dtype(self.kernel);
        // 64-bit elements overflow a staged tile, and not every device can shuffle them.
        if is_wide(dtype) {
            return self.method(context, if class == Class::Thin { Variant::Fold } else { SIMPLE });
        }
        let variant = context.choice.variant(&context.gpu, class, dtype)?;
        match (self.method(context, variant), context.choice) {
            // Tuning has compiled it only with other operands and another formula.
            (Err(_), Choice::Tuned) => self.method(context, class.plain(&context.gpu.0.adapter)),
            (method, _) => method,
        }
    }

    pub fn method(&self, context: &mut Context, variant: Variant) -> Result<Method> {
        let Variant::Tiles(tiling) = variant else {
            let mut shader = fold(context, self.kernel)?;
            shader.include(DOT);
            shader.named("batches", self.batches.clone());
            self.operands(&mut shader);
            let grid = Grid::Fold { length: self.length.clone(), run: self.run.clone() };
            return Method::new(shader, grid);
        };
        let Self { batches, rows, columns, length, .. } = self;
        let tiling = tiling.fitted(rows, columns);
        let mut shader = tiles(context, tiling);
        shader.along_lines(columns);
        shader.emit(core_dtype(self.kernel), self.kernel)?;
        shader.square("rhs_square", self.rhs);
        shader.define(format!("const RHS_ALONG_K = {};", self.rhs.row_stride.is(1)));
        let is_ragged = length.exact_div(&tiling.depth().into()).is_none();
        shader.define(format!("const RAGGED = {is_ragged};"));
        self.operands(&mut shader);
        let [batches, rows, columns, length] = [batches, rows, columns, length].map(Dim::clone);
        Method::new(shader, Grid::Tiles { tiling, batches, rows, columns, length })
    }

    fn operands(&self, shader: &mut Shader) {
        shader.named("rows", self.rows.clone());
        shader.named("columns", self.columns.clone());
        shader.named("batch_step", self.batch_step.clone());
        shader.named("row_step", self.row_step.clone());
        (self.lhs)(shader);

        let Matrices { row_stride, column_stride, .. } = self.rhs;
        strided(shader, ["rhs", "column"], self.rhs, [column_stride, row_stride]);
    }
}

pub(super) fn methods(
    context: &mut Context,
    kernel: &Kernel,
    [batch, m, k, n]: [&Dim; 4],
    [lhs, rhs]: [&Matrices; 2],
) -> Result<Vec<Method>> {
    let rows = |shader: &mut Shader| {
        let Matrices { buffer, batch, row_stride, column_stride } = lhs;
        shader.define("alias Row = u32;");
        strided(shader, ["lhs", "row"], lhs, [row_stride, column_stride]);
        let address = format!("first + {}", shader.times("k", column_stride));
        let quad = shader.quad(*buffer, &address, column_stride, is_aligned(batch, [row_stride]));
        shader.returning("lhs_quad(first: u32, k: u32) -> vec4<Value>", &quad);
    };
    let run = match [!lhs.row_stride.is(1), rhs.row_stride.is(1)] {
        [true, true] => 1.into(),
        [false, _] if n.is(1) => m.clone(),
        _ => n.clone(),
    };
    let product = Product {
        kernel,
        batches: batch.clone(),
        rows: m.clone(),
        columns: n.clone(),
        length: k.clone(),
        batch_step: m * n,
        row_step: n.clone(),
        lhs: &rows,
        rhs,
        run,
    };
    let is_thin = |size: &Dim| size.as_static().map(|size| size <= THIN as i64);
    let mut methods = Vec::new();
    if [m, n].map(is_thin) != [Some(false); 2] {
        let thin = match is_thin(n) {
            Some(false) => product.of_class(context, Class::Thin)?,
            _ => product.method(context, Variant::Fold)?,
        };
        methods.push(Method { only_if: Some((m.at_most(n), THIN)), ..thin });
    }
    if ![m, n].map(is_thin).contains(&Some(true)) {
        methods.push(product.tiled(context)?);
    }
    Ok(methods)
}

/// Defines `locate_LINE` and `NAME` for a strided operand.
fn strided(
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
