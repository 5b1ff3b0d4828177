// Multiplies staged operands on a GPU's matrix units. A subgroup keeps a block of the tile, whose
// rows and columns are neighbours, as MATRICES_DOWN by MATRICES_ACROSS cooperative matrices.
//
// The driver chooses the size of a subgroup, for each shader anew. With fewer subgroups than blocks
// the terms are gone through again, and subgroups beyond the blocks only fetch and store.
//
// Needs: `tiles.wgsl`, `staging.wgsl`, the matrices `Left`, `Right` and `Sums` of SIDE by SIDE, and
// how many staged elements fill 16 bytes: PADDING.

const BLOCKS = DOWN * ACROSS;
// Rows must lie a multiple of 16 bytes apart. The padding starts them in different banks.
const TERMS_PITCH = 4u * DEPTH_QUADS + PADDING;
const COLUMNS_PITCH = 4u * COLUMN_QUADS + PADDING;

// Metal loads a matrix only from scalars.
var<workgroup> staged_terms: array<Staged, ROWS * TERMS_PITCH>;
var<workgroup> staged_columns: array<Staged, 4u * DEPTH_QUADS * COLUMNS_PITCH>;
// A matrix of each block: only in memory can its elements be told apart.
var<workgroup> finished: array<f32, BLOCKS * SIDE * SIDE>;

var<private> block: u32;
// Indexed only by constants, to stay in registers.
var<private> sums: array<Sums, SUMS>;

@compute @workgroup_size(INVOCATIONS)
fn main(
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(num_workgroups) count: vec3<u32>,
    @builtin(local_invocation_index) invocation: u32,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(num_subgroups) subgroups: u32,
) {
    let group = group_number(id, count);
    if group >= p.workgroups {
        return;
    }
    let tile = tile_of(group);
    for (var first = 0u; first < BLOCKS; first += subgroups) {
        block = first + subgroup;
        @each(i, SUMS) {
            sums[i] = Sums();
        }
        accumulate(tile, invocation);
        emit_blocks(tile, first, min(first + subgroups, BLOCKS), invocation);
    }
}

fn stage_terms(row: u32, depth: u32, terms: StagedQuad) {
    @each(i, 4) {
        staged_terms[row * TERMS_PITCH + 4u * depth + i] = terms[i];
    }
}

fn stage_columns(term: u32, quad: u32, columns: StagedQuad) {
    @each(i, 4) {
        staged_columns[term * COLUMNS_PITCH + 4u * quad + i] = columns[i];
    }
}

fn multiply_staged(invocation: u32) {
    if block < BLOCKS {
        multiply_block(block / ACROSS * BLOCK_ROWS, block % ACROSS * 4u * BLOCK_QUADS);
    }
}

// Apart from its condition, which naga cannot tell to be the same throughout a subgroup.
fn multiply_block(top: u32, left: u32) {
    for (var k = 0u; k < 4u * DEPTH_QUADS; k += SIDE) {
        var columns: array<Right, MATRICES_ACROSS>;
        @each(across, MATRICES_ACROSS) {
            let corner = k * COLUMNS_PITCH + left + across * SIDE;
            columns[across] = coopLoadT<Right>(&staged_columns[corner], COLUMNS_PITCH);
        }
        @each(down, MATRICES_DOWN) {
            let corner = (top + down * SIDE) * TERMS_PITCH + k;
            let terms = coopLoadT<Left>(&staged_terms[corner], TERMS_PITCH);
            @each(across, MATRICES_ACROSS) {
                const at = down * MATRICES_ACROSS + across;
                sums[at] = coopMultiplyAdd(terms, columns[across], sums[at]);
            }
        }
    }
}

// Loops, so that the formula is compiled once.
fn emit_blocks(tile: Tile, first: u32, end: u32, invocation: u32) {
    const ROW_QUADS = SIDE / 4u;
    const QUADS = SIDE * ROW_QUADS;
    for (var i = 0u; i < SUMS; i++) {
        @each(place, SUMS) {
            if place == i && block < BLOCKS {
                coopStoreT(sums[place], &finished[block * SIDE * SIDE], SIDE);
            }
        }
        workgroupBarrier();
        for (var at = first * QUADS + invocation; at < end * QUADS; at += INVOCATIONS) {
            let owner = at / QUADS;
            let top = owner / ACROSS * BLOCK_ROWS + i / MATRICES_ACROSS * SIDE;
            let left = owner % ACROSS * BLOCK_QUADS + i % MATRICES_ACROSS * ROW_QUADS;
            let row = top + at % QUADS / ROW_QUADS;
            if tile.top + row < p.rows {
                emit_quad(tile, row, left + at % ROW_QUADS, finished_quad(4u * at));
            }
        }
        workgroupBarrier();
    }
}

fn finished_quad(at: u32) -> Quad {
    return Quad(finished[at], finished[at + 1u], finished[at + 2u], finished[at + 3u]);
}
