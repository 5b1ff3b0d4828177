//! The oracle's tensors. Programs compute with small whole numbers, which `f64` holds exactly.

#[derive(Clone, Debug, Default)]
pub struct Array {
    pub shape: Vec<usize>,
    pub elements: Vec<f64>,
}

impl Array {
    pub fn new(shape: &[usize], mut element: impl FnMut(&[usize]) -> f64) -> Self {
        Self { shape: shape.into(), elements: positions(shape).map(|at| element(&at)).collect() }
    }

    pub fn vector(elements: Vec<f64>) -> Self {
        Self { shape: vec![elements.len()], elements }
    }

    pub fn map(&self, function: impl Fn(f64) -> f64) -> Self {
        Self::new(&self.shape, |at| function(self.get(at)))
    }

    /// It broadcasts as NumPy does.
    pub fn get(&self, at: &[usize]) -> f64 {
        self.elements[self.offset(at)]
    }

    pub fn set(&mut self, at: &[usize], element: f64) {
        let offset = self.offset(at);
        self.elements[offset] = element;
    }

    /// The elements along `axis` that pass through `at`.
    pub fn line(&self, at: &[usize], axis: usize) -> impl Iterator<Item = f64> {
        (0..self.shape[axis]).map(move |index| self.get(&with(at, axis, index)))
    }

    pub fn reshaped(&self, shape: &[usize]) -> Self {
        Self { shape: shape.into(), elements: self.elements.clone() }
    }

    fn offset(&self, at: &[usize]) -> usize {
        let own = at[at.len() - self.shape.len()..].iter().zip(&self.shape);
        own.fold(0, |offset, (&index, &size)| offset * size + if size == 1 { 0 } else { index })
    }
}

/// In row-major order.
pub fn positions(shape: &[usize]) -> impl Iterator<Item = Vec<usize>> {
    (0..shape.iter().product()).map(|mut rest: usize| {
        let mut at = shape.to_vec();
        for index in at.iter_mut().rev() {
            (*index, rest) = (rest % *index, rest / *index);
        }
        at
    })
}

pub fn with<T: Clone>(all: &[T], axis: usize, one: T) -> Vec<T> {
    [&all[..axis], &[one], &all[axis + 1..]].concat()
}

pub fn without<T: Clone>(all: &[T], axis: usize) -> Vec<T> {
    [&all[..axis], &all[axis + 1..]].concat()
}
