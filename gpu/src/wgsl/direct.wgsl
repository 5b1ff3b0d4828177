// Feeds a tile straight from its operands, for devices whose workgroup memory is no faster. A
// TEAM of invocations has the same rows: each reads OWN_ROWS of them, and hands them to the others.
//
// Needs: `registers.wgsl`, and `from_member(quad, member)`.

fn accumulate(tile: Tile, invocation: u32) {
    var rows: array<Row, OWN_ROWS>;
    @each(i, OWN_ROWS) {
        rows[i] = row_of(tile, (i * TEAM + invocation % TEAM) * DOWN + invocation / ACROSS);
    }
    var columns: array<u32, BLOCK_QUADS>;
    @each(quad, BLOCK_QUADS) {
        columns[quad] = columns_of(tile, quad * ACROSS + invocation % ACROSS);
    }
    for (var k = tile.first; k < tile.end; k += 4u) {
        var squares: array<Square, BLOCK_QUADS>;
        @each(quad, BLOCK_QUADS) {
            squares[quad] = read_square(columns[quad], k);
        }
        @each(i, OWN_ROWS) {
            let own = read_terms(rows[i], k);
            @each(member, TEAM) {
                let terms = from_member(own, member);
                @each(quad, BLOCK_QUADS) {
                    const at = (i * TEAM + member) * BLOCK_QUADS + quad;
                    sums[at] = add_products(sums[at], terms, squares[quad]);
                }
            }
        }
    }
}
