//! Each input is tried as .npy, JSON, .npz and safetensors.

#![no_main]

use devplace_tensor::{Archive, DType, Tensor, json, npy};

const TYPES: [DType; 6] =
    [DType::Bool, DType::I8, DType::U64, DType::F16, DType::F64, DType::String];
const ARCHIVES: [Archive; 2] = [Archive::Npz, Archive::Safetensors];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    npy::read(input.into()).iter().for_each(check);
    if let Ok(value) = serde_json::from_slice(input) {
        TYPES.iter().flat_map(|&dtype| json::read(&value, dtype)).for_each(|read| check(&read));
    }
    for archive in ARCHIVES {
        let keys = archive.keys(input).unwrap_or_default();
        keys.iter().flat_map(|key| archive.tensor(input, key)).for_each(|read| check(&read));
    }
});

/// It converts or is refused, and what is written of it reads back the same.
fn check(tensor: &Tensor) {
    for converted in TYPES.iter().flat_map(|&dtype| tensor.convert(dtype)) {
        assert_eq!(converted.shape(), tensor.shape());
    }
    // JSON does not keep the shape of an empty tensor.
    if let Some(Ok(text)) = (!tensor.is_empty()).then(|| json::write(tensor)) {
        let value = serde_json::from_slice(&text).unwrap();
        assert_eq!(json::read(&value, tensor.dtype()).as_ref(), Ok(tensor));
    }
    // JSON alone holds strings, and NumPy has no bf16.
    if ![DType::String, DType::BF16].contains(&tensor.dtype()) {
        for archive in ARCHIVES {
            let bytes = archive.encode(&[("x", tensor)]).unwrap();
            assert_eq!(&archive.tensor(&bytes, "x").unwrap(), tensor);
        }
    }
}
