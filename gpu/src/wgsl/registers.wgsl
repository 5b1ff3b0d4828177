// Each invocation keeps a block of a tile in its registers. The block's rows lie DOWN apart, and
// its quads of columns ACROSS apart.
//
// Needs: `tiles.wgsl`, and `accumulate(tile, invocation)`.

// Indexed only by constants, to stay in registers.
var<private> sums: array<Quad, SUMS>;

fn work(group: u32, invocation: u32) {
    let tile = tile_of(group);
    accumulate(tile, invocation);

    // Loops, so that the formula is compiled once. The sums move up to the first place in turn.
    for (var i = 0u; i < SUMS; i++) {
        let row = i / BLOCK_QUADS * DOWN + invocation / ACROSS;
        if tile.top + row >= p.rows {
            break;
        }
        emit_quad(tile, row, i % BLOCK_QUADS * ACROSS + invocation % ACROSS, sums[0]);
        @each(place, SUMS) {
            sums[place] = sums[(place + 1u) % SUMS];
        }
    }
}
