// Buffers hold a 64-bit integer as two words, the low one first, with or without the feature.

fn join(words: vec2<u32>) -> u64 {
    return u64(words.x) | (u64(words.y) << 32u);
}
