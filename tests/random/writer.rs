//! Writes each op twice: as MLIR text, and as a closure that says what it means.

use std::borrow::Borrow;
use std::collections::{HashMap, HashSet};
use std::mem::{replace, take};
use std::rc::Rc;

use fastrand::Rng;

use crate::array::Array;
use crate::value::{Size, Type, Value, declared, listed, types};

const REQUESTS: [&str; 7] = [
    "/device:CPU:0",
    "/cpu:1",
    "/device:GPU:0",
    "/gpu:0",
    "/device:GPU:1",
    "/job:localhost/device:GPU:*",
    "/device:TPU:0",
];

/// The oracle's values, by id. That of a variable lasts from call to call.
pub type Memory = HashMap<usize, Array>;

type Step = Rc<dyn Fn(&mut Memory)>;

/// A region, or the inside of a function.
#[derive(Clone, Default)]
pub struct Body {
    pub parameters: Vec<Value>,
    pub results: Vec<Value>,
    pub text: String,
    steps: Vec<Step>,
}

/// An op without its operands and types.
pub struct Form {
    kind: String,
    attributes: Vec<String>,
    regions: Vec<String>,
}

#[derive(Default)]
pub struct Writer {
    pub rng: Rng,
    /// Of the ops that both dialects have. With 0, TensorFlow could read the program.
    pub stablehlo_share: f64,
    pub annotated_share: f64,
    pub unranked_share: f64,
    /// What an op may read here, the newest last.
    pub scope: Vec<Value>,
    pub variables: Vec<Value>,
    /// The ids of the values that something reads.
    pub read: HashSet<usize>,
    /// How many bodies are open.
    pub depth: usize,
    pub functions: String,
    /// The functions that may be called again, by name.
    pub callable: Vec<(String, Body)>,
    /// The ops of the open bodies, by name, each with the device that it asks for itself.
    pub names: Vec<(String, Option<&'static str>)>,
    body: Body,
    ids: usize,
}

pub fn form(kind: impl Into<String>) -> Form {
    Form { kind: kind.into(), attributes: vec![], regions: vec![] }
}

impl Form {
    pub fn with(mut self, name: &str, value: impl std::fmt::Display) -> Self {
        self.attributes.push(format!("{name} = {value}"));
        self
    }

    pub fn with_sizes(self, name: &str, sizes: impl IntoIterator<Item = usize>) -> Self {
        let sizes = listed(sizes);
        self.with(name, format!("array<i64{}{sizes}>", if sizes.is_empty() { "" } else { ": " }))
    }

    pub fn around(mut self, region: String) -> Self {
        self.regions.push(region);
        self
    }
}

impl Body {
    pub fn run(&self, memory: &mut Memory, arguments: &[Array]) -> Vec<Array> {
        memory.extend(self.parameters.iter().map(|value| value.id).zip(arguments.to_vec()));
        self.steps.iter().for_each(|step| step(memory));
        self.results.iter().map(|value| memory[&value.id].clone()).collect()
    }

    pub fn region(&self, terminator: &str) -> String {
        let Self { parameters, results, text, .. } = self;
        let end = format!("\"{terminator}\"({}) : ({}) -> ()", listed(results), types(results));
        format!("{{\n^bb0({}):\n{text}{end}\n}}", declared(parameters))
    }
}

impl Writer {
    pub fn chance(&mut self, probability: f64) -> bool {
        self.rng.f64() < probability
    }

    pub fn one_of<T: Clone>(&mut self, all: &[T]) -> T {
        all[self.rng.usize(..all.len())].clone()
    }

    pub fn in_stablehlo(&mut self) -> bool {
        self.chance(self.stablehlo_share)
    }

    pub fn request(&mut self) -> &'static str {
        self.one_of(&REQUESTS)
    }

    pub fn value(&mut self, ty: Type) -> Value {
        Value { id: self.id(), ty }
    }

    pub fn open_size(&mut self, most: usize) -> Size {
        Size::Open { symbol: self.id(), most }
    }

    /// An op with one result and no effect, unless that result would be too large or not exact.
    pub fn op(
        &mut self,
        form: Form,
        operands: &[impl Borrow<Value>],
        ty: Type,
        meaning: impl Fn(&[Array]) -> Array + 'static,
    ) -> Option<Value> {
        let operands: Vec<Value> = operands.iter().map(|x| x.borrow().clone()).collect();
        let is_unranked = !operands.is_empty() && self.chance(self.unranked_share);
        let ty = Type { is_unranked, ..ty };
        let meaning = move |_: &mut Memory, operands: &[Array]| vec![meaning(operands)];
        ty.is_tractable().then(|| self.statement(form, &operands, vec![ty], meaning).remove(0))
    }

    pub fn statement(
        &mut self,
        form: Form,
        operands: &[Value],
        results: Vec<Type>,
        meaning: impl Fn(&mut Memory, &[Array]) -> Vec<Array> + 'static,
    ) -> Vec<Value> {
        let name = format!("op{}", self.id());
        let Form { kind, attributes, regions } = self.annotated(form, &name);
        let results: Vec<Value> = results.into_iter().map(|ty| self.value(ty)).collect();
        let head = if results.is_empty() { "".into() } else { listed(&results) + " = " };
        let regions =
            if regions.is_empty() { "".into() } else { format!("({}) ", listed(regions)) };
        self.body.text += &format!(
            "{head}\"{kind}\"({}) {regions}{{{}}} : ({}) -> ({}) loc(\"{name}\")\n",
            listed(operands),
            listed(attributes),
            types(operands),
            types(&results)
        );
        let [from, to] =
            [operands, &results].map(|all| all.iter().map(|value| value.id).collect::<Vec<_>>());
        self.read.extend(&from);
        self.body.steps.push(Rc::new(move |memory| {
            let operands: Vec<Array> = from.iter().map(|id| memory[id].clone()).collect();
            let results = meaning(memory, &operands);
            memory.extend(to.iter().copied().zip(results));
        }));
        results
    }

    /// The ops that `fill` writes. It gives their results. Only a region sees what is around it.
    pub fn body(
        &mut self,
        parameters: Vec<Value>,
        is_region: bool,
        fill: impl FnOnce(&mut Self, &[Value]) -> Option<Vec<Value>>,
    ) -> Option<Body> {
        let outer = (take(&mut self.body), self.scope.clone(), self.names.clone());
        if !is_region {
            (self.scope, self.names) = Default::default();
        }
        self.scope.extend(parameters.iter().filter(|value| !value.is_handle()).cloned());
        self.depth += 1;
        let results = fill(self, &parameters);
        self.depth -= 1;
        let body = replace(&mut self.body, outer.0);
        (self.scope, self.names) = (outer.1, outer.2);
        self.read.extend(results.iter().flatten().map(|value| value.id));
        Some(Body { parameters, results: results?, ..body })
    }

    /// Adds a function to the module, and gives its symbol.
    pub fn function(&mut self, Body { parameters, results, text, .. }: &Body) -> String {
        let (name, types) = (format!("@f{}", self.id()), types(results));
        self.functions += &format!(
            "func.func private {name}({}) -> ({types}) {{\n{text}return {} : {types}\n}}\n",
            declared(parameters),
            listed(results)
        );
        name
    }

    fn id(&mut self) -> usize {
        self.ids += 1;
        self.ids
    }

    fn annotated(&mut self, mut form: Form, name: &str) -> Form {
        if form.kind == "tf_device.launch" {
            let device = self.request();
            return form.with("device", format!("{device:?}"));
        }
        let request = self.chance(self.annotated_share).then(|| self.request());
        if let Some(device) = request {
            form = form.with("device", format!("{device:?}"));
        }
        if !self.names.is_empty() && self.chance(self.annotated_share / 3.0) {
            let (other, _) = self.one_of(&self.names.clone());
            form = form.with("_class", format!("[\"loc:@{other}\"]"));
        }
        // It is opened up, and leaves no op of its own.
        if form.kind != "func.call" {
            self.names.push((name.into(), request));
        }
        form
    }
}
