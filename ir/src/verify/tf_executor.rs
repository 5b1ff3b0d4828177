//! The `tf_executor` dialect.

use foldhash::HashMap;

use super::compatible::{are_broadcastable, is_reference};
use super::{Checked, Site, children, require};
use crate::{Type, ValueId};

pub(super) fn check(site: Site, name: &str) -> Checked {
    let Site { module, op, .. } = site;
    if name == "graph" {
        return graph(site);
    }
    let parent = if name == "yield" { "tf_executor.island" } else { "tf_executor.graph" };
    let is_inside = site.parent.is_some_and(|op| &*op.name == parent);
    require!(op, is_inside, "must be directly inside a `{parent}`");
    let data = data_operands(site)?;
    let outputs = match op.results.split_last() {
        Some((&last, outputs)) if *module.type_of(last) == Type::Control => outputs,
        None => &[],
        Some(_) => return Err(op.error("needs a control token as its last result")),
    };
    let takes = |count| site.same_count("data operands", data.len(), "needs", count);
    match name {
        "island" => takes(0).and_then(|()| site.plain_body()),
        "fetch" | "yield" => hands_back(site, name, data),
        "ControlTrigger" => takes(0),
        "NextIteration.Sink" => takes(2),
        "Enter" | "Exit" | "LoopCond" => takes(1).and_then(|()| forwards(site, data, outputs)),
        "Switch" => {
            takes(2)?;
            let is_boolean = *module.type_of(data[1]).element() == Type::signless(1);
            require!(op, is_boolean, "needs a tensor of i1 as its predicate");
            forwards(site, &data[..1], outputs)
        }
        "_SwitchN" => {
            takes(2)?;
            let count = site.attribute("num_outs", "a count", |n| n.as_int()?.try_into().ok())?;
            site.same_count("outputs", outputs.len(), "`num_outs` is", count)?;
            forwards(site, &data[..1], outputs)
                .and_then(|()| makes_no_reference(site, &data[..1], outputs))
        }
        "Merge" => {
            require!(op, !data.is_empty(), "needs a data operand");
            forwards(site, data, &outputs[..1])
                .and_then(|()| makes_no_reference(site, data, &outputs[..1]))
        }
        _ => Ok(()),
    }
}

/// The operands before the control inputs.
fn data_operands<'a>(site: Site<'a>) -> Checked<&'a [ValueId]> {
    let Site { module, op, .. } = site;
    let is_control = |&value: &ValueId| *module.type_of(value) == Type::Control;
    let count = op.operands.iter().position(is_control).unwrap_or(op.operands.len());
    let (data, controls) = op.operands.split_at(count);
    require!(op, controls.iter().all(is_control), "has a data operand after a control input");
    Ok(data)
}

fn hands_back(site: Site, name: &str, data: &[ValueId]) -> Checked {
    let Site { module, op, parent, .. } = site;
    let mut results = parent.map_or(&[][..], |parent| &parent.results);
    if name == "yield" {
        require!(op, data.len() == op.operands.len(), "cannot yield a control token");
        results = results.split_last().map_or(results, |(_, outputs)| outputs);
    }
    site.same_count("data operands", data.len(), "the op around it needs", results.len())?;
    for (own, result) in module.types_of(data).zip(module.types_of(results)) {
        require!(op, own == result, "hands back {own} for a result of type {result}");
    }
    Ok(())
}

/// Each of `inputs` may become each of `outputs`.
fn forwards(site: Site, inputs: &[ValueId], outputs: &[ValueId]) -> Checked {
    let Site { module, op, .. } = site;
    for input in module.types_of(inputs) {
        for output in module.types_of(outputs) {
            require!(op, are_broadcastable(input, output), "cannot pass {input} on as {output}");
        }
    }
    Ok(())
}

fn makes_no_reference(site: Site, inputs: &[ValueId], outputs: &[ValueId]) -> Checked {
    let Site { module, op, .. } = site;
    let keeps =
        module.types_of(inputs).all(is_reference) || !module.types_of(outputs).any(is_reference);
    require!(op, keeps, "cannot pass a value on as a reference");
    Ok(())
}

fn graph(site: Site) -> Checked {
    let Site { module, op: graph, .. } = site;
    site.plain_body()?;
    let mut sources = HashMap::default();
    for op in children(module, graph) {
        let is_node = op.dialect() == "tf_executor" && op.name != graph.name;
        require!(op, is_node, "cannot be directly inside a graph; put it in an island");
        match (&*op.name, &op.operands[..], &op.results[..]) {
            ("tf_executor.NextIteration.Source", _, &[output, token, _]) => {
                sources.insert(token, (op, output));
            }
            ("tf_executor.NextIteration.Sink", &[token, input, ..], _) => {
                let Some((_, output)) = sources.remove(&token) else {
                    return Err(op.error("needs the token of a source that has no other sink"));
                };
                let (input, output) = (module.type_of(input), module.type_of(output));
                require!(op, input == output, "takes {input}, but its source gives {output}");
            }
            _ => {}
        }
    }
    match sources.into_iter().min_by_key(|&(token, _)| token) {
        Some((_, (source, _))) => Err(source.error("has no sink")),
        None => Ok(()),
    }
}
