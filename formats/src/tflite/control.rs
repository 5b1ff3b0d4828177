//! The ops that use other subgraphs, and StableHLO's ops.
//!
//! Loops and branches get regions that call the subgraph's function. The small bodies of reductions
//! are copied into their regions, where StableHLO's consumers look for them.

use devplace_ir::{Attribute, Block, Dictionary, Op, Region, ValueId};

use super::Importer;
use super::body::Body;
use super::flatbuffer::{Checked, item};
use super::flexbuffer::read_map;
use super::functions::Subgraph;
use crate::bytecode;

/// Of bodies that are copied into each other.
const MAX_DEPTH: usize = 16;

impl<'a> Importer<'a> {
    /// Replaces the indices of subgraphs in the options of `op`, and gives it its final form.
    pub(super) fn link(&mut self, op: &mut Op, depth: usize) -> Checked {
        match &*op.name {
            "tfl.call" => {
                op.name = "func.call".into();
                self.refer(op, "subgraph", "callee", Attribute::symbol)?;
            }
            "tfl.call_once" => {
                self.refer(op, "init_subgraph_index", "session_init_function", Attribute::string)?;
            }
            "tfl.if" => {
                let branches = [take(op, "then_subgraph_index")?, take(op, "else_subgraph_index")?];
                self.add_branches(op, &branches)?;
            }
            "stablehlo.case" => {
                let branches = take(op, "branch_subgraph_indices")?;
                self.add_branches(op, branches.as_array().unwrap_or_default())?;
            }
            "tfl.while" | "stablehlo.while" => {
                for option in ["cond_subgraph_index", "body_subgraph_index"] {
                    let callee = self.subgraph(&take(op, option)?)?;
                    let arguments = self.new_values(callee, &callee.inputs()?)?;
                    self.add_call(op, callee, arguments.clone(), arguments)?;
                }
            }
            "stablehlo.reduce" | "stablehlo.reduce_window" => {
                self.add_copy(op, "body_subgraph_index", depth)?;
            }
            "stablehlo.scatter" => self.add_copy(op, "update_computation_subgraph_index", depth)?,
            "stablehlo.sort" => self.add_copy(op, "comparator_subgraph_index", depth)?,
            "stablehlo.composite" => {
                self.refer(op, "decomposition_subgraph_index", "decomposition", Attribute::symbol)?;
                let attributes = self.take_map(op, "composite_attributes")?;
                op.properties.insert("composite_attributes", Attribute::Dictionary(attributes));
            }
            "stablehlo.custom_call" => self.link_custom_call(op)?,
            _ => {}
        }
        if let Some(mnemonic) = op.name.strip_prefix("stablehlo.") {
            // The options are the properties of the op's first version in VHLO.
            op.name = format!("vhlo.{mnemonic}_v1").into();
            bytecode::upgrade(op)?;
        }
        Ok(())
    }

    fn link_custom_call(&mut self, op: &mut Op) -> Checked {
        op.attributes = self.take_map(op, "custom_attributes")?;
        let callees = take(op, "called_computations")?;
        let symbols = callees.as_array().unwrap_or_default().iter().map(|index| {
            let callee = self.subgraph(index)?;
            self.callee_name(callee).map(Attribute::symbol)
        });
        op.properties
            .insert("called_computations", Attribute::Array(symbols.collect::<Checked<_>>()?));
        Ok(())
    }

    fn take_map(&self, op: &mut Op, option: &str) -> Checked<Dictionary> {
        match op.properties.remove(option) {
            Some(Attribute::String(bytes)) => read_map(&bytes, self.model.file),
            _ => Ok(Dictionary::default()),
        }
    }

    fn subgraph(&self, index: &Attribute) -> Checked<&'a Subgraph<'a>> {
        item(&self.model.subgraphs, index.as_int().unwrap_or(-1), "subgraph")
    }

    fn refer(
        &mut self,
        op: &mut Op,
        option: &str,
        property: &str,
        reference: fn(&str) -> Attribute,
    ) -> Checked {
        let callee = self.subgraph(&take(op, option)?)?;
        op.properties.insert(property, reference(self.callee_name(callee)?));
        Ok(())
    }

    /// The first operand chooses a branch, and each branch passes on the others.
    fn add_branches(&mut self, op: &mut Op, branches: &[Attribute]) -> Checked {
        let passed = op.operands.split_off(op.operands.len().min(1));
        for branch in branches {
            self.model.file.charge(size_of_val(&*passed))?;
            self.add_call(op, self.subgraph(branch)?, Vec::new(), passed.clone())?;
        }
        Ok(())
    }

    /// Adds a region that takes `arguments`, and yields what `callee` makes of `operands`.
    fn add_call(
        &mut self,
        op: &mut Op,
        callee: &Subgraph,
        arguments: Vec<ValueId>,
        mut operands: Vec<ValueId>,
    ) -> Checked {
        let mut ops = Vec::new();
        // A call needs the exact types, and a callee may know less or more of a shape.
        for (operand, ty) in operands.iter_mut().zip(callee.types(&callee.inputs()?)?) {
            if *self.module.type_of(*operand) != ty {
                let mut cast =
                    Op { name: "tensor.cast".into(), operands: vec![*operand], ..Op::default() };
                *operand = self.module.add_value(ty);
                cast.results.push(*operand);
                ops.push(self.module.add_op(cast));
            }
        }
        let results = self.new_values(callee, &callee.outputs()?)?;
        let terminator = if op.dialect() == "tfl" { "tfl.yield" } else { "stablehlo.return" };
        let end = Op { name: terminator.into(), operands: results.clone(), ..Op::default() };
        let mut call = Op { name: "func.call".into(), operands, results, ..Op::default() };
        call.properties.insert("callee", Attribute::symbol(self.callee_name(callee)?));
        ops.extend([call, end].map(|op| self.module.add_op(op)));
        op.regions.push(self.region(Block { arguments, ops }));
        Ok(())
    }

    fn add_copy(&mut self, op: &mut Op, option: &str, depth: usize) -> Checked {
        if depth == MAX_DEPTH {
            return Err(format!("reductions nest more than {MAX_DEPTH} deep"));
        }
        let body = self.subgraph(&take(op, option)?)?;
        self.is_called[body.index].get_or_insert(false);
        let block =
            Body::new(self, body, depth + 1).import(&body.outputs()?, "stablehlo.return")?;
        op.regions.push(self.region(block));
        Ok(())
    }

    fn new_values(&mut self, subgraph: &Subgraph, tensors: &[i32]) -> Checked<Vec<ValueId>> {
        Ok(subgraph.types(tensors)?.into_iter().map(|ty| self.module.add_value(ty)).collect())
    }

    pub(super) fn region(&mut self, block: Block) -> Region {
        Region { blocks: vec![self.module.add_block(block)] }
    }
}

fn take(op: &mut Op, option: &str) -> Checked<Attribute> {
    op.properties.remove(option).ok_or_else(|| format!("it lacks the option `{option}`"))
}
