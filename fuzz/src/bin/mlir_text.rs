#![no_main]

use devplace_diagnostic::Source;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let source = Source::new("input", String::from_utf8_lossy(input).into());
    devplace_ir::parse_chunks(&source).into_iter().for_each(devplace_fuzz::check);
});
