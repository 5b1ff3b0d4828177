//! Each row of `docs/limits.md` has input that is past it. The binary refuses that with the row's
//! figure, in little memory and time.

mod binary;
mod files;
mod ops;
mod programs;

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use crate::Folder;

/// In KiB and in seconds of CPU time. Past either, the process ends with a signal.
const CAPS: &str = "ulimit -d 1048576 && ulimit -t 20 && exec \"$0\" \"$@\"";

const RUN: &str = "run $FILE --devices CPU:0 --threads 1 --random-inputs";
const OPT: &str = "opt $FILE";

struct Case {
    /// The first cell of its row.
    row: &'static str,
    file: &'static str,
    contents: Vec<u8>,
    command: &'static str,
    /// What a library that holds the limit says in place of the figure.
    words: Option<&'static str>,
}

fn case(
    row: &'static str,
    command: &'static str,
    file: &'static str,
    contents: impl Into<Vec<u8>>,
) -> Case {
    Case { row, file, contents: contents.into(), command, words: None }
}

impl Case {
    fn saying(self, words: &'static str) -> Self {
        Self { words: Some(words), ..self }
    }

    /// What is wrong with how it is refused.
    fn fault(&self, figure: &str) -> Option<String> {
        let identity =
            "func.func @main(%x: tensor<*xf32>) -> tensor<*xf32> {\nreturn %x : tensor<*xf32>\n}";
        let folder = Folder::with(&[("identity.mlir", identity)]);
        std::fs::write(folder.path(self.file), &self.contents).unwrap();
        let own = folder.command(&self.command.replace("$FILE", self.file));
        let mut capped = Command::new("sh");
        capped.args(["-c", CAPS]).arg(own.get_program()).args(own.get_args());
        let output = capped.current_dir(folder.path("")).output().unwrap();
        let errors = String::from_utf8(output.stderr).unwrap();
        // The figure may also be in a line that is quoted, or be its number.
        let said =
            errors.lines().filter(|line| line.starts_with("error") || line.trim().starts_with('='));
        let said = said.collect::<String>().replace([',', ';', ':'], " ") + " ";
        let is_named = said.contains(&format!(" {} ", self.words.unwrap_or(figure)));
        let is_refused = matches!(output.status.code(), Some(1 | 2));
        (!is_refused || !is_named).then(|| {
            format!("{} ({figure}), {}: {}\n{errors:.600}", self.row, self.file, output.status)
        })
    }
}

/// By row, the number that its limit starts with, and the unit if that is one of bytes.
fn figures() -> BTreeMap<&'static str, String> {
    let page = include_str!("../../../docs/limits.md");
    let rows = page.lines().filter_map(|line| line.strip_prefix("| ")?.split_once(" | "));
    let figure = |limit: &str| {
        let words: Vec<_> = limit.split(' ').collect();
        words[..if words[1].ends_with("iB") { 2 } else { 1 }].join(" ").replace(',', "")
    };
    rows.filter(|&(row, _)| row != "What").map(|(row, limit)| (row, figure(limit))).collect()
}

#[test]
fn input_past_each_stated_limit_is_refused() {
    let cases = [files::tensors(), files::mlir(), files::others(), programs::all(), ops::all()];
    let (cases, figures) = (cases.iter().flatten(), figures());
    let tested: BTreeSet<_> = cases.clone().map(|case| case.row).collect();
    assert_eq!(tested, figures.keys().copied().collect());
    let faults: Vec<_> = cases.filter_map(|case| case.fault(&figures[case.row])).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

/// A function of `%a`, `%b` and so on that returns `%y`. Types are given without `tensor<>`.
fn function(inputs: &[&str], result: &str, body: &str) -> String {
    let inputs = ('a'..).zip(inputs).map(|(name, ty)| format!("%{name}: tensor<{ty}>"));
    let inputs = inputs.collect::<Vec<_>>().join(", ");
    format!(
        "func.func @main({inputs}) -> tensor<{result}> {{\n{body}\nreturn %y : tensor<{result}>\n}}"
    )
}

/// A function that applies one op to its inputs. `details` are its regions and attributes.
fn one_op(name: &str, inputs: &[&str], details: &str, result: &str) -> String {
    let (names, types): (Vec<_>, Vec<_>) =
        ('a'..).zip(inputs).map(|(name, ty)| (format!("%{name}"), format!("tensor<{ty}>"))).unzip();
    let (names, types) = (names.join(", "), types.join(", "));
    let op = format!("%y = \"{name}\"({names}) {details} : ({types}) -> tensor<{result}>");
    function(inputs, result, &op)
}

fn constant(name: &str, value: &str, ty: &str) -> String {
    format!(
        "{name} = \"tf.Const\"() {{value = dense<{value}> : tensor<{ty}>}} : () -> tensor<{ty}>\n"
    )
}

/// A GraphDef in which `call` starts a chain of functions, each of which calls the next `width` times.
fn chain_of_calls(depth: usize, width: usize) -> String {
    let call = |name: &str, callee: usize| {
        format!(
            "{{ name: '{name}' op: 'PartitionedCall' attr {{ key: 'f' value {{ func {{ name: 'f{callee}' }} }} }}
            attr {{ key: 'Tin' value {{ list {{}} }} }} attr {{ key: 'Tout' value {{ list {{}} }} }} }}"
        )
    };
    let function = |level: usize| {
        let width = if level < depth { width } else { 0 };
        let calls = lines(width, |n| format!("node_def {}", call(&format!("c{n}"), level + 1)));
        format!("function {{ signature {{ name: 'f{level}' }} {calls} }}")
    };
    format!("node {} library {{ {} }}", call("call", 0), lines(depth + 1, function))
}
