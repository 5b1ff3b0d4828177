//! Changes that would make a plan faster, each with its predicted gain.

use std::borrow::Cow;
use std::io::Result;

use devplace_placement::Planned;
use serde::Serialize;

use crate::table::Page;
use crate::words::time_text;

const MOST_NAMES: usize = 20;

#[derive(Debug, Serialize)]
pub(crate) struct Advice {
    pub kind: &'static str,
    pub text: String,
    pub fix: String,
    /// The first few of the ops that would move.
    pub ops: Vec<String>,
    pub op_count: usize,
    pub gain_milliseconds: f64,
}

impl Advice {
    pub fn of(advice: &devplace_placement::Advice, planned: &Planned) -> Self {
        let names = advice.ops.iter().take(MOST_NAMES).map(|&op| planned.graph[op].name.clone());
        Self {
            kind: advice.kind,
            text: advice.text.clone(),
            fix: advice.fix.clone(),
            ops: names.collect(),
            op_count: advice.ops.len(),
            gain_milliseconds: (planned.plan.seconds - advice.seconds) * 1e3,
        }
    }

    pub fn write_all(all: &[Self], page: &mut Page) -> Result<()> {
        let rows = all.iter().map(|advice| {
            let gain = format!("saves {}", time_text(advice.gain_milliseconds));
            ([Cow::from(gain)], format!("{}: {}", advice.text, advice.fix))
        });
        page.table("Advice, with its predicted gain", rows)
    }
}
