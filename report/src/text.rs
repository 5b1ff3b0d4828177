//! The report for a terminal.

use devplace_devices::bytes_text;
use devplace_diagnostic::printable;

use crate::{Backend, Device, Op, Report, Run};

/// The most rows of each table in a summary.
const SUMMARY_ROWS: usize = 10;
/// A longer cell pushes its own row out, not the whole column.
const WIDEST_COLUMN: usize = 48;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Summary,
    /// Every op, with its reason.
    Full,
}

impl Report {
    pub fn to_text(&self, detail: Detail) -> String {
        let most = if detail == Detail::Full { usize::MAX } else { SUMMARY_ROWS };
        let ops = self.ops.iter().filter(|_| detail == Detail::Full).map(op_row);
        let relaxed = self.ops.iter().filter(|op| op.reason.relaxed).map(op_row);
        let transfers = self.transfers.iter().map(|sent| {
            vec![
                sent.value.clone(),
                format!("{} -> {}", sent.from.short, sent.to.short),
                bytes_text(sent.bytes),
            ]
        });
        let assumed = self
            .assumed
            .iter()
            .map(|size| vec![size.value.clone(), format!("axis {} is {}", size.axis, size.size)]);
        let sections = [
            table("Ops", ops, most),
            table("Devices", self.devices.iter().map(|device| self.device_row(device)), most),
            table("Transfers", transfers, most),
            table("Not placed as asked", relaxed, most),
            table("Assumed sizes (those of inputs can be given with --shape)", assumed, most),
            table(
                "Of unknown rank, and so left out of memory and time",
                self.unranked.iter().map(|value| vec![value.clone()]),
                most,
            ),
            table("Errors", self.errors.iter().map(|error| vec![error.message.clone()]), most),
            self.run.as_ref().map_or_else(|| self.prediction(), run_text),
        ];
        sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n")
    }

    fn device_row(&self, device: &Device) -> Vec<String> {
        let partitions = self.partitions.iter().filter(|partition| partition.device == device.name);
        let (ops, count) =
            partitions.fold((0, 0), |(ops, count), partition| (ops + partition.ops, count + 1));
        let mut engine = match (device.backend, &device.adapter) {
            (Backend::Cpu, _) => "runs on the CPU".into(),
            (Backend::Wgpu, None) => "runs on wgpu".into(),
            (Backend::Wgpu, Some(adapter)) if adapter.software => {
                format!("runs on wgpu, in software: {}", adapter.name)
            }
            (Backend::Wgpu, Some(adapter)) => format!("runs on wgpu: {}", adapter.name),
        };
        if device.is_tpu {
            engine += ", not on a real TPU";
        }
        let share = format!("{} in {}", counted(ops, "op"), counted(count, "partition"));
        vec![device.name.short.to_string(), share, bytes_text(device.peak_bytes), engine]
    }

    fn prediction(&self) -> String {
        let span = match self.entries {
            0 | 1 => "a call".into(),
            count => format!("for all {count} signatures together; --entry chooses one"),
        };
        let line = |milliseconds| format!("Predicted: about {milliseconds:.2} ms {span}\n");
        self.predicted.as_ref().map(|predicted| line(predicted.milliseconds)).unwrap_or_default()
    }
}

fn op_row(op: &Op) -> Vec<String> {
    vec![op.name.clone(), op.op.clone(), op.device.short.to_string(), op.reason.text.clone()]
}

fn run_text(run: &Run) -> String {
    let time = match &run.milliseconds[..] {
        [first, .., last] => format!(
            "{} calls, the first in {first:.2} ms and the last in {last:.2} ms",
            run.milliseconds.len()
        ),
        only => format!("in {:.2} ms", only.iter().sum::<f64>()),
    };
    let kernels = format!(
        "{} on the CPU and {} on wgpu",
        counted(run.kernels.cpu, "kernel"),
        run.kernels.wgpu
    );
    let fallbacks =
        run.fallbacks.iter().map(|op| vec![op.name.clone(), op.op.clone(), op.why.clone()]);
    format!("Ran {time}: {kernels}\n{}", table("The CPU stood in for", fallbacks, SUMMARY_ROWS))
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Aligned columns under a title, or nothing if there are no rows.
fn table(title: &str, mut rows: impl Iterator<Item = Vec<String>>, most: usize) -> String {
    let shown: Vec<Vec<String>> = rows
        .by_ref()
        .take(most)
        .map(|row| row.iter().map(|cell| printable(cell)).collect())
        .collect();
    let Some(first) = shown.first() else { return String::new() };
    let width = |column: usize| {
        shown.iter().map(|row| row[column].chars().count().min(WIDEST_COLUMN)).max()
    };
    let widths: Vec<usize> = (0..first.len()).filter_map(width).collect();
    let mut text = format!("{title}\n");
    for row in &shown {
        let line: String =
            row.iter().zip(&widths).map(|(cell, &width)| format!("  {cell:width$}")).collect();
        text += line.trim_end();
        text += "\n";
    }
    match rows.count() {
        0 => text,
        more => text + &format!("  and {more} more\n"),
    }
}
