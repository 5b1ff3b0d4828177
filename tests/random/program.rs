//! A random program, with calls of it and the results that they must have.

use devplace::DType;
use fastrand::Rng;

use crate::array::Array;
use crate::operands::dense;
use crate::ops::{self, indexing, products, reductions, variables};
use crate::value::{
    BATCH, BATCH_OR_1, LARGEST_BATCH, LENGTH, Size, Type, Value, fixed, listed, types,
};
use crate::writer::{Body, Memory, Writer};

const CALLS: usize = 4;
/// Whole numbers are exact, and only a softmax is rounded.
const TOLERANCE: f64 = 1e-3;

pub struct Program {
    pub text: String,
    pub is_tensorflow: bool,
    /// The entry's ops by name, each with the device that it asks for itself.
    pub ops: Vec<(String, Option<&'static str>)>,
    pub output_types: Vec<DType>,
    /// In order, since variables last from one to the next.
    pub calls: Vec<Call>,
}

pub struct Call {
    pub inputs: Vec<Array>,
    /// With none, the call must fail on an index and leave the variables alone.
    outputs: Option<Vec<Array>>,
}

impl Call {
    pub fn check(&self, outcome: Result<Vec<Array>, String>) {
        let inputs = &self.inputs;
        let (got, expected) = match (outcome, &self.outputs) {
            (Ok(got), Some(expected)) if got.len() == expected.len() => (got, expected),
            (Err(error), None) if error.contains("index 1000000 is out of range") => return,
            (got, expected) => panic!("{inputs:?} give {got:?}, expected {expected:?}"),
        };
        for (index, (got, expected)) in got.iter().zip(expected).enumerate() {
            let mut pairs = got.elements.iter().zip(&expected.elements);
            assert!(
                got.shape == expected.shape && pairs.all(|(a, b)| (a - b).abs() < TOLERANCE),
                "y{index} is {got:?}, expected {expected:?}, for {inputs:?}"
            );
        }
    }
}

impl Program {
    pub fn new(rng: &mut Rng) -> Self {
        let mut w = Writer::default();
        w.rng = rng.fork();
        w.stablehlo_share = w.one_of(&[0.0, 0.0, 0.5, 1.0, 1.0]);
        w.annotated_share = w.one_of(&[0.0, 0.03, 0.1, 0.4]);
        w.unranked_share = if w.stablehlo_share == 0.0 { w.one_of(&[0.0, 0.5]) } else { 0.0 };
        let mut memory = add_variables(&mut w);
        let inputs = inputs(&mut w);
        let handles = w.variables.iter().filter(|variable| variable.is_handle());
        let parameters = inputs.iter().chain(handles).cloned().collect();
        let (mut ops, mut can_fail) = (Vec::new(), false);
        let entry = w.body(parameters, false, |w, _| {
            let index = w.scope.remove(0);
            let count = w.rng.usize(3..24);
            ops::grow(w, count);
            let mut outputs = outputs(w);
            let looked_up = w.rng.bool().then(|| look_up(w, &index)).flatten();
            can_fail = looked_up.is_some();
            outputs.extend(looked_up);
            ops.clone_from(&w.names);
            Some(outputs)
        });
        let entry = entry.expect("it has outputs");
        let text = module(&w, &entry, &memory);
        let call = |_| {
            let fails = can_fail && w.chance(0.25);
            let inputs = arguments(&mut w, &inputs, fails);
            Call { outputs: (!fails).then(|| entry.run(&mut memory, &inputs)), inputs }
        };
        let calls = (0..CALLS).map(call).collect();
        let output_types = entry.results.iter().map(|output| output.dtype).collect();
        Self { text, is_tensorflow: w.stablehlo_share == 0.0, ops, output_types, calls }
    }
}

/// Gives their first values.
fn add_variables(w: &mut Writer) -> Memory {
    let holder = (!w.in_stablehlo()).then_some("resource");
    let count = w.rng.usize(..3);
    let variable = |_| {
        let shape: Vec<usize> = (0..w.rng.usize(..3)).map(|_| w.size()).collect();
        let ty = Type { holder, ..Type::new(w.dtype(), fixed(&shape), variables::BOUND) };
        let variable = w.value(ty);
        (w.variables.push_mut(variable).id, w.random(&shape, 5))
    };
    (0..count).map(variable).collect()
}

/// The first is an index, for a gather that can fail.
fn inputs(w: &mut Writer) -> Vec<Value> {
    let open_share = w.one_of(&[0.0, 0.7]);
    let mut inputs = vec![w.value(Type::new(DType::I32, fixed(&[1]), 0.0))];
    while inputs.len() == 1 || (inputs.len() < 5 && w.chance(0.6)) {
        let rank = w.one_of(&[0, 1, 2, 2, 2, 3, 3, 4]);
        let size = |axis| match w.chance(if axis == 0 { open_share } else { open_share / 4.0 }) {
            true => w.one_of(&[BATCH, BATCH, LENGTH]),
            false => Size::Fixed(w.size()),
        };
        let shape = (0..rank).map(size).collect();
        let ty = Type::new(w.dtype(), shape, 5.0);
        inputs.extend(ty.is_tractable().then(|| w.value(ty)));
    }
    let mut mask = inputs[inputs.len() - 1].ty.clone();
    if mask.shape.first() == Some(&BATCH) {
        mask.shape[0] = BATCH_OR_1;
        inputs.insert(inputs.len() - 1, w.value(mask));
    }
    inputs
}

/// What nothing reads, and some values that are read or returned already.
fn outputs(w: &mut Writer) -> Vec<Value> {
    let unread = w.scope.iter().filter(|value| !w.read.contains(&value.id));
    let mut outputs: Vec<Value> = unread.cloned().collect();
    outputs.retain(|_| w.chance(0.9));
    for _ in 0..w.rng.usize(1..3) {
        outputs.push(w.one_of(&w.scope.clone()));
    }
    for variable in w.variables.clone() {
        outputs.extend(w.rng.bool().then(|| variables::read(w, &variable)));
    }
    outputs.extend(match w.rng.usize(..6) {
        0 => w.numbers(|_| true).and_then(|x| reductions::softmax(w, &x)),
        1 => products::attention(w),
        _ => None,
    });
    outputs
}

fn look_up(w: &mut Writer, index: &Value) -> Option<Value> {
    let table = w.pick(|x| x.rank() > 0 && x.is_fixed())?;
    indexing::gathered(w, &table, index, 0)
}

fn arguments(w: &mut Writer, inputs: &[Value], fails: bool) -> Vec<Array> {
    let [batch, length] = [(); 2].map(|()| w.one_of(&[0, 1, 1, 2, 2, 3, 4, LARGEST_BATCH]));
    let batch_or_1 = w.one_of(&[batch, 1]);
    let size = |size: &Size| match *size {
        Size::Fixed(size) => size,
        BATCH => batch,
        BATCH_OR_1 => batch_or_1,
        _ => length,
    };
    let argument = |x: &Value| w.random(&x.shape.iter().map(size).collect::<Vec<_>>(), 5);
    let index = Array::vector(vec![if fails { 1e6 } else { 0.0 }]);
    [index].into_iter().chain(inputs[1..].iter().map(argument)).collect()
}

/// The inputs are `x0`, `x1`, ... and the outputs `y0`, `y1`, ...
fn module(w: &Writer, Body { parameters, results, text, .. }: &Body, memory: &Memory) -> String {
    let global = |variable: &Value| {
        let (symbol, ty) = (variables::symbol(variable), variable.within(variable.bound));
        let value = dense(&memory[&variable.id], &ty);
        match variable.is_handle() {
            true => format!(
                "\"tf_saved_model.global_tensor\"() {{is_mutable, sym_name = {:?}, type = {ty}, value = {value}}} : () -> ()\n",
                &symbol[1..]
            ),
            false => format!("ml_program.global private mutable {symbol}({value}) : {ty}\n"),
        }
    };
    let named = |name: String| format!("{{tf_saved_model.index_path = [{name:?}]}}");
    let parameter = |(index, x): (usize, &Value)| match x.is_handle() {
        true => format!("{x}: {} {{tf_saved_model.bound_input = {}}}", x.ty, variables::symbol(x)),
        false => format!("{x}: {} {}", x.ty, named(format!("x{index}"))),
    };
    let result = |(index, y): (usize, &Value)| format!("{} {}", y.ty, named(format!("y{index}")));
    format!(
        "module attributes {{tf_saved_model.semantics}} {{\n{}\
         func.func @main({}) -> ({}) attributes {{tf_saved_model.exported_names = [\"main\"]}} {{\n\
         {text}return {} : {}\n}}\n{}}}\n",
        w.variables.iter().map(global).collect::<String>(),
        listed(parameters.iter().enumerate().map(parameter)),
        listed(results.iter().enumerate().map(result)),
        listed(results),
        types(results),
        w.functions,
    )
}
