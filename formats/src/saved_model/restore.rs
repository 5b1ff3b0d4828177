//! Which tensor of the checkpoint goes into which variable or table.
//!
//! The model's restore op is the one record of this that every kind of SavedModel has. It is not
//! run but followed, from each `RestoreV2` to the ops that store its results.

use std::sync::Arc;

use devplace_ir::{Attribute, ElementsData};
use foldhash::HashMap;

use crate::checkpoint::Request;
use crate::import::{Attrs, Graph, Library, Node, Output, Result};
use crate::tensorflow::dtype::DataType;
use crate::tensorflow::tensor::TensorReader;

/// TensorFlow's savers make a few calls, none deep.
const MAX_DEPTH: usize = 16;
const MAX_CALLS: usize = 10_000;

/// TensorFlow gives this name to a resource that is to have none.
const ANONYMOUS: &[u8] = b"cd2c89b7-88b7-44c8-ad83-06c2a9158347";

/// What a session knows a variable or a table by.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Resource {
    container: Vec<u8>,
    pub name: Vec<u8>,
}

impl Resource {
    /// The one that a node makes. Without a shared name, it has the node's.
    pub fn of(node: &Node) -> Option<Self> {
        let attrs = node.attrs();
        let is_handle = |dtype: &DataType| dtype.is_reference || *dtype == DataType::RESOURCE;
        let name = match attrs.get("shared_name")?.s.as_deref()? {
            b"" | ANONYMOUS => node.name.as_bytes(),
            name => name,
        };
        let resource = Self { container: attrs.text("container").into(), name: name.into() };
        node.outputs.first().is_some_and(is_handle).then_some(resource)
    }
}

pub(super) enum Restored {
    Variable(Request),
    /// Its keys and its values.
    Table([Request; 2]),
    /// From something other than the checkpoint's tensors as they are.
    Computed,
}

#[derive(Clone)]
enum Traced {
    Resource(Resource),
    Strings(Arc<[Arc<[u8]>]>),
    Saved(Request),
    Other,
}

type Values = HashMap<Output, Traced>;

struct Tracer<'a> {
    library: &'a Library<'a>,
    tensors: TensorReader,
    calls: usize,
    restored: HashMap<Resource, Restored>,
}

pub(super) fn trace(
    graph: &Graph,
    library: &Library,
    restore_op: &str,
) -> Result<HashMap<Resource, Restored>> {
    let mut tracer = Tracer {
        library,
        tensors: TensorReader::default(),
        calls: 0,
        restored: HashMap::default(),
    };
    if !restore_op.is_empty() {
        let needed = graph.needed(&[], &[graph.reference(restore_op)?.node], |_| false);
        tracer.follow(graph, |node| needed[node], &mut Values::default(), 0)?;
    }
    Ok(tracer.restored)
}

fn value(values: &Values, output: &Output) -> Traced {
    values.get(output).cloned().unwrap_or(Traced::Other)
}

impl Tracer<'_> {
    fn follow(
        &mut self,
        graph: &Graph,
        runs: impl Fn(usize) -> bool,
        values: &mut Values,
        depth: usize,
    ) -> Result<()> {
        for node in graph.order.iter().copied().filter(|&node| runs(node)) {
            let inputs =
                graph.nodes[node].inputs.iter().map(|input| value(values, input)).collect();
            let outputs = self.step(&graph.nodes[node], inputs, depth)?;
            values.extend(
                outputs
                    .into_iter()
                    .enumerate()
                    .map(|(index, traced)| (Output { node, index }, traced)),
            );
        }
        Ok(())
    }

    fn step(&mut self, node: &Node, inputs: Vec<Traced>, depth: usize) -> Result<Vec<Traced>> {
        use Traced::{Resource as Handle, Saved, Strings};
        let (resource, restored) = match (&node.def.op[..], &inputs[..]) {
            ("Assign" | "AssignVariableOp", [Handle(variable), Saved(value)]) => {
                (variable, Restored::Variable(value.clone()))
            }
            (
                "LookupTableImport" | "LookupTableImportV2",
                [Handle(table), Saved(keys), Saved(values)],
            ) => (table, Restored::Table([keys.clone(), values.clone()])),
            (
                "Assign" | "AssignVariableOp" | "LookupTableImport" | "LookupTableImportV2",
                [Handle(resource), ..],
            ) => (resource, Restored::Computed),
            ("RestoreV2", [_, Strings(names), Strings(slices)]) => {
                // A constant that lists one string stands for any number of them.
                let requests = names.iter().cloned().cycle().zip(slices.iter().cloned().cycle());
                let saved = requests.map(|(name, slice)| Saved(Request { name, slice }));
                return Ok(saved.take(node.outputs.len()).collect());
            }
            ("EnsureShape" | "Identity" | "IdentityN" | "Snapshot", _) => return Ok(inputs),
            ("PartitionedCall" | "StatefulPartitionedCall", _) => {
                return self.call(node, inputs, depth);
            }
            ("Const", _) => return Ok(self.strings(node).into_iter().collect()),
            _ => return Ok(Resource::of(node).map(Handle).into_iter().collect()),
        };
        self.restored.insert(resource.clone(), restored);
        Ok(Vec::new())
    }

    fn strings(&mut self, constant: &Node) -> Option<Traced> {
        let tensor = constant.attrs().get("value")?.tensor.as_ref();
        let tensor = tensor.filter(|tensor| tensor.dtype == DataType::STRING.number())?;
        match &self.tensors.read(tensor).ok().as_ref().and_then(Attribute::as_elements)?.data {
            ElementsData::Strings(strings) => Some(Traced::Strings(strings.clone())),
            _ => None,
        }
    }

    fn call(&mut self, call: &Node, inputs: Vec<Traced>, depth: usize) -> Result<Vec<Traced>> {
        self.calls += 1;
        if depth == MAX_DEPTH || self.calls > MAX_CALLS {
            return Err(format!(
                "its restore op makes over {MAX_CALLS} calls, or calls {MAX_DEPTH} deep"
            ));
        }
        let named = call.attrs().get("f").and_then(|value| value.func.as_ref());
        let function = named.and_then(|named| self.library.function(&named.name));
        let function =
            function.ok_or_else(|| call.blame("its function is not in the library".into()))?;
        let mut graph = Graph::of_function(function, Attrs(&[], None), self.library)?;
        let results = graph.results(function)?;
        let arguments = inputs.into_iter().take(function.signature.input_arg.len()).enumerate();
        let mut values =
            arguments.map(|(node, traced)| (Output { node, index: 0 }, traced)).collect();
        self.follow(&graph, |_| true, &mut values, depth + 1)?;
        Ok(results.iter().map(|(_, result)| value(&values, result)).collect())
    }
}
