//! Ops that show tensors to a person: formatting, printing and assertions.

use std::io::{ErrorKind, Write};

use devplace_host::text::summary;
use devplace_host::{HostError, HostOp, assert};
use devplace_prim::{NodeId, TensorType};
use devplace_tensor::{DType, Tensor};

use crate::Value;
use crate::context::{Context, Result, invalid, unsupported};
use crate::rules::{Rule, many, one};
use crate::tf::common::results;
use crate::tf::hosted::{bytes, single, typed};

pub(crate) const RULES: &[Rule] = &[
    one("tf.StringFormat", format),
    many("tf.PrintV2", print),
    one("tf.Print", print_and_pass),
    many("tf.Assert", |cx| {
        let operands = cx.variadic()?;
        typed::<0>(cx, operands[0], DType::Bool)?;
        let op = HostOp::pure(|operands| assert(&operands[0], &operands[1..]).map(|()| vec![]));
        results(cx.on_host(op, &operands, vec![]))
    }),
];

/// How many elements to show at each end of an axis.
fn shown(cx: &Context) -> Result<usize> {
    Ok(cx.or("summarize", 3i64)?.try_into().unwrap_or(usize::MAX))
}

fn format(cx: &mut Context) -> Result<NodeId> {
    let operands = if cx.operands.is_empty() { vec![] } else { cx.variadic()? };
    // MLIR renames the attribute, since `template` is a keyword of C++.
    let template = cx.or("strtemplate", cx.or("template", "%s")?)?;
    let pieces: Vec<Vec<u8>> = template.split(cx.or("placeholder", "%s")?).map(Vec::from).collect();
    if pieces.len() != operands.len() + 1 {
        return invalid(format!("its template must have {} placeholders", operands.len()));
    }
    let ends = shown(cx)?;
    let op = HostOp::pure(move |operands| {
        let mut text = pieces[0].clone();
        for (operand, piece) in operands.iter().zip(&pieces[1..]) {
            text.extend(summary(operand, ends).iter().chain(piece));
        }
        Ok(vec![Tensor::from_strings(&[], [text])])
    });
    Ok(cx.one_on_host(op, &operands, TensorType { dtype: DType::String, shape: vec![] }))
}

/// Standard output is for results, so every stream is standard error.
fn print(cx: &mut Context) -> Result<Vec<Value>> {
    let [text] = cx.tensors()?;
    let (text, end) = (single(cx, text, DType::String)?, bytes(cx, "end", "\n")?);
    if cx.or("output_stream", "")?.starts_with("file://") {
        return unsupported("where it writes to a file");
    }
    let op = HostOp::stateful(move |text, _| write(&[&text[0].strings()[0], &end[..]].concat()));
    results(cx.on_host(op, &[text], vec![]))
}

fn print_and_pass(cx: &mut Context) -> Result<NodeId> {
    let (operands, message, ends) = (cx.variadic()?, bytes(cx, "message", "")?, shown(cx)?);
    let (times, key) = (cx.or("first_n", -1i64)?.cast_unsigned(), cx.index.0);
    let op = HostOp::stateful(move |data, state| {
        let is_due = state.with(key, |calls: &mut u64| {
            *calls += 1;
            *calls <= times
        });
        let summaries = data.iter().flat_map(|tensor| summary(tensor, ends));
        let line = message.iter().copied().chain(summaries).chain(*b"\n");
        if is_due { write(&line.collect::<Vec<_>>()) } else { Ok(vec![]) }
    });
    cx.on_host(op, &operands[1..], vec![]);
    Ok(operands[0])
}

/// A reader that has gone, such as `head`, is no error.
fn write(text: &[u8]) -> std::result::Result<Vec<Tensor>, HostError> {
    match std::io::stderr().write_all(text) {
        Err(why) if why.kind() != ErrorKind::BrokenPipe => {
            Err(HostError(format!("it cannot print: {why}")))
        }
        _ => Ok(vec![]),
    }
}
