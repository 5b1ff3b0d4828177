//! The ways to compute a matrix product. Each is right for all sizes; which is fast depends on the
//! device, so `tuning` times them.

use devplace_prim::Dim;
use devplace_tensor::DType;

use crate::Adapter;
use crate::matrix_units::MatrixUnit;

/// Products that are likely to want the same variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Class {
    /// A few vectors times a matrix.
    Thin,
    Small,
    /// Even large tiles are enough to fill a GPU.
    Large,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Variant {
    /// Invocations share the terms of each element.
    Fold,
    Tiles(Tiling),
}

/// See `wgsl/tiles.wgsl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Tiling {
    pub feed: Feed,
    pub down: usize,
    pub across: usize,
    pub block_rows: usize,
    pub block_quads: usize,
}

/// How the operands reach the registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Feed {
    /// Through workgroup memory, which holds them as `f16` if they are `halves`.
    Staged {
        halves: bool,
    },
    Direct,
    /// The workgroup is one row of invocations in one subgroup, which share the left operand.
    Shuffled,
    /// Through workgroup memory to cooperative matrices. A block has `subgroup` invocations, which
    /// is fastest if that is the true size of a subgroup.
    Cooperative {
        unit: MatrixUnit,
        subgroup: usize,
    },
}

/// The rows or columns of a staged tile, whose terms then fit the 16 KiB that every device has.
const MAX_STAGED: usize = 128;
/// A block of this many rows has as many sums as a GPU has registers to spare.
const SHUFFLED_ROWS: usize = 32;
/// The size of a subgroup on most GPUs, also on those that admit to a range of sizes.
const USUAL_SUBGROUP: usize = 32;

/// Suits most GPUs.
pub(crate) const STAGED: Variant = tiles(Feed::Staged { halves: false }, [8, 16], [8, 1]);
/// Needs the least of a device, and of its driver's compiler.
pub(crate) const SIMPLE: Variant = tiles(Feed::Direct, [8, 8], [4, 1]);

impl Class {
    /// What is used without tuning, and what the others are checked against.
    pub fn plain(self, adapter: &Adapter) -> Variant {
        if self == Self::Thin { Variant::Fold } else { adapter.plain }
    }

    /// For operands of `dtype`. The plain one comes first.
    pub fn variants(self, adapter: &Adapter, dtype: DType) -> Vec<Variant> {
        let mut variants = vec![self.plain(adapter)];
        if self == Self::Thin {
            variants.push(tiles(Feed::Direct, [1, 32], [1, 1]));
            return variants;
        }
        let staged = |halves| {
            let feed = Feed::Staged { halves };
            [tiles(feed, [8, 16], [4, 1]), tiles(feed, [16, 16], [8, 2])]
        };
        variants.extend(staged(false));
        if dtype == DType::F16 && adapter.has_f16() {
            variants.extend(staged(true));
        }
        variants.push(tiles(Feed::Direct, [8, 8], [8, 2]));
        if let Some([least, most]) = adapter.subgroup_sizes() {
            let team = [1, least.min(SHUFFLED_ROWS)];
            variants
                .extend([1, 2].map(|quads| tiles(Feed::Shuffled, team, [SHUFFLED_ROWS, quads])));
            let usual = USUAL_SUBGROUP.min(most).max(least);
            variants.extend(cooperative(adapter, dtype, usual));
            if most != usual {
                variants.extend(cooperative(adapter, dtype, most));
            }
        }
        variants
    }
}

/// The variants for operands of `dtype` on cooperative matrices, with blocks of `subgroup`.
pub(crate) fn cooperative(adapter: &Adapter, dtype: DType, subgroup: usize) -> Vec<Variant> {
    // A matrix needs every invocation of its subgroup, in a tile of as few as four blocks.
    let fills =
        adapter.subgroup_sizes().is_some_and(|[_, most]| (4 * subgroup).is_multiple_of(most));
    let units = adapter.matrix_units().into_iter();
    let units = units.filter(|unit| fills && unit.halves == (dtype == DType::F16));
    let sizes = units.flat_map(|unit| {
        let feed = Feed::Cooperative { unit, subgroup };
        [tiles(feed, [2, 2], [32, 8]), tiles(feed, [2, 4], [64, 8])]
    });
    sizes.filter(|variant| variant.serves(dtype)).collect()
}

impl Variant {
    /// Whether it holds operands of `dtype` exactly.
    pub fn serves(self, dtype: DType) -> bool {
        let Self::Tiles(Tiling { feed, .. }) = self else { return true };
        match feed {
            Feed::Staged { halves: true } => dtype == DType::F16,
            Feed::Cooperative { unit, .. } if unit.halves => dtype == DType::F16,
            Feed::Cooperative { .. } => dtype.is_float(),
            _ => true,
        }
    }

    pub fn is_cooperative(self) -> bool {
        matches!(self, Self::Tiles(Tiling { feed: Feed::Cooperative { .. }, .. }))
    }
}

const fn tiles(
    feed: Feed,
    [down, across]: [usize; 2],
    [block_rows, block_quads]: [usize; 2],
) -> Variant {
    Variant::Tiles(Tiling { feed, down, across, block_rows, block_quads })
}

impl Tiling {
    pub fn rows(self) -> usize {
        self.down * self.block_rows
    }

    pub fn columns(self) -> usize {
        self.across * self.block_quads * 4
    }

    pub fn invocations(self) -> usize {
        match self.feed {
            Feed::Cooperative { subgroup, .. } => self.down * self.across * subgroup,
            _ => self.down * self.across,
        }
    }

    /// The terms that it takes in a turn: 64 bytes of each row, if they are staged.
    pub fn depth(self) -> usize {
        match self.feed {
            Feed::Direct | Feed::Shuffled => 4,
            Feed::Staged { halves } | Feed::Cooperative { unit: MatrixUnit { halves, .. }, .. } => {
                if halves {
                    32
                } else {
                    16
                }
            }
        }
    }

    /// Trades width for height, or the reverse, where half of a tile would always be empty.
    pub fn fitted(mut self, rows: &Dim, columns: &Dim) -> Self {
        let fits = |size: &Dim, room: usize| size.as_static().is_some_and(|x| x <= room as i64);
        let least_across = match self.feed {
            Feed::Shuffled => self.across,
            Feed::Cooperative { .. } => 2,
            _ => 4,
        };
        while self.across > least_across && fits(columns, self.columns() / 2) {
            self.across /= 2;
            if self.rows() < MAX_STAGED && !fits(rows, self.rows()) {
                self.down *= 2;
            }
        }
        while self.down > 2 && fits(rows, self.rows() / 2) {
            self.down /= 2;
            if self.columns() < MAX_STAGED && !fits(columns, self.columns()) {
                self.across *= 2;
            }
        }
        self
    }
}
