//! Attention in one dispatch. See `wgsl/attention.wgsl`.

use devplace_fusion::{Attention, MAX_HEAD, MAX_KEYS};
use devplace_tensor::DType;

use super::{Method, share_among_lanes};
use crate::Result;
use crate::formula::MATH;
use crate::launch::{Grid, MAX_TURNS, TEAM, TEAMS};
use crate::shader::{Context, Shader};

const ATTENTION: &str = include_str!("../wgsl/attention.wgsl");

/// Of all the loops for a team's keys, but the one over the depth.
const OTHER_TURNS: usize = 48;
const _: () = assert!(MAX_KEYS / (4 * TEAM) * (MAX_HEAD / 4 + OTHER_TURNS) < MAX_TURNS);

pub(super) fn attend(context: &mut Context, attention: &Attention) -> Result<Method> {
    let Attention { batch, queries, keys, depth, width, result, scores, factor, .. } = attention;
    let widest = width.as_static().map_or(MAX_HEAD, |width| MAX_HEAD.min(width as usize));
    let down = queries.ceil_div(4 * TEAMS as i64);
    // A driver simplifies much if it knows that no queries are shared.
    let may_share = queries.as_static().is_none_or(|count| count <= 2 * TEAMS as i64);

    let mut shader = Shader::new(context, ATTENTION);
    shader.include(MATH);
    share_among_lanes(&mut shader, DType::F32);
    shader.define("alias Value = f32;");
    shader.define(format!("const RAGGED = {};", depth.exact_div(&4.into()).is_none()));
    shader.constant("TEAM", TEAM);
    shader.constant("INVOCATIONS", TEAMS * TEAM);
    shader.returning("teams_in_crew() -> u32", if may_share { "p.lanes" } else { "1u" });
    shader.constant("OWN_QUADS", widest.div_ceil(4 * TEAM).max(1));
    let steps = [("row_step", &result.row_stride), ("column_step", &result.column_stride)];
    let sizes = [("queries", queries), ("depth", depth), ("columns", width), ("down", &down)];
    sizes.into_iter().chain(steps).for_each(|(name, value)| shader.named(name, value));
    shader.counts_to(batch * queries * keys);

    let Attention { query, key, value, .. } = attention;
    let named = [("query", query), ("key", key), ("value", value), ("result", result)];
    for (name, matrices) in named {
        let first = shader.address(&matrices.batch, "batch");
        shader.returning(&format!("locate_{name}(batch: u32) -> u32"), &first);
    }
    named[..3].iter().for_each(|(name, operand)| shader.square(name, operand));
    shader.writer("put", DType::F32);

    shader.along_lines(keys);
    let (mut body, score) = shader.steps(scores)?;
    body.push(format!("return {score};"));
    shader.function("score(element: u32, core: f32) -> f32", &body);
    let (mut body, factor) = match factor {
        Some(factor) => shader.steps(factor)?,
        None => (vec![], "1.0".into()),
    };
    body.push(format!("return weight * {factor};"));
    shader.function("weigh(element: u32, weight: f32) -> f32", &body);
    let [workgroups, queries, keys] = [batch * &down, queries.clone(), keys.clone()];
    Method::new(shader, Grid::Attention { workgroups, queries, keys })
}
