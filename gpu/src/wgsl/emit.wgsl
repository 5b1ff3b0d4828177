// A fold may be cut into splits of `p.chunk` terms. Their results are then stored as
// `[splits, elements]`, for a second dispatch to merge and finish.
//
// Needs: `Value`, `finish(element, value)` and `put_partial(address, value)`.

fn emit(split: u32, element: u32, value: Value) {
    if p.splits == 1u {
        finish(element, value);
    } else {
        put_partial(split * p.elements + element, value);
    }
}
