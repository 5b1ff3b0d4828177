//! Binary files that no real writer makes.

/// A TFLite model whose op codes are all one table, with a long name.
pub fn shared_op_codes(count: u32) -> Vec<u8> {
    const NAME_LENGTH: u32 = 4096;
    // Two fields, in the two words after the table's first.
    let layout = [8 | 12 << 16, 4 | 8 << 16];
    let model = [8, 3, 4];
    let codes = (0..count).map(|index| 4 * (count - index));
    let code = [32 + 4 * count - 8, 0, 4];
    let header = [16, u32::from_le_bytes(*b"TFL3")];
    let words = [&header[..], &layout, &model, &[count]].concat().into_iter();
    let words = words.chain(codes).chain(code).chain([NAME_LENGTH]);
    words.flat_map(u32::to_le_bytes).chain([b'x'; NAME_LENGTH as usize]).collect()
}

/// MLIR bytecode of one `vhlo` op with one attribute, which is the first of `types`. Each type is
/// the numbers that encode it.
pub fn bytecode(op: &str, types: &[Vec<usize>]) -> Vec<u8> {
    // A zero announces the widest form of a number.
    let numbers = |all: &[usize]| -> Vec<u8> {
        all.iter()
            .flat_map(|&number| [0].into_iter().chain((number as u64).to_le_bytes()))
            .collect()
    };
    let (name, ty, dictionary) = (vec![14, 1], vec![17, 0], vec![6, 1, 0, 1]);
    let entries = [&[name, ty, dictionary], types].concat();
    let sizes = entries.iter().flat_map(|entry| [0, 1, 2 * numbers(entry).len() + 1]);
    let sections = [
        [numbers(&[2, op.len() + 1, 5]), format!("vhlo\0{op}\0").into()].concat(),
        numbers(&[1, 0, 0, 1, 1]),
        numbers(&entries.concat()),
        numbers(&[3, types.len()].into_iter().chain(sizes).collect::<Vec<_>>()),
        [numbers(&[2, 0]), vec![1], numbers(&[0, 2])].concat(),
    ];
    let framed =
        (0..).zip(sections).flat_map(|(id, data)| [vec![id], numbers(&[data.len()]), data]);
    b"ML\xefR\x01\0".iter().copied().chain(framed.flatten()).collect()
}
