//! Puts together the templates that compute a tile of a product. See `wgsl/tiles.wgsl`.

use super::matmul::DOT;
use crate::matrix_units::MatrixUnit;
use crate::shader::{Context, Shader};
use crate::variant::{Feed, Tiling};

const TILES: &str = include_str!("../wgsl/tiles.wgsl");
const REGISTERS: &str = include_str!("../wgsl/registers.wgsl");
const DIRECT: &str = include_str!("../wgsl/direct.wgsl");
const STAGING: &str = include_str!("../wgsl/staging.wgsl");
const STAGED: &str = include_str!("../wgsl/staged.wgsl");
const COOPERATIVE: &str = include_str!("../wgsl/cooperative.wgsl");
pub(crate) const PRODUCT_TEMPLATES: [&str; 7] =
    [DOT, TILES, REGISTERS, DIRECT, STAGING, STAGED, COOPERATIVE];

/// A shader that lacks only its operands and its formula.
pub(super) fn tiles(context: &mut Context, tiling: Tiling) -> Shader<'_> {
    let mut shader = Shader::new(context, TILES);
    shader.constant("DOWN", tiling.down);
    shader.constant("ACROSS", tiling.across);
    shader.constant("BLOCK_ROWS", tiling.block_rows);
    shader.constant("BLOCK_QUADS", tiling.block_quads);
    shader.constant("INVOCATIONS", tiling.invocations());
    match tiling.feed {
        Feed::Direct => direct(&mut shader, tiling, 1, "quad"),
        Feed::Shuffled => {
            direct(&mut shader, tiling, tiling.across, "subgroupShuffle(quad, member)")
        }
        Feed::Staged { halves } => {
            registers(&mut shader, tiling);
            staging(&mut shader, tiling, halves);
            shader.include(STAGED);
        }
        Feed::Cooperative { unit, .. } => {
            staging(&mut shader, tiling, unit.halves);
            cooperative(&mut shader, tiling, unit);
        }
    }
    shader
}

fn registers(shader: &mut Shader, tiling: Tiling) {
    shader.include(REGISTERS);
    shader.constant("SUMS", tiling.block_rows * tiling.block_quads);
}

fn direct(shader: &mut Shader, tiling: Tiling, team: usize, from_member: &str) {
    registers(shader, tiling);
    shader.include(DIRECT);
    shader.constant("TEAM", team);
    shader.constant("OWN_ROWS", tiling.block_rows / team);
    shader.returning("from_member(quad: Quad, member: u32) -> Quad", from_member);
}

fn staging(shader: &mut Shader, tiling: Tiling, halves: bool) {
    let depth_quads = tiling.depth() / 4;
    let shares = |lines: usize| (lines * depth_quads).div_ceil(tiling.invocations());
    shader.include(STAGING);
    shader.extensions.extend(halves.then_some("f16"));
    shader.define(if halves { "alias Staged = f16;" } else { "alias Staged = Value;" });
    shader.constant("DEPTH_QUADS", depth_quads);
    shader.constant("TERM_SHARES", shares(tiling.rows()));
    shader.constant("SQUARE_SHARES", shares(tiling.columns() / 4));
}

fn cooperative(shader: &mut Shader, tiling: Tiling, MatrixUnit { side, halves }: MatrixUnit) {
    let [down, across] = [tiling.block_rows / side, 4 * tiling.block_quads / side];
    shader.entry = COOPERATIVE;
    shader.extensions.insert("wgpu_cooperative_matrix");
    for (name, parameters) in [("Left", "Staged, A"), ("Right", "Staged, B"), ("Sums", "f32, C")] {
        shader.define(format!("alias {name} = coop_mat{side}x{side}<{parameters}>;"));
    }
    shader.constant("SIDE", side);
    shader.constant("PADDING", if halves { 8 } else { 4 });
    shader.constant("MATRICES_DOWN", down);
    shader.constant("MATRICES_ACROSS", across);
    shader.constant("SUMS", down * across);
}
