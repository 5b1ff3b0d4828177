//! Finds the places of elements. Each result is i64.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use devplace_tensor::{Scalar, Tensor, element_count, strides};

use crate::Result;

/// An element, such that keys are equal where `==` holds.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Number(i128),
    Text(Arc<[u8]>),
    /// It equals nothing else, so it has its own place.
    NotANumber(usize),
}

fn key(x: &Tensor, place: usize) -> Key {
    match x.get(place) {
        Scalar::Int(int) => Key::Number(int),
        Scalar::Float(float) if float.is_nan() => Key::NotANumber(place),
        // Adding zero turns -0 into 0.
        Scalar::Float(float) => Key::Number((float + 0.0).to_bits().into()),
        Scalar::Text(text) => Key::Text(text),
    }
}

fn vector(places: Vec<i64>) -> Tensor {
    Tensor::from_vec(&[places.len()], places)
}

/// The coordinates of each true element, one row for each.
pub fn of_true(flags: &Tensor) -> Tensor {
    let (shape, strides) = (flags.shape(), strides(flags.shape()));
    let (mut count, mut coordinates) = (0, Vec::new());
    for (place, _) in flags.bytes().iter().enumerate().filter(|(_, flag)| **flag != 0) {
        let axes = shape.iter().zip(&strides);
        coordinates.extend(axes.map(|(size, stride)| (place / stride % size) as i64));
        count += 1;
    }
    Tensor::from_vec(&[count, shape.len()], coordinates)
}

/// Where each distinct row is first, each row's number among those, and how often each occurs.
pub fn of_distinct_rows(rows: &Tensor) -> [Tensor; 3] {
    let width = element_count(&rows.shape()[1..]);
    let mut seen = HashMap::<Vec<Key>, usize>::new();
    let (mut firsts, mut numbers, mut counts) = (Vec::new(), Vec::new(), Vec::new());
    for row in 0..rows.shape()[0] {
        let keys = (row * width..(row + 1) * width).map(|place| key(rows, place));
        let number = *seen.entry(keys.collect()).or_insert_with(|| {
            firsts.push(row as i64);
            counts.push(0);
            counts.len() - 1
        });
        counts[number] += 1;
        numbers.push(number as i64);
    }
    [firsts, numbers, counts].map(vector)
}

/// The places of the elements that equal none of `others`.
pub fn not_among(x: &Tensor, others: &Tensor) -> Tensor {
    let others = (0..others.len()).map(|place| key(others, place));
    let others: HashSet<Key> = others.filter(|key| !matches!(key, Key::NotANumber(_))).collect();
    let kept = (0..x.len()).filter(|&place| !others.contains(&key(x, place)));
    vector(kept.map(|place| place as i64).collect())
}

/// For each of `parts`, the places in `numbers` that name it.
pub fn of_each_part(numbers: &Tensor, parts: usize) -> Result<Vec<Tensor>> {
    let mut places = vec![Vec::new(); parts];
    for (place, &number) in (0..).zip(numbers.as_slice::<i32>()) {
        let part = usize::try_from(number).ok().and_then(|number| places.get_mut(number));
        part.ok_or_else(|| error!("it has {parts} parts, and none is {number}"))?.push(place);
    }
    Ok(places.into_iter().map(vector).collect())
}

/// How many of the ascending `ids` name each segment. There are `count` segments if that is given,
/// and else as many as the ids need.
pub fn segment_lengths(ids: &Tensor, count: Option<&Tensor>) -> Result<Tensor> {
    let ids = ids.as_slice::<i64>();
    if !ids.is_sorted() || ids.first().is_some_and(|&first| first < 0) {
        return refuse!("its segment ids must ascend, from 0 or more");
    }
    let needed = ids.last().map_or(0, |last| last.saturating_add(1));
    let count = count.map_or(needed, |count| count.as_slice::<i64>()[0]);
    if !(needed..=i32::MAX.into()).contains(&count) {
        return refuse!("it cannot have {count} segments; its ids need {needed}");
    }
    let mut lengths = vec![0; count as usize];
    ids.iter().for_each(|&id| lengths[id as usize] += 1);
    Ok(vector(lengths))
}
