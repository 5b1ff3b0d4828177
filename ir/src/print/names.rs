//! The names of values and blocks.
//!
//! A region is named in full before the regions inside it, the last of which goes first. In the
//! custom form each of those starts from the same counts, so siblings repeat names; in the generic
//! form the counts run on, and no value has a name but a number.

use std::fmt::{self, Display};
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::{Form, Separated};
use crate::{BlockId, Module, Op, Region, ValueId, dialect, registry};

pub(crate) struct Names {
    values: Vec<Name>,
    blocks: HashMap<BlockId, usize>,
}

#[derive(Clone)]
struct Name {
    stem: Stem,
    /// The index among the results that share the stem, and how many they are.
    index: usize,
    count: usize,
}

#[derive(Clone)]
enum Stem {
    /// For a value that nothing in the module defines.
    Missing,
    Number(usize),
    Argument(usize),
    Word(Rc<str>),
}

impl Display for Stem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Missing => f.write_str("<<UNKNOWN SSA VALUE>>"),
            Self::Number(number) => write!(f, "%{number}"),
            Self::Argument(number) => write!(f, "%arg{number}"),
            Self::Word(word) => write!(f, "%{word}"),
        }
    }
}

impl Names {
    pub(super) fn new(module: &Module, form: Form) -> Self {
        let values = vec![Name { stem: Stem::Missing, index: 0, count: 1 }; module.value_count()];
        let names = Self { values, blocks: HashMap::default() };
        let mut namer =
            Namer { module, form, names, next: Counts::default(), taken: HashSet::default() };
        let root = &module[module.root()];
        root.regions.iter().for_each(|region| namer.region(root, region));
        namer.names
    }

    pub fn value(&self, value: ValueId) -> impl Display {
        let Name { stem, index, count } = &self.values[value.index()];
        fmt::from_fn(move |f| if *count > 1 { write!(f, "{stem}#{index}") } else { stem.fmt(f) })
    }

    pub fn values(&self, values: &[ValueId]) -> impl Display {
        Separated(values.iter().map(|&value| self.value(value)))
    }

    /// What goes before an op's `=`.
    pub(super) fn definitions(&self, results: &[ValueId]) -> impl Display {
        let names = results.iter().map(|result| &self.values[result.index()]);
        Separated(names.filter(|name| name.index == 0).map(|Name { stem, count, .. }| {
            fmt::from_fn(
                move |f| if *count > 1 { write!(f, "{stem}:{count}") } else { stem.fmt(f) },
            )
        }))
    }

    pub fn block(&self, block: BlockId) -> impl Display {
        let number = self.blocks.get(&block);
        fmt::from_fn(move |f| match number {
            Some(number) => write!(f, "^bb{number}"),
            None => f.write_str("^INVALIDBLOCK"),
        })
    }
}

#[derive(Clone, Copy, Default)]
struct Counts {
    values: usize,
    arguments: usize,
    /// The suffixes given to words that were taken.
    suffixes: usize,
}

struct Namer<'a> {
    module: &'a Module,
    form: Form,
    names: Names,
    next: Counts,
    taken: HashSet<Rc<str>>,
}

fn count_up(count: &mut usize) -> usize {
    std::mem::replace(count, *count + 1)
}

impl Namer<'_> {
    fn region(&mut self, owner: &Op, region: &Region) {
        let module = self.module;
        let argument_name = dialect::argument_name(owner).filter(|_| self.form == Form::Custom);
        let mut words = Vec::new();
        for (index, &block) in region.blocks.iter().enumerate() {
            self.names.blocks.insert(block, index);
            for &argument in &module[block].arguments {
                let stem = match argument_name {
                    Some(word) => self.word(word, &mut words),
                    None if index == 0 => Stem::Argument(count_up(&mut self.next.arguments)),
                    None => Stem::Number(count_up(&mut self.next.values)),
                };
                self.assign(&[argument], stem);
            }
            module[block].ops.iter().for_each(|&op| self.results(&module[op], &mut words));
        }
        let counts = self.next;
        for &op in region.blocks.iter().flat_map(|&block| &module[block].ops).rev() {
            for inner in module[op].regions.iter().rev() {
                self.region(&module[op], inner);
                if self.form == Form::Custom {
                    self.next = counts;
                }
            }
        }
        for word in &words {
            self.taken.remove(word);
        }
    }

    fn results(&mut self, op: &Op, words: &mut Vec<Rc<str>>) {
        let mut rest = &op.results[..];
        if self.form == Form::Custom {
            let word = dialect::result_name(self.module, op);
            let groups = match &word {
                Some(word) => Some(vec![(word.as_str(), rest.len())]),
                None => registry::definition(&op.name).and_then(|known| known.result_groups(op)),
            };
            for (word, count) in groups.into_iter().flatten().filter(|&(_, count)| count > 0) {
                let stem = self.word(word, words);
                self.assign(&rest[..count], stem);
                rest = &rest[count..];
            }
        }
        if !rest.is_empty() {
            let stem = Stem::Number(count_up(&mut self.next.values));
            self.assign(rest, stem);
        }
    }

    /// `wanted`, with a suffix if it is taken. Adds it to the `words` of the current region.
    fn word(&mut self, wanted: &str, words: &mut Vec<Rc<str>>) -> Stem {
        let mut word: Rc<str> = wanted.into();
        while !self.taken.insert(word.clone()) {
            word = format!("{wanted}_{}", count_up(&mut self.next.suffixes)).into();
        }
        words.push(word.clone());
        Stem::Word(word)
    }

    fn assign(&mut self, values: &[ValueId], stem: Stem) {
        for (index, value) in values.iter().enumerate() {
            self.names.values[value.index()] =
                Name { stem: stem.clone(), index, count: values.len() };
        }
    }
}
