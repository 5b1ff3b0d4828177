#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    devplace_fuzz::check(devplace_formats::tflite::read("input", input.to_vec().into()));
});
