//! Walks an entry, and lists the ops that it runs.

use std::collections::HashMap;
use std::sync::Arc;

use devplace_devices::DeviceName;
use devplace_diagnostic::Diagnostic;
use devplace_ir::{Attribute, Block, Module, Op, OpId, Type, ValueId};

use super::functions::{Functions, WRAPPERS, strings, symbol_name};
use super::names::Names;
use super::ports::{Side, port_attribute, port_names};
use super::{OpIndex, Port, Program, Request, RequestKind, SourceOp, ValueIndex, ValueInfo};

type Result<T> = std::result::Result<T, Diagnostic>;

#[derive(Clone, Copy)]
enum Binding {
    Data(ValueIndex),
    /// A control token, by the last op that it waits for.
    Control(Option<OpIndex>),
}

/// What one call of a function has defined so far.
type Frame = HashMap<ValueId, Binding>;

/// What ops inherit from the calls and regions around them.
#[derive(Clone)]
struct Scope {
    function: Arc<str>,
    prefix: String,
    request: Option<Request>,
    launch: Option<usize>,
}

struct Flattener<'a> {
    module: &'a Module,
    functions: &'a Functions<'a>,
    program: Program,
    calls: Names,
    launches: usize,
}

pub(super) fn flatten(module: &Module, functions: &Functions, entry: OpId) -> Result<Program> {
    let (name, span) = (symbol_name(&module[entry]), module[entry].span.clone());
    let program = Program { entry: name.into(), span, ..Program::default() };
    let mut flattener =
        Flattener { module, functions, program, calls: Names::default(), launches: 0 };
    flattener.entry(entry)?;
    let mut program = flattener.program;
    program.initialiser = module.top_level().iter().copied().find(|&id| {
        let listed = module[id].attribute("initializers").and_then(Attribute::as_array);
        listed.is_some_and(|functions| !functions.is_empty())
    });
    // The model's own names go first, so that no generated name takes one of them.
    let mut names = Names::default();
    for is_named in [true, false] {
        for op in
            program.ops.iter_mut().filter(|op| module[op.id].location.name().is_some() == is_named)
        {
            op.name = names.claim(&op.name);
        }
    }
    Ok(program)
}

impl<'a> Flattener<'a> {
    fn entry(&mut self, id: OpId) -> Result<()> {
        let function = &self.module[id];
        let scope = Scope {
            function: symbol_name(function).into(),
            prefix: String::new(),
            request: None,
            launch: None,
        };
        let body = self.body(function)?;
        let mut frame = Frame::new();
        for (index, &argument) in body.arguments.iter().enumerate() {
            let declared = self.module.type_of(argument);
            let value = if let Type::Resource(_) = declared.element() {
                self.resource_argument(id, index, declared, &scope)
            } else {
                let value = self.value(declared, None);
                let names = port_names(function, Side::Inputs, index, self.program.inputs.len());
                self.program.inputs.push(Port { value, names });
                value
            };
            frame.insert(argument, Binding::Data(value));
        }
        for (index, value) in self.block(body, &scope, &mut frame)?.into_iter().enumerate() {
            let names = port_names(function, Side::Outputs, index, index);
            self.program.outputs.push(Port { value, names });
        }
        Ok(())
    }

    /// Lists the argument as an op, so that the resource is placed like any other.
    fn resource_argument(
        &mut self,
        entry: OpId,
        index: usize,
        ty: &Type,
        scope: &Scope,
    ) -> ValueIndex {
        let function = &self.module[entry];
        let attribute = |name| port_attribute(function, Side::Inputs, index, name);
        let bound = attribute("tf_saved_model.bound_input").and_then(Attribute::as_symbol);
        let (id, kind, name) =
            match bound.and_then(|name| Some((name, self.functions.symbol(name)?))) {
                Some((name, global)) => (global, self.module[global].name.clone(), name.to_owned()),
                None => (entry, "tf._Arg".into(), format!("arg{index}")),
            };
        let request =
            scope.request_within(attribute("tf.device"), RequestKind::Attribute, function);
        let value = self.value(ty, Some((OpIndex(self.program.ops.len()), 0)));
        let op = SourceOp {
            kind,
            name,
            request,
            results: vec![value],
            ..scope.op(id, &self.module[id])
        };
        self.program.ops.push(op);
        value
    }

    /// Lists a block's ops, and gives the values that it returns.
    fn block(
        &mut self,
        block: &Block,
        scope: &Scope,
        frame: &mut Frame,
    ) -> Result<Vec<ValueIndex>> {
        let Some((&terminator, ops)) = block.ops.split_last() else { return Ok(vec![]) };
        for &id in ops {
            let op = &self.module[id];
            let (operands, after) = lookup(op, &op.operands, frame)?;
            let first = self.program.ops.len();
            let results = match self.functions.callee(op) {
                Some(callee) => self.call(op, &self.module[callee], operands, scope)?,
                None if WRAPPERS.contains(&&*op.name) => {
                    let inner = self.scope_inside(op, scope);
                    self.block(self.body(op)?, &inner, frame)?
                }
                None => self.leaf(id, operands, scope, frame)?,
            };
            let token = self.sequence(first, after, self.gives_token(op));
            self.bind(op, results, token, frame)?;
        }
        let terminator = &self.module[terminator];
        Ok(lookup(terminator, &terminator.operands, frame)?.0)
    }

    fn call(
        &mut self,
        call: &Op,
        callee: &Op,
        operands: Vec<ValueIndex>,
        scope: &Scope,
    ) -> Result<Vec<ValueIndex>> {
        let (body, function) = (self.body(callee)?, symbol_name(callee));
        if body.arguments.len() != operands.len() {
            let (taken, given) = (body.arguments.len(), operands.len());
            let message = format!("`{function}` takes {taken} arguments, and is given {given}");
            return Err(Diagnostic::new(message).at(&call.span));
        }
        let name = call.location.name().unwrap_or(function);
        let prefix = self.calls.claim(&format!("{}{name}", scope.prefix)) + "/";
        let inner = Scope { function: function.into(), prefix, ..self.scope_inside(call, scope) };
        let arguments = body.arguments.iter().copied().zip(operands.into_iter().map(Binding::Data));
        self.block(body, &inner, &mut arguments.collect())
    }

    fn scope_inside(&mut self, op: &Op, scope: &Scope) -> Scope {
        let launches = op.name.starts_with("tf_device.");
        let kind = if launches { RequestKind::Launch } else { RequestKind::Call };
        self.launches += usize::from(launches);
        Scope {
            request: scope.request_within(op.attribute("device"), kind, op),
            launch: if launches { Some(self.launches) } else { scope.launch },
            ..scope.clone()
        }
    }

    fn leaf(
        &mut self,
        id: OpId,
        operands: Vec<ValueIndex>,
        scope: &Scope,
        frame: &Frame,
    ) -> Result<Vec<ValueIndex>> {
        let (op, index) = (&self.module[id], OpIndex(self.program.ops.len()));
        let types = op.results.iter().map(|&result| self.module.type_of(result));
        let data_types: Vec<&Type> = types.filter(|ty| **ty != Type::Control).collect();
        let results: Vec<ValueIndex> =
            data_types.iter().enumerate().map(|(i, ty)| self.value(ty, Some((index, i)))).collect();
        let (captures, _) = lookup(op, &self.captured(op, frame), frame)?;
        let listed = SourceOp { operands, captures, results: results.clone(), ..scope.op(id, op) };
        self.program.ops.push(listed);
        Ok(results)
    }

    fn captured(&self, op: &Op, frame: &Frame) -> Vec<ValueId> {
        let mut captured = Vec::new();
        let mut pending = vec![op];
        while let Some(outer) = pending.pop() {
            let blocks = outer.regions.iter().flat_map(|region| &region.blocks);
            for inner in
                blocks.flat_map(|&block| &self.module[block].ops).map(|&id| &self.module[id])
            {
                captured.extend(inner.operands.iter().filter(|value| frame.contains_key(value)));
                pending.push(inner);
            }
        }
        captured
    }

    fn gives_token(&self, op: &Op) -> bool {
        op.results.iter().any(|&result| *self.module.type_of(result) == Type::Control)
    }

    /// Makes the ops from `first` on wait for `after`, and gives one op that waits for them all.
    /// Going through their first and last op keeps the number of edges linear.
    fn sequence(
        &mut self,
        first: usize,
        after: Vec<OpIndex>,
        gives_token: bool,
    ) -> Option<OpIndex> {
        let Some(last) = self.program.ops.len().checked_sub(1).filter(|&last| last >= first) else {
            return after.into_iter().max();
        };
        if !after.is_empty() {
            self.program.ops[first].after.extend(after);
            self.program.ops[first + 1..].iter_mut().for_each(|op| op.after.push(OpIndex(first)));
        }
        if gives_token {
            self.program.ops[last].after.extend((first..last).map(OpIndex));
        }
        Some(OpIndex(last))
    }

    fn bind(
        &self,
        op: &Op,
        data: Vec<ValueIndex>,
        token: Option<OpIndex>,
        frame: &mut Frame,
    ) -> Result<()> {
        let mut data = data.into_iter();
        for &result in &op.results {
            let binding = match self.module.type_of(result) {
                Type::Control => Binding::Control(token),
                _ => Binding::Data(data.next().ok_or_else(|| {
                    Diagnostic::new(format!("`{}` has more results than its body returns", op.name))
                        .at(&op.span)
                })?),
            };
            frame.insert(result, binding);
        }
        Ok(())
    }

    fn value(&mut self, declared: &Type, producer: Option<(OpIndex, usize)>) -> ValueIndex {
        self.program.values.push(ValueInfo { declared: declared.clone(), producer });
        ValueIndex(self.program.values.len() - 1)
    }

    fn body(&self, op: &Op) -> Result<&'a Block> {
        match &op.regions[..] {
            [region] if region.blocks.len() == 1 => Ok(&self.module[region.blocks[0]]),
            _ => {
                Err(Diagnostic::new(format!("this `{}` does not have exactly one block", op.name))
                    .at(&op.span)
                    .note("devplace cannot place branches between blocks"))
            }
        }
    }
}

impl Scope {
    /// An op in this scope, as yet without its edges.
    fn op(&self, id: OpId, op: &Op) -> SourceOp {
        let generated = op.name.rsplit('.').next().unwrap_or_default();
        let classes =
            strings(op.attribute("_class")).filter_map(|class| class.strip_prefix("loc:@"));
        SourceOp {
            id,
            name: format!("{}{}", self.prefix, op.location.name().unwrap_or(generated)),
            kind: op.name.clone(),
            function: self.function.clone(),
            span: op.span.clone(),
            operands: vec![],
            captures: vec![],
            results: vec![],
            after: vec![],
            request: self.request_within(op.attribute("device"), RequestKind::Attribute, op),
            launch: self.launch,
            colocated_with: classes.map(|name| format!("{}{name}", self.prefix)).collect(),
        }
    }

    /// As with nested `tf.device` blocks, the inner name wins, field by field.
    fn request_within(
        &self,
        device: Option<&Attribute>,
        kind: RequestKind,
        op: &Op,
    ) -> Option<Request> {
        let parsed = device.and_then(Attribute::as_str).unwrap_or_default().parse::<DeviceName>();
        let device = match (parsed, self.request.as_ref().map(|outer| &outer.device)) {
            (Ok(name), _) if name == DeviceName::default() => return self.request.clone(),
            (_, Some(Err(_))) => return self.request.clone(),
            (Ok(name), Some(Ok(outer))) => Ok(name.within(outer)),
            (parsed, _) => parsed,
        };
        Some(Request { device, kind, span: op.span.clone() })
    }
}

/// The data and the control dependencies among `values`.
fn lookup(op: &Op, values: &[ValueId], frame: &Frame) -> Result<(Vec<ValueIndex>, Vec<OpIndex>)> {
    let (mut data, mut after) = (Vec::new(), Vec::new());
    for value in values {
        match frame.get(value) {
            Some(&Binding::Data(value)) => data.push(value),
            Some(&Binding::Control(token)) => after.extend(token),
            None => {
                let message = format!("`{}` uses a value that is not computed before it", op.name);
                return Err(Diagnostic::new(message).at(&op.span));
            }
        }
    }
    Ok((data, after))
}
