// Applies the updates from `p.chunk` up to `p.length` to the table in `output`. A column has
// `p.lanes` invocations, each of which owns some of its rows, so every element gets its updates in
// order, and needs no atomics.
//
// Needs: `choice`, `current(address)`, `update(address)`, `combine(a, b)` and `put(address, value)`.

fn compute(invocation: u32) {
    let lane = invocation / p.columns;
    let outer = invocation % p.columns / p.inner;
    let column = invocation % p.inner;
    for (var position = p.chunk; position < p.length; position++) {
        let row = choice(position);
        if row < p.choices && (row & (p.lanes - 1u)) == lane {
            let address = (outer * p.choices + row) * p.inner + column;
            let value = update((outer * p.count + position) * p.inner + column);
            put(address, combine(current(address), value));
        }
    }
}
