//! Ties the nodes of a SavedModel to what lies beside its graph: saved values, and assets.

use std::path::Path;
use std::sync::Arc;

use devplace_diagnostic::Diagnostic;
use devplace_ir::{Attribute, Dictionary, Elements, ElementsData, ModelFiles, Op, Type};
use foldhash::HashMap;

use super::folder;
use super::restore::{Resource, Restored};
use crate::checkpoint::{Checkpoint, Request, Saved};
use crate::import::{Body, Graph, Importer, Node};
use crate::tensorflow::dtype::DataType;
use crate::tensorflow::names::INITIAL_VALUE;
use crate::tensorflow::shape::Shape;
use crate::tensorflow::tensor::has_dense_form;
use crate::unreadable;

type Result<T> = std::result::Result<T, Diagnostic>;

pub(super) struct State<'a> {
    /// The model's `saved_model.pb`.
    file: &'a Path,
    files: &'a ModelFiles,
    assets: HashMap<usize, String>,
    /// An entry leaves when its resource is first used.
    restored: HashMap<Resource, Restored>,
    checkpoint: Option<Checkpoint>,
    globals: HashMap<Resource, Arc<str>>,
    /// The tables in use that the checkpoint fills, with their keys and values.
    pub tables: Vec<(usize, [Elements; 2])>,
}

impl<'a> State<'a> {
    pub fn new(
        file: &'a Path,
        files: &'a ModelFiles,
        assets: HashMap<usize, String>,
        restored: HashMap<Resource, Restored>,
    ) -> Self {
        Self {
            file,
            files,
            assets,
            restored,
            checkpoint: None,
            globals: HashMap::default(),
            tables: vec![],
        }
    }

    pub fn attach(&mut self, body: &mut Body, graph: &Graph) -> Result<()> {
        for (id, op) in body.wrapped_ops() {
            let node = &graph.nodes[id];
            if let Some(name) = self.assets.get(&id) {
                if node.outputs != [DataType::STRING] {
                    return Err(self.error(node, "it stands for an asset, but is not one string"));
                }
                become_path(&mut body.importer.module[op], &folder::asset(self.files, name)?);
            } else if let Some(resource) = Resource::of(node) {
                self.restore(body.importer, id, node, &resource)?;
                // Every function has its own copy of the node, and the name makes them one.
                let op = &mut body.importer.module[op];
                op.set_attribute("shared_name", Attribute::String(resource.name[..].into()));
                if let Some(global) = self.globals.get(&resource) {
                    op.set_attribute(INITIAL_VALUE, Attribute::symbol(global));
                }
            }
        }
        Ok(())
    }

    fn restore(
        &mut self,
        importer: &mut Importer,
        id: usize,
        node: &Node,
        resource: &Resource,
    ) -> Result<()> {
        match self.restored.remove(resource) {
            None => {}
            Some(Restored::Variable(request)) => {
                let shape = node.attrs().shape("shape");
                let shape = Shape::optional(shape).map_err(|problem| self.error(node, &problem))?;
                // With neither a checkpoint nor a static shape, not even the value's type is known.
                if shape.sizes().is_none() && self.checkpoint()?.is_none() {
                    return Ok(());
                }
                let value = self.saved(node, &request, "dtype", shape)?;
                let symbol = importer.symbols.claim(node.name);
                importer.add_top_level(global_tensor(&symbol, value));
                self.globals.insert(resource.clone(), symbol);
            }
            Some(Restored::Table([keys, values])) => {
                let keys = self.saved(node, &keys, "key_dtype", Shape(None))?;
                let values = self.saved(node, &values, "value_dtype", Shape(None))?;
                self.tables.push((id, [keys, values]));
            }
            Some(Restored::Computed) => {
                let problem = "it is restored in a way that devplace cannot follow";
                return Err(self
                    .error(node, problem)
                    .help("export it with TensorFlow's usual saver"));
            }
        }
        Ok(())
    }

    /// A tensor that has the type in the node's attribute `dtype`, and fits `declared`.
    fn saved(
        &mut self,
        node: &Node,
        request: &Request,
        dtype: &str,
        declared: Shape,
    ) -> Result<Elements> {
        let expected =
            node.attrs().dtype(dtype).map_err(|problem| self.error(node, &problem))?.base();
        let Some(checkpoint) = self.checkpoint()? else {
            // A table's size is not known, and does not matter without its contents.
            let ty = Shape::fixed(&declared.sizes().unwrap_or(vec![1])).tensor(expected);
            return Ok(Elements { ty, data: ElementsData::Elided });
        };
        let Saved { dtype, shape, data } = checkpoint.read(request)?;
        let fits = |sizes: &Vec<Option<u64>>| {
            sizes.len() == shape.len()
                && sizes
                    .iter()
                    .zip(&shape)
                    .all(|(size, &saved)| size.is_none_or(|size| size == saved as u64))
        };
        let ty = Shape::fixed(&shape).tensor(dtype);
        if dtype != expected || !declared.0.as_ref().is_none_or(fits) {
            let problem =
                format!("it is {}, but `variables` holds {ty}", declared.tensor(expected));
            return Err(self
                .error(node, &problem)
                .help("the variables may be those of another model"));
        }
        let has_values = has_dense_form(dtype) || dtype == DataType::STRING;
        Ok(Elements { ty, data: if has_values { data } else { ElementsData::Elided } })
    }

    /// `None` for a model that comes without its variables.
    fn checkpoint(&mut self) -> Result<Option<&mut Checkpoint>> {
        let variables = self.files.folder.join("variables");
        if self.checkpoint.is_none() && variables.exists() {
            self.checkpoint = Some(Checkpoint::open(folder::checkpoint(self.files)?)?);
        }
        Ok(self.checkpoint.as_mut())
    }

    fn error(&self, node: &Node, problem: &str) -> Diagnostic {
        unreadable(self.file, node.blame(problem.into()))
    }
}

fn global_tensor(symbol: &str, value: Elements) -> Op {
    let mut op = Op { name: "tf_saved_model.global_tensor".into(), ..Op::default() };
    op.set_attribute("sym_name", Attribute::string(symbol));
    op.set_attribute("is_mutable", Attribute::Unit);
    op.set_attribute("type", Attribute::Type(value.ty.clone()));
    op.set_attribute("value", value.into());
    op
}

fn become_path(op: &mut Op, path: &Path) {
    let data = ElementsData::Strings([path.as_os_str().as_encoded_bytes().into()].into());
    let value = Elements { ty: Type::scalar_tensor(Type::String), data };
    let device = op.attribute("device").map(|device| ("device", device.clone()));
    let attributes = Dictionary::from_iter(device.into_iter().chain([("value", value.into())]));
    let Op { results, location, .. } = std::mem::take(op);
    *op = Op { name: "tf.Const".into(), results, attributes, location, ..Op::default() };
}
