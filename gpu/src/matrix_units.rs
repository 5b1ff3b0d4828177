//! Which of an adapter's cooperative matrices a product can use.

use wgpu::CooperativeScalarType::{F16, F32};
use wgpu::{CooperativeMatrixProperties, Features, Limits};

/// Holds the largest tile of `wgsl/cooperative.wgsl`.
const WORKGROUP_BYTES: u32 = 32 << 10;

/// Multiplies square matrices, and sums in `f32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct MatrixUnit {
    pub side: usize,
    /// Whether its operands are `f16`, and not `f32`.
    pub halves: bool,
}

/// WGSL can name only square matrices, of 8 or 16. wgpu lists no other sides.
pub(crate) fn usable(
    listed: &[CooperativeMatrixProperties],
    features: Features,
    limits: &Limits,
) -> Vec<MatrixUnit> {
    let suffices = features
        .contains(Features::EXPERIMENTAL_COOPERATIVE_MATRIX | Features::SUBGROUP)
        && limits.max_compute_workgroup_storage_size >= WORKGROUP_BYTES;
    let unit = |listed: &CooperativeMatrixProperties| {
        let halves = match (listed.ab_type, listed.cr_type) {
            (F16, F32) if features.contains(Features::SHADER_F16) => true,
            (F32, F32) => false,
            _ => return None,
        };
        let side = listed.m_size;
        let fits = [listed.n_size, listed.k_size] == [side; 2] && !listed.saturating_accumulation;
        (suffices && fits).then_some(MatrixUnit { side: side as usize, halves })
    };
    listed.iter().filter_map(unit).collect()
}

#[cfg(test)]
mod tests {
    use wgpu::CooperativeScalarType::I32;

    use super::*;

    #[test]
    fn only_square_matrices_with_sums_of_f32_are_used() {
        let listed = [
            ([16, 16, 16], F16, F16),
            ([16, 8, 16], F16, F32),
            ([16, 16, 16], F16, F32),
            ([8, 8, 8], I32, I32),
            ([8, 8, 8], F32, F32),
        ];
        let listed = listed.map(|([m_size, n_size, k_size], ab_type, cr_type)| {
            let saturating_accumulation = false;
            CooperativeMatrixProperties {
                m_size,
                n_size,
                k_size,
                ab_type,
                cr_type,
                saturating_accumulation,
            }
        });
        let limits = Limits { max_compute_workgroup_storage_size: 32 << 10, ..Limits::default() };
        let without = |feature| usable(&listed, Features::all() - feature, &limits);
        let units = [MatrixUnit { side: 16, halves: true }, MatrixUnit { side: 8, halves: false }];
        assert_eq!(without(Features::empty()), units);
        assert_eq!(without(Features::SHADER_F16), units[1..]);
        assert_eq!(without(Features::SUBGROUP), []);
        assert_eq!(without(Features::EXPERIMENTAL_COOPERATIVE_MATRIX), []);
        assert_eq!(usable(&listed, Features::all(), &Limits::default()), []);
    }
}
