// The entry point of every kernel that need not know its subgroup.
//
// Needs: INVOCATIONS, and `work(group, invocation)`.

@compute @workgroup_size(INVOCATIONS)
fn main(
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(num_workgroups) count: vec3<u32>,
    @builtin(local_invocation_index) invocation: u32,
) {
    let group = group_number(id, count);
    if group < p.workgroups {
        work(group, invocation);
    }
}
