// What every kernel needs. Drivers assume that floats are finite and that arithmetic on them is
// associative, so whatever depends on IEEE 754 is done on bits.

const SIGN = 0x80000000u;
const INFINITY = 0x7f800000u;
const NAN = 0x7fc00000u;

// Workgroups lie in rows, because one axis holds only 65,535. The last row may have some to spare.
fn group_number(id: vec3<u32>, count: vec3<u32>) -> u32 {
    return id.y * count.x + id.x;
}

// The driver cannot know that `p.zero` is zero, so it can assume nothing of the result.
fn from_bits(bits: u32) -> f32 {
    return bitcast<f32>(bits ^ p.zero);
}

// `x`, rounded here and not merged with the arithmetic that follows.
fn keep(x: f32) -> f32 {
    return from_bits(bitcast<u32>(x));
}

fn magnitude(x: f32) -> u32 {
    return bitcast<u32>(x) & ~SIGN;
}

fn is_nan(x: f32) -> bool {
    return magnitude(x) > INFINITY;
}

fn is_negative(x: f32) -> bool {
    return bitcast<u32>(x) >= SIGN;
}

fn unordered(x: f32, y: f32) -> bool {
    return max(magnitude(x), magnitude(y)) > INFINITY;
}

fn negate_if(x: f32, condition: bool) -> f32 {
    return bitcast<f32>(bitcast<u32>(x) ^ select(0u, SIGN, condition));
}

// Selects on bits, which keeps NaNs and the signs of zeros.
fn choose(condition: bool, if_true: f32, if_false: f32) -> f32 {
    return bitcast<f32>(select(bitcast<u32>(if_false), bitcast<u32>(if_true), condition));
}

fn float_abs(x: f32) -> f32 {
    return from_bits(magnitude(x));
}

fn float_sign(x: f32) -> f32 {
    return choose(magnitude(x) == 0u || is_nan(x), x, negate_if(1.0, is_negative(x)));
}

fn float_max(x: f32, y: f32) -> f32 {
    return choose(unordered(x, y), from_bits(NAN), max(x, y));
}

fn float_min(x: f32, y: f32) -> f32 {
    return choose(unordered(x, y), from_bits(NAN), min(x, y));
}

// Clears the lowest `count` bits, to the nearest, with ties to even.
fn round_bits(bits: u32, count: u32) -> u32 {
    return (bits + (1u << (count - 1u)) - 1u + ((bits >> count) & 1u)) >> count << count;
}

fn round_to_bf16(x: f32) -> f32 {
    return from_bits(select(round_bits(bitcast<u32>(x), 16u), NAN, is_nan(x)));
}

fn round_to_f16(x: f32) -> f32 {
    let size = magnitude(x);
    var rounded = round_bits(size, 13u);
    if size < bitcast<u32>(0x1p-14f) {
        rounded = bitcast<u32>(round(from_bits(size) * 0x1p24f) * 0x1p-24f);
    } else if rounded >= bitcast<u32>(0x1p16f) {
        rounded = select(INFINITY, NAN, is_nan(x));
    }
    return from_bits(rounded | (bitcast<u32>(x) & SIGN));
}

// What the exponent of an f32 is biased by, beyond that of an f16.
const EXTRA_BIAS = 112u << 23u;

// `x` holds an f16.
fn f16_bits(x: f32) -> u32 {
    let size = magnitude(x);
    var bits = (size - EXTRA_BIAS) >> 13u;
    if size < bitcast<u32>(0x1p-14f) {
        bits = u32(from_bits(size) * 0x1p24f);
    } else if size >= INFINITY {
        bits = (size >> 13u) & 0x7fffu;
    }
    return bits | ((bitcast<u32>(x) & SIGN) >> 16u);
}

fn from_f16_bits(bits: u32) -> f32 {
    let size = bits & 0x7fffu;
    var wide = (size << 13u) + EXTRA_BIAS;
    if size < 0x400u {
        wide = bitcast<u32>(f32(size) * 0x1p-24f);
    } else if size >= 0x7c00u {
        wide |= INFINITY;
    }
    return from_bits(wide | ((bits << 16u) & SIGN));
}
