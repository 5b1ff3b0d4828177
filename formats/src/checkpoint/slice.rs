//! Rectangular parts of a tensor, as partitioned variables and sharding policies save them.

use std::ops::Range;

use devplace_tensor::strides;

use crate::proto::TensorSliceProto;

/// A range on each axis, within the tensor's shape.
#[derive(Clone, PartialEq)]
pub(super) struct Slice(Vec<Range<usize>>);

impl Slice {
    pub fn whole(shape: &[usize]) -> Self {
        Self(shape.iter().map(|&size| 0..size).collect())
    }

    /// `10 4 5,5:-` is rows 5 to 10 of a 10x4 tensor. An empty text is all of it.
    pub fn parse(text: &str, shape: &[usize]) -> Option<Self> {
        let Some((sizes, extents)) = text.rsplit_once(' ') else {
            return text.is_empty().then(|| Self::whole(shape));
        };
        if !sizes.split(' ').map(|size| size.parse().ok()).eq(shape.iter().copied().map(Some)) {
            return None;
        }
        let extent = |text: &str| match text.split_once(',') {
            Some((start, length)) => Some((start.parse().ok()?, Some(length.parse().ok()?))),
            None => (text == "-").then_some((0, None)),
        };
        Self::within(extents.split(':').map(extent).collect::<Option<_>>()?, shape)
    }

    pub fn of(slice: &TensorSliceProto, shape: &[usize]) -> Option<Self> {
        Self::within(
            slice.extent.iter().map(|extent| (extent.start, extent.length)).collect(),
            shape,
        )
    }

    fn within(extents: Vec<(i64, Option<i64>)>, shape: &[usize]) -> Option<Self> {
        let range = |(&(start, length), &size): (&(i64, Option<i64>), &usize)| {
            let start = usize::try_from(start).ok()?;
            let length = length.map_or(Some(size), |length| length.try_into().ok())?;
            Some(start..start.checked_add(length).filter(|&end| end <= size)?)
        };
        let ranges = extents.iter().zip(shape).map(range).collect::<Option<_>>()?;
        (extents.len() == shape.len()).then_some(Self(ranges))
    }

    pub fn shape(&self) -> Vec<usize> {
        self.0.iter().map(Range::len).collect()
    }

    /// What both cover, if anything.
    pub fn overlap(&self, other: &Self) -> Option<Self> {
        let ranges =
            self.0.iter().zip(&other.0).map(|(a, b)| a.start.max(b.start)..a.end.min(b.end));
        Some(Self(ranges.collect())).filter(|slice| !slice.0.iter().any(Range::is_empty))
    }

    /// The rows of this slice, as ranges of row-major indices into `outer`, which contains it.
    pub fn rows_in(&self, outer: &Self) -> impl Iterator<Item = Range<usize>> {
        let (shape, steps) = (self.shape(), strides(&outer.shape()));
        let offsets = self.0.iter().zip(&outer.0).map(|(own, outer)| own.start - outer.start);
        let first: usize = offsets.zip(&steps).map(|(offset, step)| offset * step).sum();
        let (length, leading) =
            shape.split_last().map_or((1, vec![]), |(&n, rest)| (n, rest.to_vec()));
        (0..leading.iter().product()).map(move |mut row: usize| {
            let mut start = first;
            for (size, step) in leading.iter().zip(&steps).rev() {
                start += row % size * step;
                row /= size;
            }
            start..start + length
        })
    }
}

/// The key under which a slice is stored, in TensorFlow's code that keeps the order of its parts.
pub(super) fn key(name: &[u8], slice: &TensorSliceProto) -> Vec<u8> {
    let mut key = vec![0];
    for &byte in name {
        key.push(byte);
        key.extend(matches!(byte, 0 | 0xff).then_some(!byte));
    }
    key.extend([0, 1]);
    match slice.extent.len() {
        0 => key.push(0),
        rank => key.extend([1, rank as u8]),
    }
    for extent in &slice.extent {
        push_signed(&mut key, extent.start);
        push_signed(&mut key, extent.length.unwrap_or(-1));
    }
    key
}

/// Seven bits for each byte, big-endian, with as many leading bits flipped as there are bytes.
fn push_signed(key: &mut Vec<u8>, value: i64) {
    let magnitude_bits = 64 - (value ^ (value >> 63)).leading_zeros() as usize;
    let length = magnitude_bits / 7 + 1;
    let marked = i128::from(value) ^ (((1 << length) - 1) << (7 * length));
    key.extend(&marked.to_be_bytes()[16 - length..]);
}
