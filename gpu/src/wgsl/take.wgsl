// Where an element of `[outer, count, inner]` lies in a table of `[outer, choices, inner]`.
//
// Needs: `index_words(position)`, with the low word first, SIGNED, and `refuse(position, words)`.

fn table_address(element: u32) -> u32 {
    let row = element / p.inner;
    let position = row % p.count;
    let words = index_words(position);
    var index = words.x;
    if words.y != 0u || index >= p.choices {
        refuse(position, words);
        index = select(p.choices - 1u, 0u, SIGNED && words.y >= SIGN);
    }
    return (row / p.count * p.choices + index) * p.inner + element % p.inner;
}
