#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let read = devplace_formats::bytecode::read("input", input.to_vec().into());
    devplace_fuzz::check(read.and_then(devplace_fuzz::through_text));
});
