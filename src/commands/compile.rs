//! `devplace compile`: all the artifacts of a job, or none of them.

use std::path::{Path, PathBuf};

use devplace_diagnostic::Diagnostic;

use super::place::{finish, place_program};
use crate::api::{Model, Plan, Report};
use crate::arguments::CompileArguments;
use crate::emit::Exports;
use crate::job::{Artifacts, Job};
use crate::{Refusal, console, files};

pub fn compile(arguments: &CompileArguments) -> Result<(), Refusal> {
    let mut job = Job::new(&arguments.job, &[])?;
    let Artifacts { plan, reports, placed, clusters } = std::mem::take(&mut job.artifacts);
    let plan = arguments.plan.clone().or(plan);
    job.reports.extend(reports);
    let others = [&placed, &clusters, &plan].into_iter().flatten().map(PathBuf::as_path);
    let written: Vec<&Path> =
        others.clone().chain(job.reports.iter().map(|(path, _)| path.as_path())).collect();
    check_names(&arguments.job.program, plan.as_deref(), &written)?;
    job.check_destinations(others)?;
    let mut exports =
        Exports { placed: placed.as_deref(), clusters: clusters.as_deref(), ..Exports::default() };
    exports.check(&job.program)?;

    let report = match &plan {
        Some(path) => draft_plan(&job, path, &mut exports)?,
        None => place_program(&job, &mut exports)?,
    };
    console::warnings(report.warnings().iter().chain(&exports.warnings));
    job.expectations.check(&report)?;
    finish(&report, &job.reports, exports.drafts)?;
    let listing: String = written.iter().map(|path| format!("  {}\n", path.display())).collect();
    Ok(console::print(&format!("{report}\nWrote\n{listing}"))?)
}

fn check_names(program: &Path, plan: Option<&Path>, written: &[&Path]) -> Result<(), Diagnostic> {
    match plan {
        None if written.is_empty() => {
            Err(Diagnostic::new(format!("{} names no artifact to write", program.display())).help(
                "give --plan or --report, or a job with [artifacts], as `devplace init` writes one",
            ))
        }
        Some(path) if files::extension(path) != "plan" => {
            Err(Diagnostic::new(format!("{} is not named as a plan", path.display()))
                .help("a plan is a .plan file"))
        }
        _ => Ok(()),
    }
}

/// The report and the exports are of the one entry that the plan runs.
fn draft_plan(job: &Job, path: &Path, exports: &mut Exports) -> Result<Report, Refusal> {
    let _progress = console::Progress::spinner("compiling");
    let (plan, report) = if job.is_of_plan() {
        let plan = Plan::open(&job.program)?;
        let report = plan.place_and_export(job.settings(), exports)?;
        (plan, report)
    } else {
        Model::unread(&job.program).compile_and_export(job.settings(), exports)?
    };
    let sections = plan.sections()?;
    exports.drafts.add(path, |out| sections.write(out))?;
    Ok(report)
}
