use crate::arguments::{PlaceArguments, ReportFormat};
use crate::compile::{self, Placed};
use crate::job::Job;
use crate::{Refusal, console};

pub fn place(arguments: &PlaceArguments) -> Result<(), Refusal> {
    let job = Job::new(&arguments.job, &[])?;
    job.check_destinations(std::iter::empty())?;
    let topology = job.topology()?;
    let analysed = compile::analyse(&job)?;
    let Placed { plan, report } = compile::place(&job, &analysed.analysis, &topology)?;
    compile::write_reports(&job, &report)?;
    if plan.is_ok() || arguments.format == ReportFormat::Json {
        console::print(&compile::render(&report, arguments.format))?;
    }
    plan.map(drop).map_err(compile::refusal)
}
