//! Chooses the templates for a kernel, and writes the functions that they need.
//!
//! Most are one of three: an invocation for each element, a fold of terms, or a tiled product.

mod attention;
mod indexing;
mod matmul;
mod rounds;
mod rows;
mod tiles;
mod window;

use devplace_fusion::{Core, Formula, Kernel, StepKind};
use devplace_prim::{Dim, Reduction, Sizes};
use devplace_tensor::DType;

pub(crate) use self::tiles::PRODUCT_TEMPLATES;
use crate::Result;
use crate::launch::{Grid, INVOCATIONS, Stages};
use crate::scalar::{binary, is_wide};
use crate::shader::{Context, Interface, Shader, Source};
use crate::tuning::Typical;

const MAP: &str = include_str!("../wgsl/map.wgsl");
const LANES: &str = include_str!("../wgsl/lanes.wgsl");
const FOLD: &str = include_str!("../wgsl/fold.wgsl");

/// One way to run a kernel.
pub(crate) struct Method {
    pub pipeline: wgpu::ComputePipeline,
    pub interface: Interface,
    pub grid: Grid,
    /// For a method that takes several dispatches, each with an invocation for each element.
    pub stages: Option<Stages>,
    /// It is used only where the size is at most the limit.
    only_if: Option<(Dim, usize)>,
}

/// Every shader that a kernel may need, whatever the sizes.
pub(crate) struct Shaders {
    methods: Vec<Method>,
    /// Folds the splits of a method, and finishes their elements.
    pub merge: Option<Method>,
}

pub(crate) fn shaders(context: &mut Context, kernel: &Kernel) -> Result<Shaders> {
    let Some(core) = &kernel.core else {
        let mut shader = map(context);
        shader.finish("compute(element: u32)", kernel)?;
        return Ok(Shaders { methods: vec![Method::new(shader, Grid::Map)?], merge: None });
    };
    let methods = match core {
        Core::MatMul { batch, m, k, n, lhs, rhs } => {
            matmul::methods(context, kernel, [batch, m, k, n], [lhs, rhs])?
        }
        Core::Conv { .. } => vec![window::convolve(context, kernel)?],
        Core::Rows { rows, length } => vec![rows::rows(context, kernel, rows, length)?],
        Core::Attention(attention) => vec![attention::attend(context, attention)?],
        Core::Pool { .. } => vec![window::pool(context, kernel)?],
        Core::Take { table, indexing } => vec![indexing::take(context, kernel, *table, indexing)?],
        Core::Scatter { indexing, updates, combine } => {
            vec![indexing::scatter(context, indexing, *updates, *combine)?]
        }
        Core::Argsort { keys, length } => vec![rounds::argsort(context, *keys, length)?],
        Core::Scan { reduction, input, length, inner } => {
            vec![rounds::scan(context, kernel, *reduction, *input, [length, inner])?]
        }
        Core::Reduce { input, outer, length, inner, .. } => {
            vec![reduce(context, kernel, input, [outer, length, inner])?]
        }
    };
    let splits = methods.iter().any(|method| method.grid.may_split(&kernel.elements));
    Ok(Shaders { methods, merge: splits.then(|| merge(context, kernel)).transpose()? })
}

/// The element type of a kernel's core, or of its result if it has none.
pub(crate) fn core_dtype(kernel: &Kernel) -> DType {
    let core = kernel.formula.0.iter().find(|step| matches!(step.kind, StepKind::Core));
    core.map_or(kernel.formula.dtype(), |step| step.dtype)
}

/// The batches, rows, columns and terms of a kernel that is a product.
pub(crate) fn product_sizes(kernel: &Kernel, typical: &Typical) -> Option<[usize; 4]> {
    match kernel.core.as_ref()? {
        Core::MatMul { batch, m, k, n, .. } => Some([batch, m, n, k].map(|dim| typical.size(dim))),
        Core::Conv { window, depth, features, .. } => {
            let rows = typical.size(&kernel.elements).checked_div(*features)?;
            Some([1, rows, *features, window::taps(window) * depth])
        }
        _ => None,
    }
}

impl Shaders {
    /// The first method that applies.
    pub fn method(&self, sizes: &Sizes) -> &Method {
        let applies = |method: &&Method| {
            method.only_if.as_ref().is_none_or(|(size, limit)| size.size(sizes) <= *limit)
        };
        self.methods.iter().find(applies).expect("the methods cover all sizes")
    }
}

impl Method {
    fn new(shader: Shader, grid: Grid) -> Result<Self> {
        let (pipeline, mut interface) = shader.compile()?;
        if let Grid::Fold { length, .. } | Grid::Tiles { length, .. } = &grid {
            interface.counts.push(length.clone());
        }
        Ok(Self { pipeline, interface, grid, stages: None, only_if: None })
    }

    fn staged(shader: Shader, stages: Stages) -> Result<Self> {
        Ok(Self { stages: Some(stages), ..Self::new(shader, Grid::Map)? })
    }
}

fn with_invocations<'a>(context: &'a mut Context, template: &'static str) -> Shader<'a> {
    let mut shader = Shader::new(context, template);
    shader.constant("INVOCATIONS", INVOCATIONS);
    shader
}

fn map(context: &mut Context) -> Shader<'_> {
    with_invocations(context, MAP)
}

/// Defines `across_lanes`, for values of `dtype`.
fn share_among_lanes(shader: &mut Shader, dtype: DType) {
    let subgroup = shader.context.gpu.0.adapter.subgroup_sizes().filter(|_| !is_wide(dtype));
    shader.include(LANES);
    shader.constant("SUBGROUP", subgroup.map_or(1, |[least, _]| least));
    let value = if subgroup.is_some() { "subgroupShuffleXor(value, distance)" } else { "value" };
    shader.returning("from_neighbour(value: Shared, distance: u32) -> Shared", value);
}

/// A fold that lacks only `locate` and `term`.
fn fold<'a>(context: &'a mut Context, kernel: &Kernel) -> Result<Shader<'a>> {
    let reduction = match kernel.core {
        Some(Core::Reduce { reduction, .. } | Core::Pool { reduction, .. }) => reduction,
        _ => Reduction::Sum,
    };
    let dtype = core_dtype(kernel);
    let mut shader = with_invocations(context, FOLD);
    shader.emit(dtype, kernel)?;
    share_among_lanes(&mut shader, dtype);
    let neutral = shader.literal(dtype, &reduction.identity(dtype));
    shader.returning("neutral() -> Value", &neutral);
    let combined = binary(reduction.combiner(), dtype, "a", "b");
    shader.returning("combine(a: Value, b: Value, how: u32) -> Value", &combined);
    Ok(shader)
}

fn reduce(
    context: &mut Context,
    kernel: &Kernel,
    input: &Formula,
    [outer, length, inner]: [&Dim; 3],
) -> Result<Method> {
    let mut shader = fold(context, kernel)?;
    shader.counts_to(outer * length * inner);
    shader.named("inner", inner.clone());
    let first = "element / p.inner * p.length * p.inner + element % p.inner";
    shader.returning("locate(element: u32) -> u32", first);
    let (mut body, result) = shader.steps(input)?;
    body.insert(0, format!("let element = first + {};", shader.times("k", inner)));
    body.push(format!("return {result};"));
    shader.function("term(first: u32, k: u32) -> Value", &body);
    Method::new(shader, Grid::Fold { length: length.clone(), run: inner.clone() })
}

fn merge(context: &mut Context, kernel: &Kernel) -> Result<Method> {
    let dtype = core_dtype(kernel);
    let mut shader = fold(context, kernel)?;
    shader.returning("locate(element: u32) -> u32", "element");
    let words = shader.words(Source::Partials, dtype, "split * p.elements + element");
    let partial = shader.decoded(dtype, &words);
    shader.returning("term(element: u32, split: u32) -> Value", &partial);
    Method::new(shader, Grid::Map)
}
