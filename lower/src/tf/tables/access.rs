//! Filling, changing and reading a table.

use devplace_host::{LinePart, TableKind, Vocabulary};
use devplace_prim::{NodeId, TensorType};
use devplace_tensor::DType;

use super::Handle;
use crate::Value;
use crate::context::{Context, Result, invalid, unsupported};
use crate::rules::{Rule, many, one};
use crate::tf::common::{require_shape, results, vector_of};
use crate::tf::hosted::{TYPICAL_ROW, bytes, single};

pub(crate) const RULES: &[Rule] = &[
    many("tf.InitializeTable", fill),
    many("tf.InitializeTableV2", fill),
    many("tf.LookupTableImport", fill),
    many("tf.LookupTableImportV2", fill),
    many("tf.InitializeTableFromTextFile", fill_from_file),
    many("tf.InitializeTableFromTextFileV2", fill_from_file),
    many("tf.LookupTableInsert", insert),
    many("tf.LookupTableInsertV2", insert),
    many("tf.LookupTableRemoveV2", remove),
    one("tf.LookupTableFind", find),
    one("tf.LookupTableFindV2", find),
    one("tf.LookupTableSize", size),
    one("tf.LookupTableSizeV2", size),
    many("tf.LookupTableExport", export),
    many("tf.LookupTableExportV2", export),
];

fn fill(cx: &mut Context) -> Result<Vec<Value>> {
    let table = Handle::first_operand(cx)?;
    let [keys, mut values] = table.keys_and_values(cx)?;
    let shape = table.values_for(cx.shape(keys)).shape;
    if table.ty.kind == TableKind::Dense {
        // Buckets are saved as rows, even those of scalars.
        values = cx.reshape(values, shape.clone())?;
    }
    require_shape(cx, values, &shape)?;
    let is_static = table.ty.kind == TableKind::Static;
    table.change(cx, &[keys, values], move |table, given| {
        if is_static {
            return table.fill(&given[0], &given[1]);
        }
        table.import(&given[0], &given[1]);
        Ok(())
    })
}

fn fill_from_file(cx: &mut Context) -> Result<Vec<Value>> {
    let (table, [name]) = (Handle::first_operand(cx)?, cx.tensors_from(1)?);
    if table.ty.kind != TableKind::Static {
        return invalid("only a static table is filled from a file");
    }
    let [delimiter] = bytes(cx, "delimiter", "\t")?[..] else {
        return invalid("its `delimiter` must be one byte");
    };
    let part = |attribute, dtype: DType| match cx.required(attribute)? {
        -2i64 => Ok((LinePart::Whole, dtype)),
        -1 if dtype.is_integer() => Ok((LinePart::Number(cx.or("offset", 0)?), dtype)),
        column @ 0.. => Ok((LinePart::Column(column as usize), dtype)),
        other => invalid(format!("`{attribute}` cannot be {other} for {dtype}")),
    };
    let vocabulary = Vocabulary {
        parts: [part("key_index", table.ty.key)?, part("value_index", table.ty.value)?],
        delimiter,
        size: cx.or("vocab_size", -1i64)?.try_into().ok(),
    };
    let (name, files) = (single(cx, name, DType::String)?, cx.module.files.clone());
    table.change(cx, &[name], move |table, name| {
        if table.is_filled() {
            return Ok(());
        }
        let name = String::from_utf8_lossy(&name[0].strings()[0]);
        let [keys, values] = vocabulary.entries(&name, files.read(&name))?;
        table.fill(&keys, &values)
    })
}

fn mutable_table(cx: &Context) -> Result<Handle> {
    let table = Handle::first_operand(cx)?;
    if table.ty.kind == TableKind::Static {
        invalid("a static table cannot change")
    } else {
        Ok(table)
    }
}

fn insert(cx: &mut Context) -> Result<Vec<Value>> {
    let table = mutable_table(cx)?;
    let [keys, values] = table.keys_and_values(cx)?;
    require_shape(cx, values, &table.values_for(cx.shape(keys)).shape)?;
    table.change(cx, &[keys, values], |table, given| table.insert(&given[0], &given[1]))
}

fn remove(cx: &mut Context) -> Result<Vec<Value>> {
    let (table, [keys]) = (mutable_table(cx)?, cx.tensors_from(1)?);
    cx.require_dtype(keys, table.ty.key)?;
    table.change(cx, &[keys], |table, keys| table.remove(&keys[0]))
}

fn find(cx: &mut Context) -> Result<NodeId> {
    let table = Handle::first_operand(cx)?;
    let [keys, default] = table.keys_and_values(cx)?;
    let (found, one) = (table.values_for(cx.shape(keys)), table.values_for(vec![]));
    let default = match cx.graph[default].ty.elements() == one.elements() {
        true => cx.reshape(default, one.shape)?,
        false => cx.broadcast_to(default, &found.shape)?,
    };
    let ty = table.ty.clone();
    Ok(table.on_host(cx, &[keys, default], vec![found], move |table, given| {
        Ok(vec![table.find(&ty, &given[0], &given[1])?])
    })[0])
}

fn size(cx: &mut Context) -> Result<NodeId> {
    let (table, ty) = (Handle::first_operand(cx)?, TensorType { dtype: DType::I64, shape: vec![] });
    Ok(table.on_host(cx, &[], vec![ty], |table, _| Ok(vec![table.size()]))[0])
}

fn export(cx: &mut Context) -> Result<Vec<Value>> {
    let table = Handle::first_operand(cx)?;
    if table.ty.kind == TableKind::Dense {
        return unsupported("on a dense table, whose buckets it would have to show");
    }
    let (count, ty) = (cx.data_size(TYPICAL_ROW.into()), table.ty.clone());
    let types = vec![vector_of(ty.key, &count), table.values_for(vec![count])];
    results(table.on_host(cx, &[], types, move |table, _| Ok(table.export(&ty).into())))
}
