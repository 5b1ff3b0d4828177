//! The signatures of TensorFlow's ops, from the table beside this file. A row is read on first use.
//!
//! A row's cells, between tabs, are the op's name, whether it is stateful, its inputs, its outputs,
//! and then its attributes. An argument is `name:type`, where the type is the number of an element
//! type or the name of an attribute: `&` before it marks a reference, `N*` a count, and `...` after
//! it a list. An attribute is `name|kind|allowed element types|default`.

use std::sync::{LazyLock, OnceLock};

use devplace_diagnostic::Source;
use foldhash::HashMap;

use crate::proto::{self, ArgDef, AttrDef, ListValue, OpDef};

type Row = (&'static str, OnceLock<OpDef>);

static ROWS: LazyLock<HashMap<&str, Row>> = LazyLock::new(|| {
    let rows = include_str!("ops.txt").lines().filter_map(|row| row.split_once('\t'));
    rows.map(|(name, cells)| (name, (cells, OnceLock::new()))).collect()
});

pub(crate) fn signature(op: &str) -> Option<&'static OpDef> {
    let (cells, signature) = ROWS.get(op)?;
    Some(signature.get_or_init(|| read_row(op, cells).expect("the table of ops is well formed")))
}

fn read_row(name: &str, cells: &str) -> Option<OpDef> {
    let mut cells = cells.split('\t');
    let arguments = |cell: &str| cell.split_whitespace().map(read_argument).collect::<Option<_>>();
    Some(OpDef {
        name: name.into(),
        is_stateful: !cells.next()?.is_empty(),
        input_arg: arguments(cells.next()?)?,
        output_arg: arguments(cells.next()?)?,
        attr: cells.map(read_attribute).collect::<Option<_>>()?,
        control_output: Vec::new(),
    })
}

fn read_argument(text: &str) -> Option<ArgDef> {
    let (name, ty) = text.split_once(':')?;
    let is_ref = ty.starts_with('&');
    let ty = ty.trim_start_matches('&');
    let (count, ty) = ty.split_once('*').unwrap_or(("", ty));
    let mut arg =
        ArgDef { name: name.into(), number_attr: count.into(), is_ref, ..ArgDef::default() };
    match (ty.parse(), ty.strip_suffix("...")) {
        (Ok(number), _) => arg.r#type = number,
        (_, Some(list)) => arg.type_list_attr = list.into(),
        _ => arg.type_attr = ty.into(),
    }
    Some(arg)
}

fn read_attribute(text: &str) -> Option<AttrDef> {
    let mut parts = text.splitn(4, '|');
    let (name, kind) = (parts.next()?.into(), parts.next()?.into());
    let allowed: Vec<i32> = parts
        .next()?
        .split_whitespace()
        .map(|number| number.parse().ok())
        .collect::<Option<_>>()?;
    let default_value = match parts.next()? {
        "" => None,
        text => Some(proto::parse(&Source::new("ops.txt", text.into())).ok()?),
    };
    let allowed_values =
        (!allowed.is_empty()).then(|| ListValue { r#type: allowed, ..ListValue::default() }.into());
    Some(AttrDef { name, r#type: kind, default_value, allowed_values })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_well_formed() {
        assert!(ROWS.len() > 1500);
        for (name, (cells, _)) in ROWS.iter() {
            assert!(read_row(name, cells).is_some(), "{name}");
        }
    }
}
