//! Branches, loops, calls and launch regions.

use devplace::DType;

use super::elementwise::{ADD, binary, less, modulo, tamed};
use super::grow;
use super::indexing::update;
use super::layout::joined;
use super::reductions::total;
use crate::array::{Array, with};
use crate::value::{Size, Type, Value, listed};
use crate::writer::{Body, Form, Memory, Writer, form};

const MOST_DEPTH: usize = 3;
const MOST_ROUNDS: usize = 4;
/// Of the numbers that enter or leave a body.
const BOUND: f64 = 100.0;

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Functions,
    Regions,
    StableHlo,
}

pub fn branch(w: &mut Writer) -> Option<Value> {
    let (style, given) = (style(w)?, arguments(w)?);
    let grows = may_grow(w, style, &given[0]);
    let selector = w.exactly(DType::I32, &[])?;
    let is_case = w.chance(0.3);
    let (count, selector) = match is_case {
        true => (3, tamed(w, &selector)?),
        false => (2, w.scalar(DType::I32, 2.0).and_then(|two| less(w, &selector, &two))?),
    };
    let mut results: Vec<Type> = given.iter().map(|value| value.within(BOUND)).collect();
    if grows {
        results[0].shape[0] = w.open_size(given[0].shape[0].most() + 1);
    }
    let passed =
        if style == Style::Functions { [&given[..], &handles(w)].concat() } else { vec![] };
    let mut arm = |_| {
        let parameters = parameters(w, &passed);
        w.body(parameters, style != Style::Functions, |w, own| {
            let own = if own.is_empty() { &given } else { &own[..given.len()] };
            let grows = grows && w.rng.bool();
            successors(w, own, grows)
        })
    };
    let arms: Vec<Body> = (0..count).map(&mut arm).collect::<Option<_>>()?;
    let kind = if is_case { "Case" } else { "If" };
    let form = match style {
        Style::Functions if is_case => {
            let names = listed(arms.iter().map(|arm| w.function(arm)));
            stateful("tf.Case").with("branches", format!("[{names}]"))
        }
        _ => holding(w, style, kind, ["then_branch", "else_branch", ""].into_iter().zip(&arms)),
    };
    let operands = [vec![selector], passed].concat();
    let results = w.statement(form, &operands, results, move |memory, x| {
        let arm = match x[0].elements[0] {
            truth if !is_case => 1.0 - truth,
            index => {
                if index < 0.0 {
                    2.0
                } else {
                    index.min(2.0)
                }
            }
        };
        arms[arm as usize].run(memory, &x[1..])
    });
    into_scope(w, results)
}

/// It carries a counter, its limit, some tensors, and the handles that its functions need.
pub fn repetition(w: &mut Writer) -> Option<Value> {
    let (style, given) = (style(w)?, arguments(w)?);
    let grows = may_grow(w, style, &given[0]);
    let limit = match w.exactly(DType::I32, &[])? {
        any if w.rng.bool() => modulo(w, &any, MOST_ROUNDS + 1)?,
        _ => w.scalar(DType::I32, 3.0)?,
    };
    let handles = if style == Style::Functions { handles(w) } else { vec![] };
    let first = [&[w.scalar(DType::I32, 0.0)?, limit][..], &given, &handles].concat();
    let mut carried = parameters(w, &first);
    if grows {
        carried[2].ty.shape[0] = w.open_size(given[0].shape[0].most() + MOST_ROUNDS);
    }
    let (is_region, own) = (style != Style::Functions, parameters(w, &carried));
    let test = w.body(own, is_region, |w, own| Some(vec![less(w, &own[0], &own[1])?]))?;
    let body = w.body(carried.clone(), is_region, |w, own| {
        let mut next = successors(w, &own[2..2 + given.len()], grows)?;
        if let [.., x, y] = &mut next[usize::from(grows)..]
            && (x.dtype, &x.shape) == (y.dtype, &y.shape)
        {
            std::mem::swap(x, y);
        }
        let one = w.scalar(DType::I32, 1.0)?;
        Some([&[binary(w, ADD, &own[0], &one)?, own[1].clone()][..], &next, &handles].concat())
    })?;
    let mut form = holding(w, style, "While", [("cond", &test), ("body", &body)].into_iter());
    let mut results: Vec<Type> = carried.into_iter().map(|value| value.ty).collect();
    if grows {
        results[2].shape[0] = w.open_size(results[2].shape[0].most());
        form = form.with("shape_invariant", "unit");
    }
    let mut results = w.statement(form, &first, results, move |memory, first| {
        let mut carried = first.to_vec();
        while test.run(memory, &carried)[0].elements[0] == 1.0 {
            carried = body.run(memory, &carried);
        }
        carried
    });
    // What the loop began with is wanted after it, too.
    for first in given.iter().filter(|_| w.rng.bool()).collect::<Vec<_>>() {
        w.read.remove(&first.id);
        w.scope.push(first.clone());
    }
    into_scope(w, results.drain(2..2 + given.len()).collect())
}

pub fn call(w: &mut Writer) -> Option<Value> {
    style(w)?;
    let known = w.rng.choice(&w.callable).cloned().filter(|_| w.rng.bool());
    let (name, body) = known.or_else(|| callee(w))?;
    let argument = |parameter: &Value| match parameter.is_handle() {
        true => Some(parameter.clone()),
        false => w.exactly(parameter.dtype, &parameter.shape).and_then(|x| bounded(w, x)),
    };
    let operands: Vec<Value> = body.parameters.iter().map(argument).collect::<Option<_>>()?;
    let form = match w.in_stablehlo() {
        true => form("func.call").with("callee", name),
        false => {
            let form = form("tf.StatefulPartitionedCall").with("f", name);
            form.with("_XlaMustCompile", w.chance(0.2))
        }
    };
    enter(w, form, &operands, body)
}

fn callee(w: &mut Writer) -> Option<(String, Body)> {
    let given = arguments(w)?;
    let parameters = parameters(w, &[&given[..], &handles(w)].concat());
    let body = w.body(parameters, false, |w, own| successors(w, &own[..given.len()], false))?;
    let name = w.function(&body);
    Some(w.callable.push_mut((name, body)).clone())
}

pub fn launch(w: &mut Writer) -> Option<Value> {
    style(w).filter(|_| w.annotated_share > 0.0)?;
    let body = w.body(vec![], true, |w, _| {
        let outer = w.scope.len();
        grow(w, 4);
        Some(w.scope[outer..].into())
    })?;
    enter(w, form("tf_device.launch").around(body.region("tf_device.return")), &[], body)
}

fn enter(w: &mut Writer, form: Form, operands: &[Value], body: Body) -> Option<Value> {
    let types = body.results.iter().map(|value| value.ty.clone()).collect();
    let meaning = move |memory: &mut Memory, arguments: &[Array]| body.run(memory, arguments);
    let results = w.statement(form, operands, types, meaning);
    into_scope(w, results)
}

fn style(w: &mut Writer) -> Option<Style> {
    match w.in_stablehlo() {
        _ if w.depth == MOST_DEPTH => None,
        true => Some(Style::StableHlo),
        false if w.stablehlo_share > 0.0 && w.rng.bool() => Some(Style::Regions),
        false => Some(Style::Functions),
    }
}

/// Each body comes with the attribute that would name it as a function.
fn holding<'a>(
    w: &mut Writer,
    style: Style,
    kind: &str,
    bodies: impl Iterator<Item = (&'a str, &'a Body)>,
) -> Form {
    let form = match style {
        Style::Functions => stateful(&format!("tf.{kind}")),
        Style::Regions => stateful(&format!("tf.{kind}Region")),
        Style::StableHlo => form(format!("stablehlo.{}", kind.to_lowercase())),
    };
    bodies.fold(form, |form, (attribute, body)| match style {
        Style::Functions => form.with(attribute, w.function(body)),
        Style::Regions => form.around(body.region("tf.Yield")),
        Style::StableHlo => form.around(body.region("stablehlo.return")),
    })
}

fn stateful(kind: &str) -> Form {
    form(kind).with("is_stateless", false)
}

/// Whether a body hands on its first value with one more row.
fn may_grow(w: &mut Writer, style: Style, x: &Value) -> bool {
    style != Style::StableHlo && x.rank() > 0 && w.chance(0.3)
}

/// Most are tables that a body can update, made on the spot so that a device has the only copy.
fn arguments(w: &mut Writer) -> Option<Vec<Value>> {
    let count = w.rng.usize(1..4);
    let argument = |_| {
        let table = w.numbers(|x| x.shape.first().is_some_and(|size| size.fixed().is_some()));
        let x = match table.filter(|_| w.chance(0.6)) {
            Some(table) => binary(w, ADD, &table, &table)?,
            None => w.numbers(|_| true)?,
        };
        bounded(w, x)
    };
    (0..count).map(argument).collect()
}

fn handles(w: &Writer) -> Vec<Value> {
    w.variables.iter().filter(|variable| variable.is_handle()).cloned().collect()
}

/// A handle has one name in all functions, so the oracle need not follow it.
fn parameters(w: &mut Writer, arguments: &[Value]) -> Vec<Value> {
    let parameter = |x: &Value| if x.is_handle() { x.clone() } else { w.value(x.within(BOUND)) };
    arguments.iter().map(parameter).collect()
}

/// Writes some ops, and gives a value like each of the `old` ones.
fn successors(w: &mut Writer, old: &[Value], grows: bool) -> Option<Vec<Value>> {
    let count = w.rng.usize(..5);
    grow(w, count);
    let mut new: Vec<Value> = old.iter().map(|old| successor(w, old)).collect::<Option<_>>()?;
    if grows {
        let row = w.exactly(new[0].dtype, &with(&new[0].shape, 0, Size::Fixed(1)))?;
        let longer = joined(w, &new[0], &row, 0)?;
        new[0] = bounded(w, longer)?;
    }
    Some(new)
}

fn successor(w: &mut Writer, old: &Value) -> Option<Value> {
    let new = match w.rng.usize(..7) {
        0 => None,
        1 => w.exactly(old.dtype, &old.shape),
        2..5 if old.shape.first().is_some_and(|size| size.fixed().is_some()) => update(w, old),
        _ => {
            let last = w.numbers(|_| true)?;
            let shift = total(w, &last).and_then(|shift| w.small(&shift, old.dtype))?;
            binary(w, ADD, old, &shift)
        }
    };
    bounded(w, new.unwrap_or_else(|| old.clone()))
}

fn bounded(w: &mut Writer, x: Value) -> Option<Value> {
    if x.bound > BOUND { tamed(w, &x) } else { Some(x) }
}

/// It leaves the last to its caller.
fn into_scope(w: &mut Writer, mut results: Vec<Value>) -> Option<Value> {
    let last = results.pop();
    w.scope.extend(results);
    last
}
