//! What a lowering sees of its op, and the helpers that it builds with.
//!
//! Nothing about an op is trusted: a missing operand or a bad attribute is an error, not a panic.

mod arithmetic;
mod attributes;
mod layout;
mod linear;

use std::collections::HashMap;

use devplace_host::HostOp;
use devplace_ir::{Attribute, ElementsData, Module, OpId, Type, ValueId};
use devplace_prim::{Dim, Graph, NodeId, Prim, ShapeError, Sizes, TensorType};
use devplace_tensor::DType;

pub(crate) use arithmetic::{Special, Special2, Term, wide_dtype};
pub(crate) use attributes::FromAttribute;
pub(crate) use linear::{ConvAxes, Padding, window_axis};

use crate::analysis::{LateSizes, storage};
use crate::quantised::quantised;
use crate::resource::Registry;
use crate::{Action, Assumptions, HostCall, OpIndex, Program, SourceOp, Value, ValueIndex};

/// Each text is a clause about the op.
pub(crate) enum Failure {
    /// The model is wrong.
    Invalid(String),
    /// The model may be right, but devplace cannot execute this op.
    Unsupported(String),
    Elided,
    /// The elements of this node decide how the op is lowered.
    NeedsData(NodeId),
}

pub(crate) type Result<T> = std::result::Result<T, Failure>;

impl From<ShapeError> for Failure {
    fn from(error: ShapeError) -> Self {
        match error {
            ShapeError::Invalid(why) => Self::Invalid(why),
            ShapeError::TooComplex => Self::Unsupported(error.to_string()),
        }
    }
}

pub(crate) fn invalid<T>(why: impl Into<String>) -> Result<T> {
    Err(Failure::Invalid(why.into()))
}

/// `case` continues "devplace cannot execute it ".
pub(crate) fn unsupported<T>(case: impl std::fmt::Display) -> Result<T> {
    Err(Failure::Unsupported(format!("devplace cannot execute it {case}")))
}

pub(crate) fn static_shape(ty: &Type) -> Option<Vec<Dim>> {
    let size = |size: &Option<u64>| Some(Dim::from(usize::try_from((*size)?).ok()?));
    ty.as_tensor()?.shape.as_ref()?.iter().map(size).collect()
}

/// What an op does beside computing its results.
#[derive(Default)]
pub(crate) struct Effects {
    pub action: Action,
    pub calls: Vec<HostCall>,
    /// If it changes a resource among its operands: the values that it stores in variables.
    pub mutated: Option<Vec<NodeId>>,
    /// Whether it was lowered for a guess at a size that the data decides.
    pub is_guessed: bool,
    /// Why it cannot run, though it has been lowered.
    pub obstacle: Option<&'static str>,
}

pub(crate) struct Context<'a> {
    pub module: &'a Module,
    /// The module's top-level ops, by name.
    pub symbols: &'a HashMap<&'a str, OpId>,
    pub program: &'a Program,
    pub index: OpIndex,
    pub source: &'a SourceOp,
    pub operands: &'a [Value],
    /// The outer values that its regions use.
    pub captured: &'a HashMap<ValueId, Value>,
    /// The results' types.
    pub declared: &'a [&'a Type],
    pub graph: &'a mut Graph,
    pub sizes: &'a mut Sizes,
    pub late: &'a mut LateSizes,
    pub assumed: &'a Assumptions,
    pub registry: &'a mut Registry,
    pub effects: &'a mut Effects,
}

impl Context<'_> {
    /// The context of an op in one of this op's regions, whose work counts as this op's.
    pub fn child<'b>(
        &'b mut self,
        source: &'b SourceOp,
        operands: &'b [Value],
        declared: &'b [&'b Type],
    ) -> Context<'b> {
        Context {
            source,
            operands,
            declared,
            graph: self.graph,
            sizes: self.sizes,
            late: self.late,
            registry: self.registry,
            effects: self.effects,
            ..*self
        }
    }

    /// The type that an operand is declared with. There must be such an operand.
    pub fn operand_type(&self, position: usize) -> &Type {
        &self.program[self.source.operands[position]].declared
    }

    /// The operands, which must be `N` tensors.
    pub fn tensors<const N: usize>(&self) -> Result<[NodeId; N]> {
        self.tensors_from(0)
    }

    /// The operands from `first` on, which must be `N` tensors.
    pub fn tensors_from<const N: usize>(&self, first: usize) -> Result<[NodeId; N]> {
        let given = self.operands.len();
        let tensors = self.variadic_from(first)?.try_into();
        tensors.or_else(|_| invalid(format!("it takes {} operands, not {given}", first + N)))
    }

    /// The operands, which must be one tensor or more.
    pub fn variadic(&self) -> Result<Vec<NodeId>> {
        if self.operands.is_empty() { invalid("it has no operands") } else { self.variadic_from(0) }
    }

    fn variadic_from(&self, first: usize) -> Result<Vec<NodeId>> {
        let tensors = self.operands.iter().skip(first).map(|operand| operand.node());
        tensors
            .collect::<Option<_>>()
            .map_or_else(|| unsupported("on resources, lists or complex numbers"), Ok)
    }

    pub fn add(&mut self, prim: Prim, operands: &[NodeId]) -> Result<NodeId> {
        let is_product = matches!(prim, Prim::MatMul | Prim::Conv { .. });
        let is_single = operands.iter().all(|&x| self.dtype(x) == DType::F32);
        // The sums of a quantised op must be exact.
        let is_quantised = |&value: &ValueIndex| quantised(&self.program[value].declared).is_some();
        let may_narrow = is_product && is_single && !self.source.operands.iter().any(is_quantised);
        let Some(narrow) = self.program.precision.filter(|_| may_narrow) else {
            return Ok(self.graph.add(prim, operands)?);
        };
        let operands =
            operands.iter().map(|&x| self.convert(x, narrow)).collect::<Result<Vec<_>>>()?;
        let product = self.graph.add(prim, &operands)?;
        self.convert(product, DType::F32)
    }

    pub fn dtype(&self, x: NodeId) -> DType {
        self.graph[x].ty.dtype
    }

    pub fn shape(&self, x: NodeId) -> Vec<Dim> {
        self.graph[x].ty.shape.clone()
    }

    pub fn rank(&self, x: NodeId) -> usize {
        self.graph[x].ty.shape.len()
    }

    /// The sizes of a tensor that must have rank `N`.
    pub fn dims<const N: usize>(&self, x: NodeId) -> Result<[Dim; N]> {
        self.shape(x)
            .try_into()
            .or_else(|_| invalid(format!("it needs rank {N}, not {}", self.graph[x].ty)))
    }

    pub fn require_dtype(&self, x: NodeId, dtype: DType) -> Result<()> {
        match self.dtype(x) {
            own if own == dtype => Ok(()),
            own => invalid(format!("it needs {dtype}, not {own}")),
        }
    }

    /// The element type that the first result is declared with.
    pub fn result_dtype(&self) -> Result<DType> {
        let Some(declared) = self.declared.first() else { return invalid("it has no result") };
        storage(declared).map_or_else(|| unsupported(format!("for {}", declared.element())), Ok)
    }

    /// The sizes that the first result is declared with.
    pub fn result_shape(&self) -> Result<Vec<Dim>> {
        let shape = self.declared.first().and_then(|ty| static_shape(ty));
        shape.map_or_else(|| unsupported("without a static result shape"), Ok)
    }

    /// The integers in an operand that says how to do the op.
    pub fn contents(&self, x: NodeId) -> Result<Vec<Dim>> {
        self.graph.contents(x).ok_or(Failure::NeedsData(x))
    }

    pub fn static_contents(&mut self, x: NodeId) -> Result<Vec<i64>> {
        self.contents(x)?.iter().map(|dim| self.fix(dim)).collect()
    }

    pub fn static_int(&mut self, x: NodeId) -> Result<i64> {
        match self.static_contents(x)?[..] {
            [only] => Ok(only),
            _ => invalid(format!("it needs one integer, not {}", self.graph[x].ty)),
        }
    }

    /// Holds a size to its present value, for an op that cannot be lowered without knowing it.
    pub fn fix(&mut self, size: &Dim) -> Result<i64> {
        if self.late.decide(size) {
            self.effects.is_guessed = true;
            return Ok(size.value(self.sizes));
        }
        if size.mentions(&|symbol| self.assumed.contains_key(&symbol)) {
            return unsupported("without a size that nothing gives");
        }
        let value = size.value(self.sizes);
        self.graph.require_equal(size, &value.into(), "it was compiled for one size")?;
        Ok(value)
    }

    pub fn fix_size(&mut self, size: &Dim) -> Result<usize> {
        Ok(self.fix(size)?.try_into().unwrap_or(0))
    }

    /// The constant in the attribute `value`.
    pub fn constant(&mut self) -> Result<NodeId> {
        self.constant_of(self.attribute("value"))
    }

    pub fn constant_of(&mut self, value: Option<&Attribute>) -> Result<NodeId> {
        let Some(elements) = value.and_then(Attribute::as_elements) else {
            return unsupported("unless its `value` is dense");
        };
        if elements.data == ElementsData::Elided {
            return Err(Failure::Elided);
        }
        let Some(tensor) = elements.to_tensor() else {
            return unsupported(format!("for {}", elements.ty.element()));
        };
        let stored = self.graph.constant(tensor);
        let shape: Vec<Dim> = elements.shape().into_iter().map(Dim::from).collect();
        self.broadcast_to(stored, &shape)
    }

    /// A size that the data decides. The runtime learns it from the host op's result that has it.
    pub fn data_size(&mut self, guess: Dim) -> Dim {
        let guess = guess.size(self.sizes);
        self.late.add(self.sizes, guess, self.source.timing.lifetime())
    }

    /// Runs `op` on the host, after the primitives so far, and gives its results.
    pub fn on_host(
        &mut self,
        op: HostOp,
        operands: &[NodeId],
        types: Vec<TensorType>,
    ) -> Vec<NodeId> {
        let after = (self.graph.node_count(), self.graph.guards().len());
        let results: Vec<NodeId> = types.into_iter().map(|ty| self.graph.input(ty)).collect();
        self.effects.calls.push(HostCall {
            op,
            operands: operands.into(),
            results: results.clone(),
            after,
        });
        results
    }

    pub fn one_on_host(&mut self, op: HostOp, operands: &[NodeId], ty: TensorType) -> NodeId {
        self.on_host(op, operands, vec![ty])[0]
    }
}
