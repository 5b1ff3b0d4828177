// Float functions to 3 ULP or better, where WGSL's own promise little. Division, remainder and
// square root are exact. Subnormal arguments and results may count as zero.
//
// Nothing here loops, because a kernel's turns are budgeted. Nothing needs a fused multiply-add.
// scripts/fit.py prints the polynomials and the bits of 2/pi.

const LEAST_NORMAL = 0x00800000u;
// ln 2 in two parts, of which the first times any exponent is exact.
const LN2_HIGH = 0.693359375f;
const LN2_LOW = -2.12194440e-4f;

fn is_normal(x: f32) -> bool {
    return magnitude(x) - LEAST_NORMAL < INFINITY - LEAST_NORMAL;
}

// So small that a function of slope 1 at the origin leaves it as it is.
fn is_tiny(x: f32) -> bool {
    return magnitude(x) < bitcast<u32>(0x1p-25f);
}

// A normal `x` has the magnitude `significand(x) * 2^(exponent(x) - 23)`.
fn significand(x: f32) -> u32 {
    return (bitcast<u32>(x) & (LEAST_NORMAL - 1u)) | LEAST_NORMAL;
}

fn exponent(x: f32) -> i32 {
    return i32(magnitude(x) >> 23u) - 127;
}

fn power_of_two(n: i32) -> f32 {
    return bitcast<f32>(u32(n + 127) << 23u);
}

// x * 2^n, where 2^n need not be a float.
fn scale(x: f32, n: i32) -> f32 {
    let limited = clamp(n, -252, 252);
    let half = limited >> 1u;
    return keep(keep(x) * power_of_two(half)) * power_of_two(limited - half);
}

// The leading 11 bits. A product of two such parts is exact.
fn high_part(x: f32) -> f32 {
    return from_bits(bitcast<u32>(x) & 0xffffe000u);
}

fn horner(x: f32, coefficients: vec4<f32>, higher: f32) -> f32 {
    let c = coefficients;
    return c.x + x * (c.y + x * (c.z + x * (c.w + x * higher)));
}

// The device's quotient may be off by a few units, which its exact remainder puts right.
fn float_div(x: f32, y: f32) -> f32 {
    if !is_normal(x) || !is_normal(y) {
        return x / y;
    }
    let divisor = significand(y);
    let shift = u32(significand(x) < divisor);
    let dividend = significand(x) << shift;
    let estimate = u32(f32(dividend) / f32(divisor) * 0x1p23f);
    let left = i32((dividend << 23u) - estimate * divisor);
    let more = i32(floor(f32(left) / f32(divisor)));
    let rounds_up = 2 * (left - more * i32(divisor)) > i32(divisor);
    let quotient = f32(i32(estimate) + more + i32(rounds_up)) * 0x1p-23f;
    let scaled = scale(quotient, exponent(x) - exponent(y) - i32(shift));
    return negate_if(scaled, is_negative(x) != is_negative(y));
}

// For factors below a modulus of 24 bits.
fn product_modulo(a: u32, b: u32, modulus: u32) -> u32 {
    let about = u32(f32(a) * f32(b) / f32(modulus));
    return (a * b - (about - 32u) * modulus) % modulus;
}

fn float_rem(x: f32, y: f32) -> f32 {
    if magnitude(x) >= INFINITY || is_nan(y) || magnitude(y) < LEAST_NORMAL {
        return from_bits(NAN);
    }
    if magnitude(x) < magnitude(y) {
        return x;
    }
    let modulus = significand(y);
    let shift = u32(exponent(x) - exponent(y));
    // 2^shift, by squaring.
    var power = 1u << (shift >> 4u);
    power = product_modulo(power, power, modulus);
    power = product_modulo(power, power, modulus);
    power = product_modulo(power, power, modulus);
    power = product_modulo(power, power, modulus);
    power = product_modulo(power, 1u << (shift & 15u), modulus);
    let left = product_modulo(power, significand(x) % modulus, modulus);
    return negate_if(scale(f32(left), exponent(y) - 23), is_negative(x));
}

// Corrected as the quotient is.
fn float_sqrt(x: f32) -> f32 {
    if !is_normal(x) || is_negative(x) {
        return choose(is_negative(x) && magnitude(x) >= LEAST_NORMAL, from_bits(NAN), sqrt(x));
    }
    let square = significand(x) << u32(exponent(x) & 1);
    let estimate = u32(sqrt(f32(square) * 0x1p23f));
    let left = i32((square << 23u) - estimate * estimate);
    let root = estimate + u32(i32(floor(f32(left) / f32(2u * estimate))));
    let rounds_up = i32((square << 23u) - root * root) > i32(root);
    return scale(f32(root + u32(rounds_up)), (exponent(x) >> 1u) - 23);
}

fn float_rsqrt(x: f32) -> f32 {
    return float_div(1.0, keep(float_sqrt(x)));
}

// The number (1 + fraction) * 2^twos.
struct Power {
    fraction: f32,
    twos: i32,
}

// e^(high + low), for a sum of at most a few hundred.
fn exp_parts(high: f32, low: f32) -> Power {
    let n = round((high + low) * 1.44269504);
    let r = keep(keep(high - n * LN2_HIGH) + keep(low - n * LN2_LOW));
    let higher = 0.0013931443 + r * 0.00019967512;
    let tail = horner(r, vec4(0.5, 0.16666667, 0.041666504, 0.008333182), higher);
    return Power(keep(r + keep(r * r * tail)), i32(n));
}

fn exp_of_sum(high: f32, low: f32) -> f32 {
    let power = exp_parts(high, low);
    return scale(1.0 + power.fraction, power.twos);
}

fn float_exp(x: f32) -> f32 {
    return choose(is_nan(x), x, exp_of_sum(clamp(x, -110.0, 90.0), 0.0));
}

fn float_expm1(x: f32) -> f32 {
    let power = exp_parts(clamp(x, -20.0, 90.0), 0.0);
    // The 1 is taken off before scaling, which may overflow.
    let whole = keep(1.0 - power_of_two(-min(power.twos, 30)));
    return choose(is_nan(x) || is_tiny(x), x, scale(whole + power.fraction, power.twos));
}

// ln x as its high part and the rest, to about 30 bits, for a normal x above 0.
fn log_parts(x: f32) -> vec2<f32> {
    // x = (1 + f) * 2^twos, where 1 + f lies between the roots of 1/2 and 2.
    let twos = (bitcast<i32>(x) - bitcast<i32>(0.70710678f)) >> 23u;
    let f = keep(bitcast<f32>(bitcast<i32>(x) - (twos << 23u)) - 1.0);
    // ln(1 + f) = 2 atanh s
    let reciprocal = 1.0 / (2.0 + f);
    let s_high = high_part(f * reciprocal);
    let left = keep(keep(f - 2.0 * s_high) - keep(s_high * high_part(f)));
    let s_low = keep(left - s_high * keep(f - high_part(f))) * reciprocal;
    let s = keep(s_high + s_low);
    let tail = horner(s * s, vec4(0.6666667, 0.39999554, 0.28589296, 0.22586079), 0.0);
    let small = keep(2.0 * s_low + s * s * s * tail + f32(twos) * LN2_LOW);
    let large = keep(f32(twos) * LN2_HIGH);
    let high = high_part(large + 2.0 * s_high + small);
    return vec2(high, keep(keep(keep(large - high) + 2.0 * s_high) + small));
}

fn float_log(x: f32) -> f32 {
    if magnitude(x) < LEAST_NORMAL {
        return from_bits(SIGN | INFINITY);
    }
    if bitcast<u32>(x) >= INFINITY {
        return choose(is_negative(x), from_bits(NAN), x);
    }
    let parts = log_parts(x);
    return parts.x + parts.y;
}

fn float_log1p(x: f32) -> f32 {
    let sum = keep(1.0 + x);
    if !is_normal(sum) || is_negative(sum) {
        return float_log(sum);
    }
    let parts = log_parts(sum);
    let lost = keep(x - keep(sum - 1.0)) / min(sum, 0x1p100f);
    return choose(is_tiny(x), x, parts.x + keep(parts.y + lost));
}

fn is_whole(x: f32) -> bool {
    return floor(x) == x;
}

// For x above or at 0, and y that is not 0.
fn positive_pow(x: f32, y: f32) -> f32 {
    let grows = (x > 1.0) != is_negative(y);
    let extreme = from_bits(select(0u, INFINITY, grows));
    if magnitude(x) == magnitude(1.0) || magnitude(y) < LEAST_NORMAL && is_normal(x) {
        return 1.0;
    }
    if !is_normal(x) || !is_normal(y) {
        return extreme;
    }
    let parts = log_parts(x);
    if abs(clamp(y, -1e30, 1e30) * parts.x) > 110.0 {
        return extreme;
    }
    let low = keep(y - high_part(y)) * parts.x + y * parts.y;
    let power = exp_of_sum(keep(high_part(y) * parts.x), keep(low));
    // 10^2 must not be 99.99999, which a conversion would truncate.
    return choose(is_whole(x) && is_whole(y) && y > 0.0, round(power), power);
}

fn float_pow(x: f32, y: f32) -> f32 {
    if magnitude(y) == 0u || bitcast<u32>(x) == bitcast<u32>(1.0f) {
        return 1.0;
    }
    if unordered(x, y) || is_negative(x) && is_normal(x) && !is_whole(y) {
        return from_bits(NAN);
    }
    if y == 1.0 || y == 2.0 {
        return x * choose(y == 2.0, x, 1.0);
    }
    let is_odd = is_whole(y) && !is_whole(0.5 * y);
    return negate_if(positive_pow(float_abs(x), y), is_negative(x) && is_odd);
}

// The upper 32 bits of a product whose first factor has 24.
fn product_high(a: u32, b: u32) -> u32 {
    let low = (a & 0xffffu) * (b & 0xffffu);
    let middle = (a & 0xffffu) * (b >> 16u) + (low >> 16u);
    let crossed = (a >> 16u) * (b & 0xffffu) + (middle & 0xffffu);
    return (a >> 16u) * (b >> 16u) + (middle >> 16u) + (crossed >> 16u);
}

// The 96 bits of 2/pi that matter to an angle with this exponent. Earlier ones add whole turns.
fn two_over_pi(twos: i32) -> vec3<u32> {
    var words = array(
        0u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u,
        0xf534ddc0u, 0xdb629599u, 0x3c439041u, 0xfe5163abu,
    );
    let first = u32(twos + 7) / 32u;
    let shift = vec3(u32(twos + 7) % 32u);
    let upper = vec3(words[first], words[first + 1u], words[first + 2u]);
    let lower = vec3(upper.yz, words[first + 3u]);
    return (upper << shift) | (lower >> vec3(1u) >> (vec3(31u) - shift));
}

// Quarter turns, and what is left: at most an eighth of a turn either way.
struct Angle {
    quarters: u32,
    radians: f32,
}

// Payne and Hanek's reduction, of a finite angle's magnitude.
fn reduce_angle(x: f32) -> Angle {
    if abs(x) <= 0.78539816 {
        return Angle(0u, abs(x));
    }
    let m = significand(x);
    let bits = two_over_pi(exponent(x));
    // Quarter turns, with 62 bits after the point.
    let low = m * bits.y + product_high(m, bits.z);
    let high = m * bits.x + product_high(m, bits.y) + u32(low < m * bits.y);
    let past_half = (high >> 29u) & 1u;
    let fraction = vec2((high << 2u) | (low >> 30u), low << 2u) ^ vec2(0u - past_half);
    let size = keep(f32(fraction.x) * 0x1p-32f + f32(fraction.y) * 0x1p-64f);
    let radians = keep(size + keep(size * 0.57079633));
    return Angle((high >> 30u) + past_half, negate_if(radians, past_half == 1u));
}

// The sine of x's magnitude plus some quarter turns.
fn shifted_sin(x: f32, quarters: u32) -> f32 {
    if magnitude(x) >= INFINITY {
        return from_bits(NAN);
    }
    let angle = reduce_angle(x);
    let r = angle.radians;
    let sin_tail = horner(r * r, vec4(-0.16666667, 0.008333397, -0.00019861292, 2.9217092e-6), 0.0);
    let cos_tail = horner(r * r, vec4(-0.5, 0.041666653, -0.0013887642, 2.4467497e-5), 0.0);
    let quadrant = angle.quarters + quarters;
    let sine = r + keep(r * r * r * sin_tail);
    let cosine = 1.0 + keep(r * r * cos_tail);
    return negate_if(select(sine, cosine, (quadrant & 1u) != 0u), (quadrant & 2u) != 0u);
}

fn float_sin(x: f32) -> f32 {
    return negate_if(shifted_sin(x, 0u), is_negative(x));
}

fn float_cos(x: f32) -> f32 {
    return shifted_sin(x, 1u);
}

fn float_atan2(y: f32, x: f32) -> f32 {
    let least = min(magnitude(x), magnitude(y));
    let most = max(magnitude(x), magnitude(y));
    let quotient = keep(float_div(from_bits(least), from_bits(most)));
    let t = choose(least == most, f32(most != 0u), quotient);
    var tail = horner(t * t, vec4(-0.08664453, 0.062678605, -0.03609236, 0.013648626), -0.002423103);
    tail = horner(t * t, vec4(-0.3333333, 0.19999737, -0.14278696, 0.11035383), tail);
    let within_octant = keep(t + keep(t * t * t * tail));
    // The angle is some quarter turns, plus or minus that.
    let is_steep = magnitude(y) > magnitude(x);
    let quarters = select(2.0 * f32(is_negative(x)), 1.0, is_steep);
    let rest = negate_if(within_octant, is_steep != is_negative(x)) - quarters * 4.371139e-8;
    let angle = keep(quarters * 1.5707964) + keep(rest);
    return choose(unordered(x, y), from_bits(NAN), negate_if(float_abs(angle), is_negative(y)));
}

fn float_tanh(x: f32) -> f32 {
    let square = x * x;
    let higher = -0.008055194 + square * 0.0020177395;
    let tail = horner(square, vec4(-0.3333333, 0.13333194, -0.05394188, 0.021660501), higher);
    let near = x + keep(x * square * tail);
    let far = 1.0 - float_div(2.0, 1.0 + exp_of_sum(2.0 * min(abs(x), 10.0), 0.0));
    let value = choose(abs(x) < 0.7, near, negate_if(far, is_negative(x)));
    return choose(is_nan(x) || is_tiny(x), x, value);
}

fn float_logistic(x: f32) -> f32 {
    let small = keep(exp_of_sum(max(-abs(x), -110.0), 0.0));
    return choose(is_nan(x), x, float_div(select(1.0, small, is_negative(x)), 1.0 + small));
}

// erf(x) - x, between -1 and 1.
fn erf_excess(x: f32) -> f32 {
    let higher = horner(x * x, vec4(0.005216406, -0.00084232324, 0.00010858782, -8.577988e-6), 0.0);
    return keep(x * horner(x * x, vec4(0.12837917, -0.37612635, 0.112837434, -0.02686355), higher));
}

// From 1/2 on, erfc(x) is e^(tail - x^2 - 1/2) / (x + 1/2).
fn far_erfc(unlimited: f32) -> f32 {
    let x = min(unlimited, 10.5);
    let q = (x - 2.0) / (x + 2.0);
    var tail = -0.0029898754 + q * 0.00076227286;
    tail = horner(q, vec4(-0.042308655, 0.0067107216, -0.0057594855, 0.0063272407), tail);
    tail = horner(q, vec4(0.051349454, -0.0726433, -0.13265494, 0.11889817), tail);
    let high = high_part(x);
    let low = keep(tail - keep(x - high) * (x + high));
    return float_div(exp_of_sum(keep(-0.5 - high * high), low), x + 0.5);
}

fn float_erf(x: f32) -> f32 {
    if abs(x) < 1.0 || is_nan(x) {
        // The excess of a tiny x may be subnormal, and flushed.
        return choose(is_tiny(x), x * 1.1283792, x + erf_excess(x));
    }
    return negate_if(1.0 - far_erfc(abs(x)), is_negative(x));
}

fn float_erfc(x: f32) -> f32 {
    if abs(x) < 0.5 || is_nan(x) {
        return keep(1.0 - x) - erf_excess(x);
    }
    let far = far_erfc(abs(x));
    return select(far, 2.0 - far, is_negative(x));
}
