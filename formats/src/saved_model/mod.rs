//! A SavedModel as a module: a function for each signature, with just the nodes that it needs.
//!
//! TensorFlow 1 and 2 are read alike, from the graph that a server would run; the object graph is
//! not needed. Only the variables in use are read from the checkpoint.

mod entries;
mod folder;
mod restore;
mod state;

use std::path::Path;

use devplace_diagnostic::Diagnostic;
use devplace_ir::{Attribute, Dictionary, Elements, ModelFiles, Module, Op, ValueId};

pub(crate) use entries::INIT_SIGNATURE;
use entries::{Port, Signature};
pub(crate) use folder::locate;
use state::State;

use crate::import::{Body, Function, Graph, Importer, Library, Output};
use crate::proto::{MetaGraphDef, SavedModel};
use crate::tensorflow::names::{EXPORTED_NAMES, INDEX_PATH, INITIALIZER_TYPE};
use crate::unreadable;

type Result<T> = std::result::Result<T, Diagnostic>;

struct Reader<'a> {
    file: &'a Path,
    graph: &'a Graph<'a>,
    importer: Importer<'a>,
    state: State<'a>,
}

pub(crate) fn read(file: &Path, files: &ModelFiles, model: &SavedModel) -> Result<Module> {
    let fault = |problem| unreadable(file, problem);
    let meta = serving_graph(model).ok_or_else(|| fault("it holds no graph".into()))?;
    let library = Library::new(&meta.graph_def.library, &meta.meta_info_def.stripped_op_list.op);
    let mut graph = Graph::new(&meta.graph_def.node, &library).map_err(fault)?;
    let signatures = entries::signatures(meta, &mut graph).map_err(fault)?;
    if signatures.is_empty() {
        return Err(fault("it has no signatures".into())
            .help("save it again, passing `signatures=` to tf.saved_model.save"));
    }
    let restore_op = meta.saver_def.as_ref().map_or("", |saver| &saver.restore_op_name);
    let restored = restore::trace(&graph, &library, restore_op).map_err(fault)?;
    let mut reader = Reader {
        file,
        graph: &graph,
        importer: Importer::new(&library, meta.graph_def.versions.as_ref()),
        state: State::new(file, files, entries::assets(meta, &graph).map_err(fault)?, restored),
    };
    // The signatures get their symbols before anything that they use can take one.
    let functions: Vec<_> =
        signatures.iter().map(|signature| reader.exported(signature.key)).collect();
    for (signature, function) in signatures.iter().zip(functions) {
        reader.add_signature(signature, function)?;
    }
    reader.add_initializers(entries::initializer(meta, &graph).map_err(fault)?)?;
    let mut module = reader.importer.finish().map_err(fault)?;
    let root = module.root();
    module[root].set_attribute("tf_saved_model.semantics", Attribute::Unit);
    Ok(module)
}

/// The one tagged `serve` and as little else as may be; failing that, the first.
pub(crate) fn serving_graph(model: &SavedModel) -> Option<&MetaGraphDef> {
    let serves = |meta: &&MetaGraphDef| meta.meta_info_def.tags.iter().any(|tag| tag == "serve");
    let serving = model.meta_graphs.iter().filter(serves);
    serving.min_by_key(|meta| meta.meta_info_def.tags.len()).or(model.meta_graphs.first())
}

fn port_attributes(port: &Port) -> Dictionary {
    Dictionary::from_iter([(INDEX_PATH, Attribute::Array([Attribute::string(&port.key)].into()))])
}

impl Reader<'_> {
    fn exported(&mut self, name: &str) -> Function {
        let mut function = Function::new(self.importer.symbols.claim(name));
        function
            .attributes
            .insert(EXPORTED_NAMES, Attribute::Array([Attribute::string(name)].into()));
        function
    }

    fn add_signature(&mut self, signature: &Signature, mut function: Function) -> Result<()> {
        let mut body = Body::new(&mut self.importer, self.graph);
        for input in &signature.inputs {
            let ty = input.shape.clone().tensor(self.graph.dtype(input.output).base());
            let value = body.importer.module.add_value(ty);
            body.feed(input.output, value);
            function.arguments.push((value, port_attributes(input)));
        }
        function.results = signature.outputs.iter().map(port_attributes).collect();
        let outputs: Vec<Output> = signature.outputs.iter().map(|port| port.output).collect();
        body.add_needed(&outputs, &signature.targets)
            .map_err(|problem| unreadable(self.file, problem))?;
        self.state.attach(&mut body, self.graph)?;
        body.finish(function, &outputs, &signature.targets);
        Ok(())
    }

    fn add_initializers(&mut self, init_op: Option<usize>) -> Result<()> {
        let mut symbols = Vec::new();
        if let Some(node) = init_op {
            let function = self.initializer("init_op", &mut symbols);
            let signature =
                Signature { key: "", inputs: vec![], outputs: vec![], targets: vec![node] };
            self.add_signature(&signature, function)?;
        }
        if !self.state.tables.is_empty() {
            let function = self.initializer("restore_op", &mut symbols);
            self.add_table_restorer(function)?;
        }
        if !symbols.is_empty() {
            let mut op = Op { name: "tf_saved_model.session_initializer".into(), ..Op::default() };
            op.set_attribute("initializers", Attribute::Array(symbols.into()));
            self.importer.add_top_level(op);
        }
        Ok(())
    }

    /// An initialiser that is to run before those in `symbols`.
    fn initializer(&mut self, role: &str, symbols: &mut Vec<Attribute>) -> Function {
        let mut function = self.exported(&format!("__tf_saved_model_session_initializer_{role}"));
        function.attributes.insert(INITIALIZER_TYPE, Attribute::string(role));
        symbols.insert(0, Attribute::Symbol([function.symbol.clone()].into()));
        function
    }

    fn add_table_restorer(&mut self, function: Function) -> Result<()> {
        let tables = std::mem::take(&mut self.state.tables);
        let handles: Vec<Output> =
            tables.iter().map(|&(node, _)| Output { node, index: 0 }).collect();
        let mut body = Body::new(&mut self.importer, self.graph);
        body.add_needed(&handles, &[]).map_err(|problem| unreadable(self.file, problem))?;
        self.state.attach(&mut body, self.graph)?;
        let mut controls = Vec::new();
        for (handle, (node, [keys, values])) in handles.into_iter().zip(tables) {
            let name = |part| format!("{}/restore{part}", self.graph.nodes[node].name);
            let keys = add_constant(&mut body, &name("_keys"), keys);
            let values = add_constant(&mut body, &name("_values"), values);
            let version = if self.graph.dtype(handle).is_reference { "" } else { "V2" };
            let import = Op {
                name: format!("tf.LookupTableImport{version}").into(),
                operands: vec![body.value(handle), keys, values],
                location: body.location(&name("")),
                ..Op::default()
            };
            let island = body.add_island(import, Vec::new(), Vec::new());
            controls.push(body.importer.module[island].results[0]);
        }
        body.finish_after(function, &[], controls);
        Ok(())
    }
}

fn add_constant(body: &mut Body, name: &str, value: Elements) -> ValueId {
    let types = vec![value.ty.clone()];
    let mut op = Op { name: "tf.Const".into(), location: body.location(name), ..Op::default() };
    op.set_attribute("value", value.into());
    let island = body.add_island(op, types, Vec::new());
    body.importer.module[island].results[0]
}
