//! An input is a whole plan, or has its sections as parts. Its length and checksum are set here.

#![no_main]

use devplace_formats::plan::{Sections, read};
use devplace_fuzz::{assert_same, file, parts, show};
use devplace_ir::print_generic_with_names;

const MAGIC: &[u8] = b"\x89PLAN\r\n\x1a";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let plan = if input.starts_with(MAGIC) { input.into() } else { unsealed(&parts(input)) };
    let (module, manifest) = match read(&file("input.plan", &sealed(plan))) {
        Ok(read) => read,
        Err((_, error)) => return show(&error),
    };
    let (text, files) = (print_generic_with_names(&module), module.files.carried.clone());
    let mut written = Vec::new();
    match Sections::of(module, manifest.to_vec()) {
        Ok(sections) => sections.write(&mut written).unwrap(),
        Err(error) => return show(&error),
    }
    let again = read(&file("again.plan", &written));
    let (module, manifest_again) = again.unwrap_or_else(|(_, error)| panic!("{error}"));
    assert_same(&print_generic_with_names(&module), &text);
    assert_eq!((manifest_again, module.files.carried), (manifest, files));
});

fn unsealed(sections: &[&[u8]]) -> Vec<u8> {
    let mut plan = [MAGIC, &1_u32.to_le_bytes()].concat();
    plan.extend(crc32c::crc32c(&plan).to_le_bytes());
    let numbers = [0, sections.len()].into_iter().chain(sections.iter().map(|all| all.len()));
    plan.extend(numbers.flat_map(|number| (number as u64).to_le_bytes()));
    for section in sections {
        plan.resize(plan.len().next_multiple_of(64), 0);
        plan.extend(*section);
    }
    plan
}

fn sealed(mut plan: Vec<u8>) -> Vec<u8> {
    let length = plan.len() as u64 + 4;
    if let Some(stated) = plan.get_mut(16..24) {
        stated.copy_from_slice(&length.to_le_bytes());
    }
    plan.extend(crc32c::crc32c(&plan).to_le_bytes());
    plan
}
