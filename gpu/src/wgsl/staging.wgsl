// Feeds a tile through workgroup memory, DEPTH_QUADS quads of terms at a time. Each invocation
// fetches its share of the next terms before it multiplies these, which hides the wait for them.
//
// Needs: `tiles.wgsl`, a type `Staged` that holds any operand exactly, the most TERM_SHARES and
// SQUARE_SHARES that an invocation fetches, whether the right operand's terms are neighbours in
// memory (RHS_ALONG_K), `stage_terms(row, depth, terms)`, `stage_columns(term, quad, columns)` and
// `multiply_staged(invocation)`.

alias StagedQuad = vec4<Staged>;
alias StagedSquare = array<StagedQuad, 4>;

// A row or a quad of columns, and a quad of its terms.
struct Share {
    line: u32,
    depth: u32,
    exists: bool,
}

// Neighbouring invocations fetch neighbouring addresses.
fn share(number: u32, lines: u32, along_k: bool) -> Share {
    let exists = number < lines * DEPTH_QUADS;
    if along_k {
        return Share(number / DEPTH_QUADS, number % DEPTH_QUADS, exists);
    }
    return Share(number % lines, number / lines, exists);
}

fn accumulate(tile: Tile, invocation: u32) {
    var rows: array<Row, TERM_SHARES>;
    var terms: array<StagedQuad, TERM_SHARES>;
    @each(i, TERM_SHARES) {
        rows[i] = row_of(tile, share(i * INVOCATIONS + invocation, ROWS, true).line);
    }
    var columns: array<u32, SQUARE_SHARES>;
    var squares: array<StagedSquare, SQUARE_SHARES>;
    @each(i, SQUARE_SHARES) {
        let own = share(i * INVOCATIONS + invocation, COLUMN_QUADS, RHS_ALONG_K);
        columns[i] = columns_of(tile, own.line);
    }

    // The first turn only fetches, and the last only multiplies.
    for (var k = tile.first; ; k += 4u * DEPTH_QUADS) {
        if k < tile.end {
            @each(i, TERM_SHARES) {
                let own = share(i * INVOCATIONS + invocation, ROWS, true);
                if own.exists {
                    terms[i] = StagedQuad(read_terms(rows[i], k + 4u * own.depth));
                }
            }
            @each(i, SQUARE_SHARES) {
                let own = share(i * INVOCATIONS + invocation, COLUMN_QUADS, RHS_ALONG_K);
                if own.exists {
                    squares[i] = for_staging(read_square(columns[i], k + 4u * own.depth));
                }
            }
        }
        if k > tile.first {
            multiply_staged(invocation);
        }
        if k >= tile.end {
            break;
        }
        workgroupBarrier();
        @each(i, TERM_SHARES) {
            let own = share(i * INVOCATIONS + invocation, ROWS, true);
            if own.exists {
                stage_terms(own.line, own.depth, terms[i]);
            }
        }
        @each(i, SQUARE_SHARES) {
            let own = share(i * INVOCATIONS + invocation, COLUMN_QUADS, RHS_ALONG_K);
            if own.exists {
                @each(term, 4) {
                    stage_columns(4u * own.depth + term, own.line, squares[i][term]);
                }
            }
        }
        workgroupBarrier();
    }
}

fn for_staging(s: Square) -> StagedSquare {
    return StagedSquare(StagedQuad(s.x), StagedQuad(s.y), StagedQuad(s.z), StagedQuad(s.w));
}
