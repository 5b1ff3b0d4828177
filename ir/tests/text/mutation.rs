//! No damage to a program makes the parser, the verifier or the printer panic, and whatever is
//! still valid still survives printing.

use devplace_diagnostic::Source;
use devplace_ir::{Form, parse, print, verify};
use fastrand::Rng;

use crate::{PROGRAMS, load};

const ROUNDS: u64 = 4000;

const INSERTIONS: [&str; 24] = [
    "",
    "0",
    "-1",
    "99999999999999999999",
    "é",
    "\"",
    "\\",
    "\n",
    "//",
    ",",
    ":",
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    "<",
    ">",
    "%0",
    "#",
    "^bb1",
    "?",
    "loc(",
];

fn mutate(program: &str, random: &mut Rng) -> String {
    let mut words: Vec<_> = program.split_inclusive(|c: char| !c.is_alphanumeric()).collect();
    for _ in 0..random.usize(1..3) {
        let (at, other) = (random.usize(..words.len()), random.usize(..words.len()));
        match random.u8(..5) {
            0 => words[at] = INSERTIONS[random.usize(..INSERTIONS.len())],
            1 => words.insert(at, INSERTIONS[random.usize(..INSERTIONS.len())]),
            2 => words[at] = words[other],
            3 => drop(words.drain(at..words.len().min(at + random.usize(..12)))),
            _ => words.swap(at, at.saturating_sub(1)),
        }
    }
    words.concat()
}

#[test]
fn damaged_programs_are_refused_or_round_trip() {
    let generic = PROGRAMS.map(|program| print(&load(program), Form::Generic));
    let programs: Vec<_> = PROGRAMS.into_iter().chain(generic.iter().map(String::as_str)).collect();
    let mut valid = 0;
    for seed in 0..ROUNDS {
        let mut random = Rng::with_seed(seed);
        let text = mutate(programs[random.usize(..programs.len())], &mut random);
        let module = match parse(&Source::new("test.mlir", text)) {
            Ok(module) => module,
            Err(error) => {
                assert!(error.to_string().contains("test.mlir:"), "seed {seed}: {error}");
                continue;
            }
        };
        let [custom, generic] = [Form::Custom, Form::Generic].map(|form| print(&module, form));
        if verify(&module).is_ok() {
            valid += 1;
            assert_eq!(print(&load(&custom), Form::Generic), generic, "seed {seed}");
        }
    }
    assert!(valid > ROUNDS / 50, "only {valid} programs were still valid");
}
