// Multiplies staged operands into the registers of each invocation.
//
// Needs: `registers.wgsl` and `staging.wgsl`.

var<workgroup> staged_terms: array<StagedQuad, ROWS * DEPTH_QUADS>;
var<workgroup> staged_columns: array<array<StagedQuad, COLUMN_QUADS>, 4u * DEPTH_QUADS>;

fn stage_terms(row: u32, depth: u32, terms: StagedQuad) {
    staged_terms[row * DEPTH_QUADS + depth] = terms;
}

fn stage_columns(term: u32, quad: u32, columns: StagedQuad) {
    staged_columns[term][quad] = columns;
}

fn multiply_staged(invocation: u32) {
    for (var depth = 0u; depth < DEPTH_QUADS; depth++) {
        var squares: array<Square, BLOCK_QUADS>;
        @each(quad, BLOCK_QUADS) {
            let line = quad * ACROSS + invocation % ACROSS;
            squares[quad] = Square(
                Quad(staged_columns[4u * depth][line]),
                Quad(staged_columns[4u * depth + 1u][line]),
                Quad(staged_columns[4u * depth + 2u][line]),
                Quad(staged_columns[4u * depth + 3u][line]),
            );
        }
        @each(row, BLOCK_ROWS) {
            let line = row * DOWN + invocation / ACROSS;
            let terms = Quad(staged_terms[line * DEPTH_QUADS + depth]);
            @each(quad, BLOCK_QUADS) {
                const at = row * BLOCK_QUADS + quad;
                sums[at] = add_products(sums[at], terms, squares[quad]);
            }
        }
    }
}
