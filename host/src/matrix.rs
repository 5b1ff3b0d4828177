//! Factorisations of a real matrix, in the forms and with the signs that LAPACK gives to LU and QR.

use std::cmp::Ordering;

use crate::Result;

/// Jacobi's methods converge quadratically, in about ten sweeps.
const MAX_SWEEPS: usize = 60;

#[derive(Clone, Debug)]
pub struct Matrix {
    height: usize,
    columns: Vec<Vec<f64>>,
}

/// The part of a square that a triangular system reads.
#[derive(Clone, Copy, PartialEq)]
pub enum Triangle {
    Lower,
    /// With ones in place of the diagonal.
    UnitLower,
    Upper,
}

impl Matrix {
    pub fn from_rows(elements: &[f64], [height, width]: [usize; 2]) -> Self {
        Self::from_fn(height, width, |row, column| elements[row * width + column])
    }

    fn from_fn(height: usize, width: usize, element: impl Fn(usize, usize) -> f64) -> Self {
        let column = |column| (0..height).map(|row| element(row, column)).collect();
        Self { height, columns: (0..width).map(column).collect() }
    }

    fn identity(height: usize, width: usize) -> Self {
        Self::from_fn(height, width, |row, column| f64::from(row == column))
    }

    /// Its elements, row by row.
    pub fn to_rows(&self) -> Vec<f64> {
        self.transposed().columns.concat()
    }

    pub fn height(&self) -> usize {
        self.height
    }

    pub fn width(&self) -> usize {
        self.columns.len()
    }

    /// The length of its diagonal.
    pub fn order(&self) -> usize {
        self.height.min(self.width())
    }

    pub fn diagonal(&self) -> impl Iterator<Item = f64> {
        (0..self.order()).map(|step| self.columns[step][step])
    }

    pub fn transposed(&self) -> Self {
        Self::from_fn(self.width(), self.height, |row, column| self.columns[row][column])
    }

    /// Its first rows, with zeros below the diagonal.
    pub fn upper_triangle(&self, height: usize) -> Self {
        let element =
            |row, column: usize| if row <= column { self.columns[column][row] } else { 0.0 };
        Self::from_fn(height, self.width(), element)
    }

    /// Both factors in one matrix, and the row that each step exchanged with its own.
    pub fn lu(mut self) -> (Self, Vec<usize>) {
        let mut pivots = Vec::new();
        for step in 0..self.order() {
            let size = |row: &usize| self.columns[step][*row].abs();
            let pivot =
                (step..self.height).min_by(|a, b| size(b).total_cmp(&size(a))).unwrap_or(step);
            self.columns.iter_mut().for_each(|column| column.swap(step, pivot));
            pivots.push(pivot);
            let (own, later) = self.columns[step..].split_first_mut().expect("it has this column");
            let (divisor, below) = (own[step], &mut own[step + 1..]);
            if divisor != 0.0 {
                below.iter_mut().for_each(|x| *x /= divisor);
            }
            for column in later {
                subtract(column[step], below, &mut column[step + 1..]);
            }
        }
        (self, pivots)
    }

    /// As [`Self::lu`] of a square, with the rows in their new order. It must have an inverse.
    pub fn regular_lu(self) -> Result<(Self, Vec<usize>)> {
        let (both, pivots) = self.lu();
        if both.diagonal().any(|pivot| pivot == 0.0) {
            return refuse!("its matrix has no inverse");
        }
        let mut rows = Vec::from_iter(0..pivots.len());
        pivots.into_iter().enumerate().for_each(|(step, pivot)| rows.swap(step, pivot));
        Ok((both, rows))
    }

    /// Numbers whose product is the determinant of a square.
    pub fn determinant_factors(self) -> Vec<f64> {
        let (both, pivots) = self.lu();
        let signs = (0..).zip(pivots).map(|(step, pivot)| if step == pivot { 1.0 } else { -1.0 });
        both.diagonal().zip(signs).map(|(factor, sign)| factor * sign).collect()
    }

    /// The `x` of `self x = b`.
    pub fn solve(self, b: &Self) -> Result<Self> {
        let (both, rows) = self.regular_lu()?;
        let b = Self::from_fn(b.height, b.width(), |row, column| b.columns[column][rows[row]]);
        Ok(both.substitute(Triangle::Upper, both.substitute(Triangle::UnitLower, b)))
    }

    /// The `x` of `triangle x = b`. Exchanging rows would only lose precision here.
    pub fn substitute(&self, triangle: Triangle, mut b: Self) -> Self {
        for x in &mut b.columns {
            for done in 0..self.height {
                let (step, open) = match triangle {
                    Triangle::Upper => (self.height - 1 - done, 0..self.height - 1 - done),
                    _ => (done, done + 1..self.height),
                };
                if triangle != Triangle::UnitLower {
                    x[step] /= self.columns[step][step];
                }
                subtract(x[step], &self.columns[step][open.clone()], &mut x[open]);
            }
        }
        b
    }

    /// The lower factor, from the lower triangle. It is NaN unless the square is positive definite.
    pub fn cholesky(mut self) -> Self {
        for step in 0..self.height {
            let (own, later) = self.columns[step..].split_first_mut().expect("it has this column");
            if own[step] <= 0.0 {
                let element = |row, column| if row < column { 0.0 } else { f64::NAN };
                return Self::from_fn(self.height, self.height, element);
            }
            let root = own[step].sqrt();
            own[..step].fill(0.0);
            own[step..].iter_mut().for_each(|x| *x /= root);
            for (next, column) in (step + 1..).zip(later) {
                subtract(own[next], &own[next..], &mut column[next..]);
            }
        }
        self
    }

    /// The R of QR, with Householder's reflections below its diagonal, and the scale of each.
    pub fn householder(mut self) -> (Self, Vec<f64>) {
        let mut scales = vec![0.0; self.order()];
        for (step, scale) in scales.iter_mut().enumerate() {
            let (own, later) = self.columns[step..].split_first_mut().expect("it has this column");
            let (head, tail) = (own[step], norm(&own[step + 1..]));
            if tail != 0.0 {
                own[step] = -head.hypot(tail).copysign(head);
                let divisor = head - own[step];
                *scale = -divisor / own[step];
                own[step + 1..].iter_mut().for_each(|x| *x /= divisor);
                later.iter_mut().for_each(|column| reflect(own, step, *scale, column));
            }
        }
        (self, scales)
    }

    /// The first columns of the Q that [`Self::householder`] has left in this matrix.
    pub fn reflections(&self, scales: &[f64], width: usize) -> Self {
        let mut q = Self::identity(self.height, width);
        for (step, (own, &scale)) in self.columns.iter().zip(scales).enumerate().rev() {
            q.columns.iter_mut().for_each(|column| reflect(own, step, scale, column));
        }
        q
    }

    /// The eigenvalues in ascending order and their vectors, from the lower triangle of a square.
    pub fn eigen(&self) -> (Vec<f64>, Self) {
        let order = self.height;
        let mut a = Self::from_fn(order, order, |i, j| self.columns[i.min(j)][i.max(j)]);
        let mut vectors = Self::identity(order, order);
        sweep(order, |i, j| {
            let turn = Turn::clearing(a.columns[i][i], a.columns[j][j], a.columns[i][j])?;
            for column in &mut a.columns {
                [column[i], column[j]] = turn.of(column[i], column[j]);
            }
            [&mut a, &mut vectors].into_iter().for_each(|matrix| matrix.turn(i, j, turn));
            [a.columns[i][j], a.columns[j][i]] = [0.0; 2];
            Some(())
        });
        let values: Vec<f64> = a.diagonal().collect();
        let order = ranking(&values, f64::total_cmp);
        (order.iter().map(|&i| values[i]).collect(), vectors.picked(&order))
    }

    /// The singular values in descending order, and U and V, which are square if `is_full`.
    pub fn svd(&self, is_full: bool) -> (Vec<f64>, [Self; 2]) {
        if self.height < self.width() {
            let (values, [v, u]) = self.transposed().svd(is_full);
            return (values, [u, v]);
        }
        let unit = unit_of(self.columns.iter().flatten());
        let mut a = Self::from_fn(self.height, self.width(), |i, j| self.columns[j][i] / unit);
        let mut v = Self::identity(self.width(), self.width());
        sweep(self.width(), |i, j| {
            let (x, y) = (&a.columns[i], &a.columns[j]);
            let turn = Turn::clearing(dot(x, x), dot(y, y), dot(x, y))?;
            [&mut a, &mut v].into_iter().for_each(|matrix| matrix.turn(i, j, turn));
            Some(())
        });
        let values: Vec<f64> = a.columns.iter().map(|column| norm(column) * unit).collect();
        let order = ranking(&values, |a, b| b.total_cmp(a));
        // The columns are orthogonal now. QR scales them, and also completes them to a basis.
        let (r, scales) = a.picked(&order).householder();
        let mut u = r.reflections(&scales, if is_full { self.height } else { self.width() });
        for (column, _) in u.columns.iter_mut().zip(r.diagonal()).filter(|(_, size)| *size < 0.0) {
            column.iter_mut().for_each(|x| *x = -*x);
        }
        (order.iter().map(|&i| values[i]).collect(), [u, v.picked(&order)])
    }

    fn picked(&self, columns: &[usize]) -> Self {
        Self { columns: columns.iter().map(|&i| self.columns[i].clone()).collect(), ..*self }
    }

    fn turn(&mut self, i: usize, j: usize, turn: Turn) {
        let [xs, ys] = self.columns.get_disjoint_mut([i, j]).expect("they are two of its columns");
        xs.iter_mut().zip(ys).for_each(|(x, y)| [*x, *y] = turn.of(*x, *y));
    }
}

/// A rotation in a plane.
#[derive(Clone, Copy)]
struct Turn {
    cosine: f64,
    sine: f64,
}

impl Turn {
    /// The one that makes a symmetric 2 by 2 matrix diagonal, unless it is that already.
    fn clearing(first: f64, second: f64, off: f64) -> Option<Self> {
        let is_diagonal = off.abs() <= 1e-15 * first.abs().sqrt() * second.abs().sqrt();
        let ratio = (second - first) / (2.0 * off);
        let tangent = ratio.signum() / (ratio.abs() + ratio.hypot(1.0));
        let cosine = 1.0 / tangent.hypot(1.0);
        (!is_diagonal).then_some(Self { cosine, sine: cosine * tangent })
    }

    fn of(self, x: f64, y: f64) -> [f64; 2] {
        [self.cosine * x - self.sine * y, self.sine * x + self.cosine * y]
    }
}

/// Goes through all pairs until `turn` has nothing left to do.
fn sweep(count: usize, mut turn: impl FnMut(usize, usize) -> Option<()>) {
    for _ in 0..MAX_SWEEPS {
        let pairs = (0..count).flat_map(|j| (0..j).map(move |i| (i, j)));
        if pairs.filter_map(|(i, j)| turn(i, j)).count() == 0 {
            break;
        }
    }
}

fn ranking(values: &[f64], compare: fn(&f64, &f64) -> Ordering) -> Vec<usize> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|&i, &j| compare(&values[i], &values[j]));
    order
}

fn dot(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}

/// A power of two near the largest number, in which squares neither overflow nor vanish.
fn unit_of<'a>(numbers: impl IntoIterator<Item = &'a f64>) -> f64 {
    let largest = numbers.into_iter().fold(0.0, |largest, x| x.abs().max(largest));
    largest.log2().floor().clamp(-1022.0, 1023.0).exp2()
}

fn norm(x: &[f64]) -> f64 {
    let unit = unit_of(x);
    x.iter().fold(0.0, |sum, x| sum + (x / unit).powi(2)).sqrt() * unit
}

fn subtract(times: f64, x: &[f64], from: &mut [f64]) {
    from.iter_mut().zip(x).for_each(|(from, x)| *from -= times * x);
}

/// The mirror's normal is 1 at `step`, and what `mirror` holds after that.
fn reflect(mirror: &[f64], step: usize, scale: f64, column: &mut [f64]) {
    let times = scale * (column[step] + dot(&mirror[step + 1..], &column[step + 1..]));
    column[step] -= times;
    subtract(times, &mirror[step + 1..], &mut column[step + 1..]);
}
