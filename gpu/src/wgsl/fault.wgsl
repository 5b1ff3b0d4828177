// Records the first position at which a node faults, in a record that starts as zeros.

struct Fault {
    // With its bits flipped, so that the greatest is the first and zero is none.
    position: atomic<u32>,
    low: atomic<u32>,
    high: atomic<u32>,
}

// Which position is first is known only after a run, so it takes a second to record its detail.
fn raise(record: u32, position: u32, detail: vec2<u32>) {
    if atomicMax(&faults[record].position, ~position) == ~position {
        atomicStore(&faults[record].low, detail.x);
        atomicStore(&faults[record].high, detail.y);
    }
}
