// Matrix products. A workgroup computes a tile of ROWS by COLUMNS. It stages DEPTH terms of both
// operands at a time in workgroup memory, and each invocation sums 8 by 4 elements in registers.
//
// A quad is four rows or columns that share a vector. They lie a quarter of the tile apart, so
// that neighbouring invocations read and write neighbouring addresses.
//
// Needs: `Value`, `emit`, `locate_row(batch, row)`, `locate_column(batch, column)`, and `lhs` and
// `rhs` of `(located, k)`. LHS_ALONG_K and RHS_ALONG_K say whose terms are neighbours in memory.

alias Quad = vec4<Value>;

const ROW_QUADS = ROWS / 4u;
const COLUMN_QUADS = COLUMNS / 4u;
const INVOCATIONS = ROW_QUADS / 2u * COLUMN_QUADS;

// The spare quad keeps the terms of one row out of each other's memory banks.
var<workgroup> lhs_tile: array<array<Quad, ROW_QUADS + 1u>, DEPTH>;
var<workgroup> rhs_tile: array<array<Quad, COLUMN_QUADS + 1u>, DEPTH>;

// The sums of a quad of rows with a quad of columns.
struct Block {
    x: Quad,
    y: Quad,
    z: Quad,
    w: Quad,
}

fn add_products(sums: Block, rows: Quad, columns: Quad) -> Block {
    return Block(
        sums.x + rows.x * columns,
        sums.y + rows.y * columns,
        sums.z + rows.z * columns,
        sums.w + rows.w * columns,
    );
}

// An invocation stages one quad, from its first term on in steps of `INVOCATIONS / quads`.
struct Share {
    quad: u32,
    first: u32,
}

fn share(invocation: u32, quads: u32, along_k: bool) -> Share {
    let sharers = INVOCATIONS / quads;
    if along_k {
        return Share(invocation / sharers, invocation % sharers);
    }
    return Share(invocation % quads, invocation / quads);
}

// Past the edge, the last one is read again, and its sums are never stored.
fn members(first: u32, quads: u32, size: u32) -> vec4<u32> {
    return min(first + vec4(0u, 1u, 2u, 3u) * quads, vec4(size - 1u));
}

@compute @workgroup_size(INVOCATIONS)
fn main(
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(num_workgroups) count: vec3<u32>,
    @builtin(local_invocation_index) invocation: u32,
) {
    let group = workgroup_number(id, count);
    if group >= p.workgroups {
        return;
    }
    let across = (p.columns + COLUMNS - 1u) / COLUMNS;
    let down = (p.rows + ROWS - 1u) / ROWS;
    let left = group % across * COLUMNS;
    let top = group / across % down * ROWS;
    let split = group / (across * down) % p.splits;
    let batch = group / (across * down * p.splits);

    let lhs_share = share(invocation, ROW_QUADS, LHS_ALONG_K);
    let rows = members(top + lhs_share.quad, ROW_QUADS, p.rows);
    let row_x = locate_row(batch, rows.x);
    let row_y = locate_row(batch, rows.y);
    let row_z = locate_row(batch, rows.z);
    let row_w = locate_row(batch, rows.w);
    let rhs_share = share(invocation, COLUMN_QUADS, RHS_ALONG_K);
    let columns = members(left + rhs_share.quad, COLUMN_QUADS, p.columns);
    let column_x = locate_column(batch, columns.x);
    let column_y = locate_column(batch, columns.y);
    let column_z = locate_column(batch, columns.z);
    let column_w = locate_column(batch, columns.w);

    let row_quad = invocation / COLUMN_QUADS * 2u;
    let column_quad = invocation % COLUMN_QUADS;
    var upper = Block();
    var lower = Block();
    let end = min((split + 1u) * p.chunk, p.length);
    for (var start = split * p.chunk; start < end; start += DEPTH) {
        // Past the end, both operands are zero: the inner loop then has a length to unroll.
        for (var i = lhs_share.first; i < DEPTH; i += INVOCATIONS / ROW_QUADS) {
            let k = start + i;
            var quad = Quad();
            if k < end {
                quad = Quad(lhs(row_x, k), lhs(row_y, k), lhs(row_z, k), lhs(row_w, k));
            }
            lhs_tile[i][lhs_share.quad] = quad;
        }
        for (var i = rhs_share.first; i < DEPTH; i += INVOCATIONS / COLUMN_QUADS) {
            let k = start + i;
            var quad = Quad();
            if k < end {
                quad = Quad(rhs(column_x, k), rhs(column_y, k), rhs(column_z, k), rhs(column_w, k));
            }
            rhs_tile[i][rhs_share.quad] = quad;
        }
        workgroupBarrier();
        for (var i = 0u; i < DEPTH; i++) {
            let factors = rhs_tile[i][column_quad];
            upper = add_products(upper, lhs_tile[i][row_quad], factors);
            lower = add_products(lower, lhs_tile[i][row_quad + 1u], factors);
        }
        workgroupBarrier();
    }

    // A loop, so that the formula is compiled once. The sums are copied, to stay in registers.
    var sums = array(upper.x, upper.y, upper.z, upper.w, lower.x, lower.y, lower.z, lower.w);
    for (var i = 0u; i < 32u; i++) {
        let row = top + row_quad + i / 16u + i / 4u % 4u * ROW_QUADS;
        let column = left + column_quad + i % 4u * COLUMN_QUADS;
        if row < p.rows && column < p.columns {
            emit(split, batch * p.batch_step + row * p.row_step + column, sums[i / 4u][i % 4u]);
        }
    }
}
