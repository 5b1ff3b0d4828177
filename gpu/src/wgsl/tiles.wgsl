// Matrix products. A workgroup computes a tile of DOWN by ACROSS blocks, each of BLOCK_ROWS rows
// by BLOCK_QUADS quads of neighbouring columns.
//
// Operands are read past their edges. Such rows and columns are never stored, and such terms are
// cleared if the product is RAGGED.
//
// Needs: `squares.wgsl`, `emit`, `enter_line(first)`, `locate_row(batch, row)`, `lhs_quad(row, k)`,
// `locate_column(batch, column)` and `rhs_square(first, k, column)`.

const ROWS = DOWN * BLOCK_ROWS;
const COLUMN_QUADS = ACROSS * BLOCK_QUADS;

// It has the terms from `first` up to `end`.
struct Tile {
    batch: u32,
    top: u32,
    left: u32,
    split: u32,
    first: u32,
    end: u32,
}

fn row_of(tile: Tile, row: u32) -> Row {
    return locate_row(tile.batch, min(tile.top + row, p.rows - 1u));
}

fn columns_of(tile: Tile, quad: u32) -> u32 {
    return locate_column(tile.batch, min(tile.left + 4u * quad, (p.columns - 1u) & ~3u));
}

// How many of the four terms from `k` on exist.
fn terms_from(k: u32) -> u32 {
    return select(4u, p.length - min(k, p.length), RAGGED);
}

fn read_terms(row: Row, k: u32) -> Quad {
    return first_terms(lhs_quad(row, k), terms_from(k));
}

fn read_square(columns: u32, k: u32) -> Square {
    return first_rows(rhs_square(columns, k, 0u), terms_from(k));
}

fn tile_of(group: u32) -> Tile {
    let across = (p.columns + 4u * COLUMN_QUADS - 1u) / (4u * COLUMN_QUADS);
    let down = (p.rows + ROWS - 1u) / ROWS;
    let split = group / (across * down) % p.splits;
    return Tile(
        group / (across * down * p.splits),
        group / across % down * ROWS,
        group % across * 4u * COLUMN_QUADS,
        split,
        split * p.chunk,
        min((split + 1u) * p.chunk, p.length),
    );
}

// The row must exist.
fn emit_quad(tile: Tile, row: u32, quad: u32, sums: Quad) {
    let first = tile.batch * p.batch_step + (tile.top + row) * p.row_step;
    let left = tile.left + 4u * quad;
    enter_line(first);
    for (var column = left; column < min(left + 4u, p.columns); column++) {
        emit(tile.split, first + column, sums[column - left]);
    }
}
