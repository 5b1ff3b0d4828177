//! Diagonals and bands of matrices.

use devplace_prim::{Binary, Dim, NodeId, OutOfRange};
use devplace_tensor::DType::I32;

use crate::context::{Context, Result, invalid};
use crate::rules::{Rule, one};
use crate::tf::common::{
    flattened, integers, positions, require_shape, split_first, split_last, zeros,
};

pub(crate) const RULES: &[Rule] = &[
    one("tf.MatrixBandPart", band_part),
    one("tf.Diag", diag),
    one("tf.DiagPart", diag_part),
    one("tf.MatrixDiag", |cx| diagonal_matrix(cx, cx.tensors::<1>()?[0])),
    one("tf.MatrixDiagV2", |cx| matrix_diag(cx, V2)),
    one("tf.MatrixDiagV3", |cx| matrix_diag(cx, V3)),
    one("tf.MatrixDiagPart", |cx| main_diagonal(cx, cx.tensors::<1>()?[0])),
    one("tf.MatrixDiagPartV2", |cx| matrix_diag_part(cx, V2)),
    one("tf.MatrixDiagPartV3", |cx| matrix_diag_part(cx, V3)),
    one("tf.MatrixSetDiag", |cx| Band::MAIN.write(cx, cx.tensors()?)),
    one("tf.MatrixSetDiagV2", |cx| matrix_set_diag(cx, V2)),
    one("tf.MatrixSetDiagV3", |cx| matrix_set_diag(cx, V3)),
];

/// How each version of the ops aligns short diagonals, unless it is told.
const V2: &str = "LEFT_LEFT";
const V3: &str = "RIGHT_LEFT";

/// The diagonals from `low` to `high`, counted upwards from the main one. Packed, they are the
/// rows of a matrix, the highest first.
#[derive(Clone, Copy)]
struct Band {
    low: i64,
    high: i64,
    /// Whether the short diagonals above and below the main one end their rows.
    ends_row: [bool; 2],
}

impl Band {
    const MAIN: Self = Self { low: 0, high: 0, ends_row: [false; 2] };

    fn of(cx: &mut Context, offsets: NodeId, default_alignment: &'static str) -> Result<Self> {
        let (low, high) = match cx.static_contents(offsets)?[..] {
            [only] => (only, only),
            [low, high] if low <= high => (low, high),
            _ => return invalid("it needs one diagonal, or a lowest and a highest"),
        };
        let align = cx.or("align", default_alignment)?;
        Ok(Self { low, high, ends_row: [align.starts_with("RIGHT"), align.ends_with("RIGHT")] })
    }

    fn count(self) -> Dim {
        Dim::from(self.high) - self.low + 1
    }

    fn longest(self, [rows, columns]: &[Dim; 2]) -> Dim {
        (rows + self.high.min(0)).at_most(columns - self.low.max(0))
    }

    /// A single diagonal has no axis to number it.
    fn packed_shape(self, batch: &[Dim], longest: Dim) -> Vec<Dim> {
        batch
            .iter()
            .cloned()
            .chain((self.low < self.high).then(|| self.count()))
            .chain([longest])
            .collect()
    }

    fn require_inside(self, cx: &mut Context, [rows, columns]: &[Dim; 2]) -> Result<()> {
        let demand = "its diagonals must lie in the matrix";
        cx.graph.require_at_most(&(Dim::from(1) - self.low), &rows.at_least(1), demand)?;
        Ok(cx.graph.require_at_most(&(Dim::from(1) + self.high), &columns.at_least(1), demand)?)
    }

    /// Where each of `diagonals` starts in its packed row.
    fn indents(self, cx: &mut Context, diagonals: NodeId, size: &[Dim; 2]) -> Result<NodeId> {
        let (rows, columns) = (cx.size_as(&size[0], I32)?, cx.size_as(&size[1], I32)?);
        let (longest, [above, below]) =
            (cx.size_as(&self.longest(size), I32)?, self.ends_row.map(f64::from));
        cx.formula([diagonals, rows, columns, longest], |[d, rows, columns, longest]| {
            let slack = longest - (rows + d.min(0.0)).min(columns - d.max(0.0));
            d.gt(0.0).select(slack * above, slack * below)
        })
    }

    fn read(self, cx: &mut Context, [matrices, padding]: [NodeId; 2]) -> Result<NodeId> {
        let (batch, size) = split_last(cx, matrices)?;
        self.require_inside(cx, &size)?;
        let (longest, high) = (self.longest(&size), self.high as f64);
        let numbers = positions(cx, I32, &self.count(), [0, 2])?;
        let diagonals = cx.formula([numbers], |[number]| -number + high)?;
        let (indents, places) =
            (self.indents(cx, diagonals, &size)?, positions(cx, I32, &longest, [1, 2])?);
        let steps = cx.binary(Binary::Sub, places, indents)?;
        let (rows, columns) = (cx.size_as(&size[0], I32)?, cx.size_as(&size[1], I32)?);
        let sources =
            cx.formula([diagonals, steps, rows, columns], |[d, step, rows, columns]| {
                let (row, column) = (step - d.min(0.0), step + d.max(0.0));
                (step.ge(0.0) & row.lt(rows) & column.lt(columns))
                    .select(row * columns + column, -1.0)
            })?;
        let flat = cx.reshape(matrices, [&batch[..], &[Dim::product(&size)]].concat())?;
        let packed = take_or(cx, [flat, sources, padding])?;
        cx.reshape(packed, self.packed_shape(&batch, longest))
    }

    fn write(self, cx: &mut Context, [matrices, packed]: [NodeId; 2]) -> Result<NodeId> {
        let (batch, size) = split_last(cx, matrices)?;
        self.require_inside(cx, &size)?;
        let longest = self.longest(&size);
        require_shape(cx, packed, &self.packed_shape(&batch, longest.clone()))?;
        let [rows, columns] = coordinates(cx, &size)?;
        let diagonals = cx.binary(Binary::Sub, columns, rows)?;
        let (indents, width) = (self.indents(cx, diagonals, &size)?, cx.size_as(&longest, I32)?);
        let (low, high) = (self.low as f64, self.high as f64);
        let sources =
            cx.formula([rows, columns, diagonals, indents, width], |[i, j, d, indent, width]| {
                (d.ge(low) & d.le(high)).select((-d + high) * width + i.min(j) + indent, -1.0)
            })?;
        let flat = cx.reshape(packed, [batch, vec![self.count() * longest]].concat())?;
        take_or(cx, [flat, sources, matrices])
    }
}

fn coordinates(cx: &mut Context, [rows, columns]: &[Dim; 2]) -> Result<[NodeId; 2]> {
    Ok([positions(cx, I32, rows, [0, 2])?, positions(cx, I32, columns, [1, 2])?])
}

/// Gathers along the last axis, with `otherwise` where an index is negative.
fn take_or(cx: &mut Context, [table, sources, otherwise]: [NodeId; 3]) -> Result<NodeId> {
    let taken = cx.take(table, cx.rank(table) - 1, sources, OutOfRange::Clamp)?;
    cx.formula([sources, taken, otherwise], |[source, x, y]| source.ge(0.0).select(x, y))
}

/// A negative width keeps the whole triangle.
fn band_part(cx: &mut Context) -> Result<NodeId> {
    let [x, below, above] = cx.tensors()?;
    let (_, size) = split_last(cx, x)?;
    let [rows, columns] = coordinates(cx, &size)?;
    let (below, above) = (cx.saturated(below, I32)?, cx.saturated(above, I32)?);
    let is_kept = cx.formula([rows, columns, below, above], |[i, j, below, above]| {
        (below.lt(0.0) | (i - j).le(below)) & (above.lt(0.0) | (j - i).le(above))
    })?;
    cx.select(is_kept, x, 0.0)
}

fn diagonal_matrix(cx: &mut Context, diagonal: NodeId) -> Result<NodeId> {
    let (batch, [size]) = split_last(cx, diagonal)?;
    let blank = zeros(cx, cx.dtype(diagonal), &[batch, vec![size; 2]].concat())?;
    Band::MAIN.write(cx, [blank, diagonal])
}

fn main_diagonal(cx: &mut Context, matrices: NodeId) -> Result<NodeId> {
    let zero = zeros(cx, cx.dtype(matrices), &[])?;
    Band::MAIN.read(cx, [matrices, zero])
}

fn diag(cx: &mut Context) -> Result<NodeId> {
    let [x] = cx.tensors()?;
    let flat = flattened(cx, x)?;
    let matrix = diagonal_matrix(cx, flat)?;
    cx.reshape(matrix, [cx.shape(x), cx.shape(x)].concat())
}

fn diag_part(cx: &mut Context) -> Result<NodeId> {
    let [x] = cx.tensors()?;
    let [half, _] = split_first(cx, x, cx.rank(x) / 2)?;
    require_shape(cx, x, &[&half[..], &half].concat())?;
    let matrix = cx.reshape(x, vec![Dim::product(&half); 2])?;
    let diagonal = main_diagonal(cx, matrix)?;
    cx.reshape(diagonal, half)
}

/// A size of -1 is the least that holds the diagonals. With both, the matrix is square.
fn matrix_diag(cx: &mut Context, alignment: &'static str) -> Result<NodeId> {
    let [packed, offsets, rows, columns, padding] = cx.tensors()?;
    let band = Band::of(cx, offsets, alignment)?;
    let (mut batch, [longest]) = split_last(cx, packed)?;
    batch.truncate(batch.len().saturating_sub(usize::from(band.low < band.high)));
    let least = [&longest - band.high.min(0), &longest + band.low.max(0)];
    let size = match (integers(cx, rows)?, integers(cx, columns)?) {
        ([rows], [columns]) if rows.is(-1) && columns.is(-1) => {
            vec![least[0].at_least(&least[1]); 2]
        }
        ([rows], [columns]) if rows.is(-1) => vec![least[0].clone(), columns],
        ([rows], [columns]) if columns.is(-1) => vec![rows, least[1].clone()],
        ([rows], [columns]) => vec![rows, columns],
    };
    let blank = cx.broadcast_to(padding, &[batch, size].concat())?;
    band.write(cx, [blank, packed])
}

fn matrix_diag_part(cx: &mut Context, alignment: &'static str) -> Result<NodeId> {
    let [matrices, offsets, padding] = cx.tensors()?;
    Band::of(cx, offsets, alignment)?.read(cx, [matrices, padding])
}

fn matrix_set_diag(cx: &mut Context, alignment: &'static str) -> Result<NodeId> {
    let [matrices, packed, offsets] = cx.tensors()?;
    Band::of(cx, offsets, alignment)?.write(cx, [matrices, packed])
}
