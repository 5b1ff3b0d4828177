//! `devplace run`: start a session, call it, and write the outputs.

use std::path::{Path, PathBuf};

use devplace_devices::bytes_text;
use devplace_diagnostic::Diagnostic;
use devplace_report::{Fallback, Kernels, ProfileEntry, Run};
use devplace_runtime::Timed;
use devplace_tensor::{MAX_BYTES, element_count};

use super::place::finish;
use crate::api::{self, Model, Outputs, Plan, Port, Session, Signature, Tensor, by_port};
use crate::arguments::RunArguments;
use crate::calls::{self, Calls};
use crate::files::{self, Drafts};
use crate::job::{ALL, Job};
use crate::preview::preview;
use crate::settings::{Extent, Named};
use crate::tensors::{self, Format, Inputs};
use crate::{Refusal, console};

/// A file, and the positions of the outputs that go into it.
type Destination = (PathBuf, Vec<usize>);

pub fn run(arguments: &RunArguments) -> Result<(), Refusal> {
    let mut job = Job::new(&arguments.job, &arguments.outputs)?;
    let settings = &mut job.options.0;
    (settings.threads, settings.check) = (arguments.threads, arguments.check);
    settings.limits.time = arguments.time_limit.or(settings.limits.time);
    settings.limits.memory = arguments.memory_limit.or(settings.limits.memory);
    let (mut session, inputs, destinations) = start(&job, arguments)?;
    console::warnings(session.report().warnings());

    if let Some(own) =
        session.lowered().other_shape(&inputs.shapes).filter(|_| !job.reports.is_empty())
    {
        let message = format!("the report's sizes and prediction are the plan's, for {own}");
        console::warn(&message, "for a report on these inputs, compile with them or run the model");
    }
    let inputs = with_random(&session, inputs)?;
    let names = session.signature().inputs().iter().map(|port| port.names.last());
    let inputs: Vec<(&str, &Tensor)> = names.flatten().map(String::as_str).zip(&inputs).collect();
    let Calls { outputs, milliseconds, warnings } =
        calls::repeat(&session, &inputs, arguments.repeat.get(), arguments.profile)?;
    console::warnings(&warnings);
    session.report.inner.run =
        Some(run_report(&session, &outputs, milliseconds, arguments.profile));

    let results: Vec<_> = outputs.iter().map(|(name, tensor)| (name, &tensor.0)).collect();
    let mut drafts = Drafts::default();
    for (path, positions) in &destinations {
        let held: Vec<_> = positions.iter().map(|&position| results[position]).collect();
        tensors::draft(path, &held, &mut drafts)?;
    }
    finish(session.report(), &job.reports, drafts)?;
    let previews: String =
        results.iter().map(|(name, tensor)| preview(name, tensor) + "\n").collect();
    Ok(console::print(&format!("{previews}{}", session.report()))?)
}

/// What can be refused from the signature alone is refused before a device is opened.
fn start(
    job: &Job,
    arguments: &RunArguments,
) -> Result<(Session, Inputs, Vec<Destination>), Refusal> {
    let _progress = console::Progress::spinner("compiling");
    let check = |signature: &Signature, inputs: &Inputs| {
        let destinations = destinations(signature.outputs(), &job.outputs)?;
        job.check_destinations(destinations.iter().map(|(path, _)| path.as_path()))?;
        if !arguments.random_inputs {
            require_all(signature.inputs(), inputs)?;
        }
        Ok::<_, Refusal>(destinations)
    };
    let (session, inputs, destinations) = if job.is_of_plan() {
        let plan = Plan::open(&job.program)?;
        let inputs = Inputs::read(plan.signature().inputs(), job.settings())?;
        let destinations = check(plan.signature(), &inputs)?;
        let mut options = job.options.clone();
        // A call may bring other sizes than the plan was made for, but a profile states the plan's.
        if !arguments.profile {
            (options.0.inputs, options.0.shapes) = (vec![], vec![]);
        }
        (plan.session(&options), inputs, destinations)
    } else {
        let entry = Model::unread(&job.program).entry(job.settings(), Extent::Call)?;
        let (destinations, inputs) =
            (check(&entry.signature, &entry.inputs)?, entry.inputs.clone());
        (Session::of(entry), inputs, destinations)
    };
    if let Some(report) = session.as_ref().err().and_then(api::Error::report) {
        finish(report, &job.reports, Drafts::default())?;
    }
    Ok((session?, inputs, destinations))
}

/// An archive for [`ALL`] takes the outputs that are not named.
fn destinations(ports: &[Port], wanted: &[Named<PathBuf>]) -> Result<Vec<Destination>, Diagnostic> {
    let (rest, named): (Vec<_>, Vec<_>) = wanted.iter().cloned().partition(|file| file.name == ALL);
    if rest.iter().filter(|file| file.span.is_none()).count() > 1 {
        return Err(Diagnostic::new("two files are given for all outputs"));
    }
    rest.last().map(tensors::archive_of).transpose()?;
    let mut destinations: Vec<Destination> = Vec::new();
    for (position, file) in by_port(ports, "output", &named)?.into_iter().enumerate() {
        let Some(Named { value: path, .. }) = file.or(rest.last()) else { continue };
        let is_archive = matches!(Format::of(path)?, Format::Archive(_));
        let is_shared =
            |other: &Path| is_archive && files::resolved(other) == files::resolved(path);
        match destinations.iter_mut().find(|(other, _)| is_shared(other)) {
            Some((_, positions)) => positions.push(position),
            None => destinations.push((path.clone(), vec![position])),
        }
    }
    Ok(destinations)
}

fn require_all(ports: &[Port], inputs: &Inputs) -> Result<(), Refusal> {
    let missing = ports.iter().zip(&inputs.tensors);
    let missing = missing.filter(|(port, given)| given.is_none() && port.dtype.is_some());
    let error = |(port, _): (&Port, _)| {
        Diagnostic::new(format!("input `{}` ({port}) is missing", port.name()))
            .help(format!("give it with --input {}=FILE, or use --random-inputs", port.name()))
    };
    let errors: Vec<Diagnostic> = missing.map(error).collect();
    if errors.is_empty() { Ok(()) } else { Err(Refusal(errors)) }
}

fn with_random(session: &Session, inputs: Inputs) -> Result<Vec<Tensor>, Diagnostic> {
    let usual = session.lowered().input_shapes();
    let shapes = inputs.shapes.into_iter().zip(usual).map(|(given, usual)| given.unwrap_or(usual));
    let inputs = session.signature().inputs().iter().zip(inputs.tensors).zip(shapes);
    let input = |(seed, ((port, given), shape)): (u64, ((&Port, _), Vec<usize>))| {
        let dtype = port.dtype.expect("a session takes only tensors");
        match given {
            Some(tensor) => Ok(tensor),
            None if element_count(&shape).saturating_mul(dtype.size()) as u64 > MAX_BYTES => {
                let (name, limit) = (port.name(), bytes_text(MAX_BYTES));
                Err(Diagnostic::new(format!("input `{name}` is over the limit of {limit}")))
            }
            None => Ok(tensors::random(dtype, &shape, seed)),
        }
    };
    (0..).zip(inputs).map(|numbered| input(numbered).map(Tensor)).collect()
}

fn run_report(session: &Session, outputs: &Outputs, milliseconds: Vec<f64>, profile: bool) -> Run {
    let (analysis, stats) = (&session.lowered().analysis, &outputs.stats);
    let program = &analysis.program;
    let fallbacks = stats.fallbacks.iter().map(|(&op, why)| Fallback {
        name: program[op].name.clone(),
        op: program[op].kind.to_string(),
        why: why.clone(),
    });
    let entry = |timed: &Timed| ProfileEntry {
        device: session.report().topology[timed.device].name.to_string(),
        kind: timed.kind.into(),
        ops: timed.ops.iter().map(|&op| program[op].name.clone()).collect(),
        result_bytes: (timed.ops.iter().flat_map(|&op| &program[op].results))
            .fold(0, |sum, &value| analysis.value_bytes(value).saturating_add(sum)),
        count: timed.count,
        start_milliseconds: timed.start.as_secs_f64() * 1e3,
        milliseconds: timed.duration.as_secs_f64() * 1e3,
        unfused: timed.unfused.clone(),
    };
    Run {
        milliseconds,
        kernels: Kernels { cpu: stats.cpu_kernels, wgpu: stats.wgpu_kernels },
        fallbacks: fallbacks.collect(),
        profile: profile.then(|| stats.profile.iter().map(entry).collect()),
    }
}
