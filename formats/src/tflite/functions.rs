//! Subgraphs and signatures as functions.
//!
//! An entry is never called: a subgraph that is both gets a public and a private function.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use devplace_ir::{Attribute, Dictionary, FunctionType, Module, Op, Type};

use super::body::Body;
use super::flatbuffer::{Checked, Table, item};
use super::tensors::Tensor;
use super::{Importer, Model};

// The fields of the table `SubGraph`.
const TENSORS: usize = 0;
const INPUTS: usize = 1;
const OUTPUTS: usize = 2;
const OPERATORS: usize = 3;
const NAME: usize = 4;

// The fields of the table `SignatureDef`.
const NAMED_INPUTS: usize = 0;
const NAMED_OUTPUTS: usize = 1;
const KEY: usize = 2;
const SUBGRAPH: usize = 4;

/// Its lists are read anew for each use, so that each use is charged to the file's budget.
pub(super) struct Subgraph<'a> {
    pub index: usize,
    table: Table<'a>,
    tensors: Vec<Tensor<'a>>,
}

impl<'a> Subgraph<'a> {
    pub fn read(index: usize, table: Table<'a>, buffers: &[Table]) -> Checked<Self> {
        let tensors = table.tables(TENSORS)?.into_iter().map(|table| Tensor::read(table, buffers));
        Ok(Self { index, table, tensors: tensors.collect::<Checked<_>>()? })
    }

    pub fn inputs(&self) -> Checked<Vec<i32>> {
        self.table.scalars(INPUTS)
    }

    pub fn outputs(&self) -> Checked<Vec<i32>> {
        self.table.scalars(OUTPUTS)
    }

    pub fn operators(&self) -> Checked<Vec<Table<'a>>> {
        self.table.tables(OPERATORS)
    }

    pub fn tensor(&self, index: i32) -> Checked<&Tensor<'a>> {
        item(&self.tensors, index, "tensor")
    }

    pub fn types(&self, tensors: &[i32]) -> Checked<Vec<Type>> {
        let charged = |&index: &i32| {
            let ty = &self.tensor(index)?.ty;
            // The types of calls get compared, which takes a step for each channel.
            if let Type::Quantized(element) = ty.element() {
                self.table.file.charge(element.parameters.len())?;
            }
            Ok(ty.clone())
        };
        tensors.iter().map(charged).collect()
    }

    fn tensor_name(&self, index: i32) -> Checked<&str> {
        let name = &self.tensor(index)?.name;
        self.table.file.charge(name.len()).map(|()| &**name)
    }

    /// The names of `tensors` with commas between them, and none inside them.
    fn name_list(&self, tensors: &[i32]) -> Checked<Attribute> {
        let names = tensors.iter().map(|&index| Ok(self.tensor_name(index)?.replace(',', "_")));
        Ok(Attribute::string(&names.collect::<Checked<Vec<_>>>()?.join(",")))
    }
}

pub(super) fn import<'a>(model: &'a Model<'a>, signatures: &[Table]) -> Checked<Module> {
    let keys = signatures.iter().map(|signature| signature.text(KEY));
    let keys: Vec<_> = keys.collect::<Checked<_>>()?;
    let mut importer = Importer {
        model,
        module: Module::new(),
        function_names: private_names(&model.subgraphs, &keys)?,
        is_called: vec![None; model.subgraphs.len()],
        pending: Vec::new(),
        copies: HashMap::new(),
    };
    for (&signature, key) in signatures.iter().zip(&keys) {
        importer.add_signature(signature, key)?;
    }
    if signatures.is_empty() {
        let main = item(&model.subgraphs, 0, "subgraph")?;
        let function = importer.entry(main, &main.outputs()?, "main")?;
        importer.add(function);
    }
    // A subgraph that nothing uses is kept too.
    for subgraph in &model.subgraphs {
        if importer.is_called[subgraph.index].is_none() {
            importer.callee_name(subgraph)?;
        }
        while let Some(index) = importer.pending.pop() {
            importer.add_private(&model.subgraphs[index])?;
        }
    }
    Ok(importer.module)
}

/// Each subgraph's own name if no other function has it, and else one made from its index.
fn private_names(subgraphs: &[Subgraph], entries: &[String]) -> Checked<Vec<Arc<str>>> {
    let mut taken: HashSet<String> =
        entries.iter().cloned().chain(["", "main"].map(From::from)).collect();
    let claim = |subgraph: &Subgraph| {
        let mut name = subgraph.table.text(NAME)?;
        if taken.contains(&name) {
            name = format!("subgraph_{}", subgraph.index);
        }
        while !taken.insert(name.clone()) {
            name.push('_');
        }
        Ok(name.into())
    };
    subgraphs.iter().map(claim).collect()
}

impl<'a> Importer<'a> {
    /// The name of the subgraph's private function, which is then sure to be added.
    pub(super) fn callee_name(&mut self, subgraph: &Subgraph) -> Checked<&str> {
        if self.is_called[subgraph.index].replace(true) != Some(true) {
            self.pending.push(subgraph.index);
        }
        let name = &self.function_names[subgraph.index];
        self.model.file.charge(name.len()).map(|()| &**name)
    }

    fn add_private(&mut self, subgraph: &'a Subgraph<'a>) -> Checked {
        let name = self.function_names[subgraph.index].clone();
        let mut function = self.function(subgraph, &subgraph.outputs()?, &name)?;
        function.properties.insert("sym_visibility", Attribute::string("private"));
        self.add(function);
        Ok(())
    }

    fn add_signature(&mut self, signature: Table, key: &str) -> Checked {
        let subgraph = item(&self.model.subgraphs, signature.scalar(SUBGRAPH, 0u32)?, "subgraph")?;
        let inputs = subgraph.inputs()?;
        let arguments = ports(subgraph, &inputs, signature.tables(NAMED_INPUTS)?)?;
        if let Some((_, name)) = arguments.get(inputs.len()) {
            return Err(format!("`{name}` in the signature `{key}` is no input of its subgraph"));
        }
        let results = ports(subgraph, &subgraph.outputs()?, signature.tables(NAMED_OUTPUTS)?)?;
        let outputs: Vec<_> = results.iter().map(|&(tensor, _)| tensor).collect();
        let mut function = self.entry(subgraph, &outputs, key)?;
        for (property, ports) in [("arg_attrs", arguments), ("res_attrs", results)] {
            if !ports.is_empty() {
                let paths = ports.iter().map(|(_, name)| index_path(name));
                function.properties.insert(property, Attribute::Array(paths.collect()));
            }
        }
        function.attributes.insert("tf_saved_model.exported_names", one_string(key));
        self.add(function);
        let root = self.module.root();
        self.module[root].attributes.insert("tf_saved_model.semantics", Attribute::Unit);
        Ok(())
    }

    fn entry(&mut self, subgraph: &'a Subgraph<'a>, outputs: &[i32], name: &str) -> Checked<Op> {
        self.is_called[subgraph.index].get_or_insert(false);
        let mut function = self.function(subgraph, outputs, name)?;
        let names = Dictionary::from_iter([
            ("inputs", subgraph.name_list(&subgraph.inputs()?)?),
            ("outputs", subgraph.name_list(outputs)?),
        ]);
        function.attributes.insert("tf.entry_function", Attribute::Dictionary(names));
        Ok(function)
    }

    fn function(&mut self, subgraph: &'a Subgraph<'a>, outputs: &[i32], name: &str) -> Checked<Op> {
        let inputs = subgraph.types(&subgraph.inputs()?)?;
        let ty = FunctionType { inputs, results: subgraph.types(outputs)? };
        let properties = Dictionary::from_iter([
            ("function_type", Attribute::Type(Type::Function(ty.into()))),
            ("sym_name", Attribute::string(name)),
        ]);
        let block = Body::new(self, subgraph, 0).import(outputs, "func.return")?;
        let regions = vec![self.region(block)];
        Ok(Op { name: "func.func".into(), properties, regions, ..Op::default() })
    }

    fn add(&mut self, function: Op) {
        let (function, body) = (self.module.add_op(function), self.module.body());
        self.module[body].ops.push(function);
    }
}

/// Each of `tensors` with its name in the signature, or else its own; then any that only the
/// signature has. `named` are tables of a name and a tensor.
fn ports(subgraph: &Subgraph, tensors: &[i32], named: Vec<Table>) -> Checked<Vec<(i32, String)>> {
    let mut free: HashMap<i32, Vec<usize>> = HashMap::new();
    let mut ports = Vec::new();
    for (position, &tensor) in tensors.iter().enumerate() {
        free.entry(tensor).or_default().push(position);
        ports.push((tensor, subgraph.tensor_name(tensor)?.to_owned()));
    }
    for entry in named {
        let port = (entry.scalar(1, 0)?, entry.text(0)?);
        match free.get_mut(&port.0).and_then(Vec::pop) {
            Some(position) => ports[position] = port,
            None => ports.push(port),
        }
    }
    Ok(ports)
}

fn one_string(text: &str) -> Attribute {
    Attribute::Array([Attribute::string(text)].into())
}

fn index_path(name: &str) -> Attribute {
    Attribute::Dictionary(Dictionary::from_iter([("tf_saved_model.index_path", one_string(name))]))
}
