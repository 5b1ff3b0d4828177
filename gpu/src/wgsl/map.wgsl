// An invocation for each element.
//
// Needs: `compute(element)`.

@compute @workgroup_size(INVOCATIONS)
fn main(
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(num_workgroups) count: vec3<u32>,
    @builtin(local_invocation_index) invocation: u32,
) {
    let element = workgroup_number(id, count) * INVOCATIONS + invocation;
    if element < p.elements {
        compute(element);
    }
}
