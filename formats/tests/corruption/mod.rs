//! Damaged copies of a file, which a reader must survive.

use devplace_diagnostic::Diagnostic;
use devplace_ir::{Form, Module, print, verify};
use devplace_tensor::Bytes;

/// Gives `read` every truncation of `file`, and seeded changes to its bits and bytes. What it does
/// not refuse must be safe to verify, and to print once verified.
pub fn survives(read: fn(&str, Bytes) -> Result<Module, Diagnostic>, file: &[u8]) {
    const CHANGED_COPIES: usize = 1500;
    let is_refused = |copy: Vec<u8>| match read("damaged", copy.into()) {
        Ok(module) => verify(&module).map(|()| print(&module, Form::Custom)).is_err(),
        Err(error) => {
            assert!(error.message().contains("`damaged`"), "{error}");
            true
        }
    };
    let truncations = (0..file.len()).filter(|&length| is_refused(file[..length].to_vec()));
    assert!(truncations.count() > file.len() / 2);

    let mut random = fastrand::Rng::with_seed(7);
    let changed = (0..CHANGED_COPIES).map(|_| {
        let mut copy = file.to_vec();
        for _ in 0..random.usize(1..=3) {
            let change = if random.bool() { 1 << random.u8(..8) } else { random.u8(1..) };
            copy[random.usize(..file.len())] ^= change;
        }
        copy
    });
    let refused = changed.map(is_refused).filter(|&refused| refused).count();
    assert!((1..CHANGED_COPIES).contains(&refused), "{refused} were refused");
}
