//! Shares a kernel's work among invocations, once its sizes are known.
//!
//! No invocation loops for long: lavapipe ends a loop in silence after 65,535 turns, and other
//! drivers reset the device. Long folds are cut into splits, and a second dispatch merges those.

use std::iter::successors;

use devplace_fusion::MAX_ROW;
use devplace_prim::{Dim, Sizes};

use crate::variant::Tiling;

/// Of all the loops of an invocation.
pub(crate) const MAX_TURNS: usize = 65_535;
/// In a workgroup of `map.wgsl`, `fold.wgsl` or `rows.wgsl`.
pub(crate) const INVOCATIONS: usize = 256;
/// In a workgroup of `attention.wgsl`, so many teams of so many invocations.
pub(crate) const TEAMS: usize = 8;
pub(crate) const TEAM: usize = 8;
/// The most elements, terms or positions that a kernel may count.
pub(crate) const MAX_COUNT: usize = 1 << 31;

/// About as many invocations as keep a large GPU busy.
const BUSY: usize = 1 << 15;
/// Neighbouring invocations whose reads the hardware joins.
const JOINED: usize = 32;
/// The terms of one invocation in a fold. Fewer than the least do not pay for its start.
const MIN_TERMS: usize = 8;
const MAX_TERMS: usize = 1024;
/// A fold no longer than this is never split.
const MIN_CHUNK: usize = 512;
/// About how many elements of a product an invocation computes.
const SUMS_EACH: usize = 16;
/// The terms of a tile's split. Its loops make less than a turn a term.
const MAX_TILE_CHUNK: usize = 8192;
const _: () = assert!(MAX_COUNT / MAX_TILE_CHUNK <= INVOCATIONS * MAX_TERMS, "one merge suffices");
/// The updates that one dispatch of a scatter goes through, and the invocations that may share
/// a column. Each of those reads every index.
const MAX_UPDATES: usize = 16_384;
const MAX_SCATTER_LANES: usize = 64;

/// The work of a dispatch.
#[derive(Clone)]
pub(crate) enum Grid {
    Map,
    /// An invocation for every four elements.
    Quads,
    /// `run` consecutive elements have their terms side by side in memory.
    Fold {
        length: Dim,
        run: Dim,
    },
    Rows {
        rows: Dim,
        length: Dim,
    },
    Attention {
        workgroups: Dim,
        queries: Dim,
        keys: Dim,
    },
    Tiles {
        tiling: Tiling,
        batches: Dim,
        rows: Dim,
        columns: Dim,
        length: Dim,
    },
}

/// The work of a kernel that takes a series of dispatches.
pub(crate) enum Stages {
    /// Each reads the result of the one before, and makes its runs `radix` times as long.
    Rounds { length: Dim, radix: usize },
    /// Batches of updates in place.
    Updates { columns: Dim, count: Dim },
}

/// The parameters that every shader has.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Launch {
    pub elements: usize,
    pub workgroups: usize,
    pub splits: usize,
    length: usize,
    chunk: usize,
    lanes: usize,
    width: usize,
}

impl Grid {
    pub fn launch(&self, elements: usize, sizes: &Sizes) -> Launch {
        match self {
            Self::Map => Launch::map(elements),
            Self::Quads => Launch::map(elements / 4),
            Self::Fold { length, run } => {
                Launch::fold(elements, length.size(sizes), run.size(sizes))
            }
            Self::Rows { rows, length } => Launch::rows(rows.size(sizes), length.size(sizes)),
            Self::Attention { workgroups, queries, keys } => Launch {
                workgroups: workgroups.size(sizes),
                ..Launch::attention(elements, queries.size(sizes), keys.size(sizes))
            },
            Self::Tiles { tiling, batches, rows, columns, length } => {
                let tiles = batches.size(sizes)
                    * rows.size(sizes).div_ceil(tiling.rows())
                    * columns.size(sizes).div_ceil(tiling.columns());
                Launch::tiles(elements, length.size(sizes), tiles)
            }
        }
    }

    /// Whether any sizes make it split.
    pub fn may_split(&self, elements: &Dim) -> bool {
        let (length, others) = match self {
            Self::Map | Self::Quads | Self::Rows { .. } | Self::Attention { .. } => return false,
            Self::Fold { length, run } => (length, vec![run]),
            Self::Tiles { batches, rows, columns, length, .. } => {
                (length, vec![batches, rows, columns])
            }
        };
        let known =
            |dim: &Dim| dim.as_static().filter(|size| (1..=MAX_COUNT as i64).contains(size));
        if [length, elements].into_iter().chain(others).all(|dim| known(dim).is_some()) {
            return self.launch(elements.size(&Sizes::default()), &Sizes::default()).splits > 1;
        }
        length.as_static().is_none_or(|length| length > MIN_CHUNK as i64)
    }
}

impl Stages {
    pub fn launches(&self, elements: usize, sizes: &Sizes) -> Vec<Launch> {
        match self {
            Self::Rounds { length, radix } => {
                let length = length.size(sizes);
                let longer = |run: &usize| Some(run * radix).filter(|&run| run < length);
                let round = |chunk| Launch { length, chunk, ..Launch::map(elements) };
                successors(Some(1), longer).map(round).collect()
            }
            Self::Updates { columns, count } => {
                let (columns, count) = (columns.size(sizes), count.size(sizes));
                let useful = (BUSY / columns).min(count / MIN_TERMS).clamp(1, MAX_SCATTER_LANES);
                let lanes = useful.next_power_of_two();
                let batch = |chunk| {
                    let length = count.min(chunk + MAX_UPDATES);
                    Launch { chunk, length, lanes, ..Launch::map(columns * lanes) }
                };
                (0..count).step_by(MAX_UPDATES).map(batch).collect()
            }
        }
    }
}

/// Each takes at least one element.
impl Launch {
    pub const FIELDS: [&str; 8] =
        ["zero", "elements", "workgroups", "splits", "length", "chunk", "lanes", "width"];

    pub fn words(self) -> [u32; 8] {
        let Self { elements, workgroups, splits, length, chunk, lanes, width } = self;
        [0, elements, workgroups, splits, length, chunk, lanes, width].map(|count| count as u32)
    }

    fn map(elements: usize) -> Self {
        Self::unsplit(elements, 0, 1, 1)
    }

    fn fold(elements: usize, length: usize, run: usize) -> Self {
        let width = run.min(JOINED).next_power_of_two();
        let lanes = lanes(elements, length, width);
        let for_busy =
            (BUSY / (elements * lanes)).min(length / MIN_CHUNK.max(4 * MIN_TERMS * lanes));
        let splits = for_busy.max(length.div_ceil(lanes * MAX_TERMS));
        Self::unsplit(elements, length, lanes, width).split(splits)
    }

    /// A row is gone through many times, so its lanes take fewer terms than a fold's may.
    fn rows(rows: usize, length: usize) -> Self {
        let for_short_loops = length.div_ceil(MAX_ROW / INVOCATIONS).next_power_of_two();
        Self::unsplit(rows, length, lanes(rows, length, 1).max(for_short_loops), 1)
    }

    /// Teams that would find no query share the keys of the others.
    fn attention(elements: usize, queries: usize, keys: usize) -> Self {
        let spare = TEAMS / queries.div_ceil(4).next_power_of_two();
        let useful = keys.div_ceil(4 * TEAM).next_power_of_two();
        Self::unsplit(elements, keys, spare.clamp(1, useful), 1)
    }

    /// A merge costs a dispatch, so it is worth having only where most of a GPU would be idle.
    fn tiles(elements: usize, length: usize, tiles: usize) -> Self {
        let wanted = if elements < BUSY { BUSY * SUMS_EACH / elements } else { 1 };
        let for_busy = wanted.min(length / MIN_CHUNK).min(MAX_TERMS);
        let whole = Self { workgroups: tiles, ..Self::unsplit(elements, length, 1, 1) };
        whole.split(for_busy.max(length.div_ceil(MAX_TILE_CHUNK)))
    }

    /// The fold of this one's splits.
    pub fn merge(self) -> Self {
        let needed = self.splits.div_ceil(MAX_TERMS).next_power_of_two();
        let width = self.elements.min(JOINED).next_power_of_two().min(INVOCATIONS / needed);
        Self::unsplit(self.elements, self.splits, lanes(self.elements, self.splits, width), width)
    }

    fn unsplit(elements: usize, length: usize, lanes: usize, width: usize) -> Self {
        let workgroups = elements.div_ceil(INVOCATIONS / lanes);
        Self { elements, workgroups, splits: 1, length, chunk: length, lanes, width }
    }

    fn split(self, splits: usize) -> Self {
        let splits = splits.max(1);
        // Whole cache lines and whole tiles.
        let chunk = self.length.div_ceil(splits).next_multiple_of(JOINED);
        Self { workgroups: self.workgroups * splits, splits, chunk, ..self }
    }

    /// Across and down, since an axis holds only so many. Few are spare.
    pub fn dispatch(self) -> [u32; 2] {
        let down = self.workgroups.div_ceil(u16::MAX.into());
        [self.workgroups.div_ceil(down) as u32, down as u32]
    }
}

/// How many invocations share an element: a power of two.
fn lanes(elements: usize, length: usize, width: usize) -> usize {
    let wanted = (JOINED / width).max(BUSY / elements).max(length.div_ceil(MAX_TERMS));
    let useful = 1 << (length / MIN_TERMS).max(1).ilog2();
    wanted.next_power_of_two().min(useful).min(INVOCATIONS / width)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_folds_everything(launch: Launch) {
        let Launch { elements, workgroups, splits, length, chunk, lanes, width } = launch;
        assert!(chunk.div_ceil(lanes) <= MAX_TERMS + JOINED, "{launch:?}");
        assert!(splits * chunk >= length && splits * chunk <= u32::MAX as usize, "{launch:?}");
        assert!(workgroups * (INVOCATIONS / lanes) >= splits * elements, "{launch:?}");
        assert_eq!(INVOCATIONS % (lanes * width), 0, "{launch:?}");
        assert!(splits == 1 || length > MIN_CHUNK, "{launch:?}");
    }

    /// Most of these sizes would take a software driver hours.
    #[test]
    fn any_sizes_are_covered_in_short_loops() {
        let mut random = fastrand::Rng::with_seed(0);
        let mut up_to = |most: usize| ((most as f64).powf(1.1 * random.f64()) as usize).min(most);
        for _ in 0..100_000 {
            let (elements, length) = (up_to(1 << 30), up_to(MAX_COUNT));
            let fold = Launch::fold(elements, length, up_to(elements));
            let tiles = Launch::tiles(elements, length, up_to(elements));
            assert!(tiles.chunk <= MAX_TILE_CHUNK && tiles.splits * tiles.chunk >= length);
            assert!(tiles.splits == 1 || length > MIN_CHUNK);
            [fold, fold.merge(), tiles.merge()].into_iter().for_each(assert_folds_everything);

            let [across, down] = fold.merge().dispatch();
            assert!(across.max(down) <= u16::MAX.into());
            assert!(across as usize * down as usize >= fold.merge().workgroups);
        }
    }
}
