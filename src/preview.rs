//! A tensor on a few lines of a terminal.

use devplace_diagnostic::printable;
use devplace_tensor::{DType, Scalar, Tensor, shape_text};

const MOST_ROWS: usize = 6;
const MOST_COLUMNS: usize = 8;
const MOST_CHARACTERS: usize = 60;

/// The type, and the first elements of the first rows along the last axis.
pub fn preview(name: &str, tensor: &Tensor) -> String {
    let mut text =
        format!("Output {}: {} {}\n", printable(name), shape_text(tensor.shape()), tensor.dtype());
    let columns = tensor.shape().last().map_or(1, |&size| size.max(1));
    let rows = tensor.len() / columns;
    for row in 0..rows.min(MOST_ROWS) {
        let cells =
            (0..columns.min(MOST_COLUMNS)).map(|column| cell(tensor, row * columns + column));
        text.extend(cells.map(|cell| format!(" {cell:>9}")));
        text += if columns > MOST_COLUMNS { " ...\n" } else { "\n" };
    }
    if rows > MOST_ROWS {
        text += &format!("  and {} more rows\n", rows - MOST_ROWS);
    }
    text
}

fn cell(tensor: &Tensor, index: usize) -> String {
    match tensor.get(index) {
        Scalar::Int(int) if tensor.dtype() == DType::Bool => (int != 0).to_string(),
        Scalar::Float(float) if float == 0.0 || (1e-3..1e5).contains(&float.abs()) => {
            format!("{float:.4}")
        }
        Scalar::Float(float) => format!("{float:.2e}"),
        other => format!("{:.MOST_CHARACTERS$}", other.to_string()),
    }
}
