//! The Philox-4x32-10 generator, and the numbers that TensorFlow makes of its words, bit for bit.

use std::f64::consts::TAU;

use devplace_tensor::{DType, Scalar};

/// An endless stream of 32-bit words, four for each value of the counter.
#[derive(Clone, Copy)]
pub struct Philox {
    pub key: u64,
    pub counter: u128,
}

impl Philox {
    /// The generator of a stateless op, whose two seeds are scrambled first.
    pub fn scrambled([first, second]: [u64; 2]) -> Self {
        let seeds = Self { key: 0x0246_1e29_3ec8_f720, counter: joined(first, second) };
        let [a, b, c, d] = seeds.block().map(u64::from);
        Self { key: a | b << 32, counter: joined(0, c | d << 32) }
    }

    pub fn skipped(self, blocks: u128) -> Self {
        Self { counter: self.counter.wrapping_add(blocks), ..self }
    }

    fn block(self) -> [u32; 4] {
        let mut words = [0, 32, 64, 96].map(|shift| (self.counter >> shift) as u32);
        let mut key = [self.key as u32, (self.key >> 32) as u32];
        for _ in 0..10 {
            let (left, right) =
                (0xd251_1f53 * u64::from(words[0]), 0xcd9e_8d57 * u64::from(words[2]));
            let (high_left, high_right) = ((left >> 32) as u32, (right >> 32) as u32);
            words = [
                high_right ^ words[1] ^ key[0],
                right as u32,
                high_left ^ words[3] ^ key[1],
                left as u32,
            ];
            key = [key[0].wrapping_add(0x9e37_79b9), key[1].wrapping_add(0xbb67_ae85)];
        }
        words
    }

    pub(super) fn words(self) -> Words {
        Words { generator: self, block: [0; 4], used: 4 }
    }
}

pub fn joined(low: u64, high: u64) -> u128 {
    u128::from(low) | u128::from(high) << 64
}

pub(super) struct Words {
    generator: Philox,
    block: [u32; 4],
    used: usize,
}

impl Words {
    pub fn word(&mut self) -> u32 {
        if self.used == 4 {
            (self.block, self.used) = (self.generator.block(), 0);
            self.generator = self.generator.skipped(1);
        }
        self.used += 1;
        self.block[self.used - 1]
    }

    /// As many random bits as `dtype` has.
    pub fn integer(&mut self, dtype: DType) -> u64 {
        let low = u64::from(self.word());
        if dtype.size() == 8 { low | u64::from(self.word()) << 32 } else { low }
    }

    /// From 0 up to 1, with as many random bits as the fraction of `dtype` has.
    pub fn uniform(&mut self, dtype: DType) -> f64 {
        let first = u64::from(self.word());
        let (bits, width) = match dtype {
            DType::F64 => (first << 32 | u64::from(self.word()), 52),
            DType::F16 => (first, 10),
            DType::BF16 => (first, 7),
            _ => (first, 23),
        };
        (bits % (1 << width)) as f64 / (1_u64 << width) as f64
    }

    /// Two normal samples, by Box and Muller's transform. All but f64 are made as f32.
    pub fn normals(&mut self, dtype: DType) -> [f64; 2] {
        let dtype = if dtype == DType::F64 { dtype } else { DType::F32 };
        let rounded = |x: f64| Scalar::Float(x).cast(dtype).to_f64();
        let radius = rounded((-2.0 * self.uniform(dtype).max(1e-7).ln()).sqrt());
        let (sine, cosine) = rounded(TAU * self.uniform(dtype)).sin_cos();
        [sine, cosine].map(|side| rounded(side) * radius)
    }
}
