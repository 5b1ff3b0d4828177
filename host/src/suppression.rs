//! Greedy non-maximum suppression of boxes.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use devplace_tensor::Tensor;

use crate::Result;

/// Two opposite corners, as `[y, x, y, x]`.
type Corners = [f32; 4];

/// TFLite pads its results, and removes a box that only reaches the limit on overlap, softly or not.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    TensorFlow,
    Lite,
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub dialect: Dialect,
    pub count: usize,
    pub overlap: f32,
    pub score: f32,
    /// Where it is positive, an overlap lowers a box's score instead of removing the box.
    pub softness: f32,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Candidate {
    pub index: usize,
    pub score: f32,
    /// How many of the chosen boxes its score has been lowered for.
    compared: usize,
}

impl Eq for Candidate {}

impl Ord for Candidate {
    fn cmp(&self, other: &Self) -> Ordering {
        self.score.total_cmp(&other.score).then(other.index.cmp(&self.index))
    }
}

impl PartialOrd for Candidate {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Intersection over union.
fn overlap(a: Corners, b: Corners) -> f32 {
    let sides = |c: Corners| [0, 1].map(|i| (c[i].min(c[i + 2]), c[i].max(c[i + 2])));
    let area = |sides: [(f32, f32); 2]| {
        sides.iter().map(|(low, high)| (high - low).max(0.0)).product::<f32>()
    };
    let (a, b) = (sides(a), sides(b));
    let common = area([0, 1].map(|i| (a[i].0.max(b[i].0), a[i].1.min(b[i].1))));
    if area(a) > 0.0 && area(b) > 0.0 { common / (area(a) + area(b) - common) } else { 0.0 }
}

impl Limits {
    /// From scalars: the count as i32, then the other limits as f32.
    pub fn new(dialect: Dialect, scalars: [&Tensor; 4]) -> Result<Self> {
        let [_, overlap, score, softness] = scalars.map(|scalar| scalar.get(0).to_f32());
        let count = usize::try_from(scalars[0].as_slice::<i32>()[0]);
        match count {
            Ok(count) if (0.0..=1.0).contains(&overlap) && softness >= 0.0 => {
                Ok(Self { dialect, count, overlap, score, softness })
            }
            _ => refuse!("it needs an overlap from 0 to 1, and no negative count or sigma"),
        }
    }

    /// The boxes that are kept, the best first.
    pub fn choose(
        self,
        corners: impl Fn(usize) -> Corners,
        scores: impl Iterator<Item = f32>,
    ) -> Vec<Candidate> {
        let candidates =
            scores.enumerate().map(|(index, score)| Candidate { index, score, compared: 0 });
        let mut queue: BinaryHeap<_> = candidates.filter(|next| next.score > self.score).collect();
        let mut chosen = Vec::<Candidate>::new();
        while let Some(next) = queue.pop().filter(|_| chosen.len() < self.count) {
            let mut overlaps = (chosen[next.compared..].iter().rev())
                .map(|other| overlap(corners(next.index), corners(other.index)));
            if self.dialect == Dialect::Lite && overlaps.clone().any(|own| own >= self.overlap) {
                continue;
            }
            if self.softness == 0.0 {
                let is_kept = overlaps.all(|overlap| overlap <= self.overlap);
                chosen.extend(is_kept.then_some(next));
                continue;
            }
            let score =
                overlaps.fold(next.score, |score, x| score * (-0.5 / self.softness * x * x).exp());
            if score == next.score {
                chosen.push(next);
            } else if score > self.score {
                queue.push(Candidate { score, compared: chosen.len(), ..next });
            }
        }
        chosen
    }

    /// For boxes `[images, boxes, 1 or classes, 4]` and scores `[images, boxes, classes]`: the best
    /// `width` of each image over all classes. Gives their corners, scores and classes, padded with
    /// zeros, and their numbers.
    pub fn choose_by_class(self, boxes: &Tensor, scores: &Tensor, width: usize) -> Vec<Tensor> {
        let ([images, count, classes], variants) =
            ([0, 1, 2].map(|i| scores.shape()[i]), boxes.shape()[2]);
        let (all_boxes, scores) =
            (boxes.as_slice::<f32>().as_chunks::<4>().0, scores.as_slice::<f32>());
        let (mut kept, mut numbers) = (Vec::new(), Vec::new());
        for image in 0..images {
            let mut found = Vec::new();
            for class in 0..classes {
                let corners =
                    |index| all_boxes[(image * count + index) * variants + class % variants];
                let scores =
                    (0..count).map(|index| scores[(image * count + index) * classes + class]);
                let chosen = self.choose(corners, scores).into_iter();
                found.extend(chosen.map(|one| (corners(one.index), one.score, class as f32)));
            }
            found.sort_by(|a, b| b.1.total_cmp(&a.1));
            numbers.push(found.len().min(width) as i32);
            found.resize(width, Default::default());
            kept.append(&mut found);
        }
        vec![
            Tensor::from_vec(&[images, width, 4], kept.iter().flat_map(|one| one.0).collect()),
            Tensor::from_vec(&[images, width], kept.iter().map(|one| one.1).collect()),
            Tensor::from_vec(&[images, width], kept.iter().map(|one| one.2).collect()),
            Tensor::from_vec(&[images], numbers),
        ]
    }
}
