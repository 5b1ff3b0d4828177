//! Text that is deep, or small but stands for something huge.

use devplace_ir::{ElementsData, Form, MAX_NESTING, print};

use crate::{attribute, find, load, try_load};

/// The text before all levels, and that which opens each of them.
const NESTINGS: [(&str, &str); 8] = [
    ("", r#""a.b"() ({"#),
    ("", "module {"),
    ("", "stablehlo.while() cond {"),
    ("", "tf_executor.island wraps "),
    ("#a = ", "[{a = "),
    ("!a = ", "tuple<"),
    ("!a = ", "tensor<1xi1, #tf_type.func<@f, {a = "),
    ("#a = loc(", r#""name"("#),
];

fn on_a_small_stack(run: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(1 << 20).spawn(run).unwrap().join().unwrap();
}

#[test]
fn deep_text_is_refused_within_a_small_stack() {
    on_a_small_stack(|| {
        for (start, open) in NESTINGS {
            let text = [start, &open.repeat(100_000)].concat();
            let error = try_load(&text).map(drop).unwrap_err();
            assert_eq!(error.message(), "the text nests more than 128 levels deep", "{open}");
        }
    });
}

#[test]
fn the_deepest_text_is_read_verified_and_printed() {
    on_a_small_stack(|| {
        let text = "module {".repeat(MAX_NESTING) + &"}".repeat(MAX_NESTING);
        assert_eq!(print(&load(&text), Form::Custom).lines().count(), 2 * MAX_NESTING);
    });
}

/// Aliases from `#a0` up, each made from the one before by `wrap`.
fn aliases(count: usize, first: &str, wrap: impl Fn(String) -> String) -> String {
    let line = |index| format!("#a{index} = {}\n", wrap(format!("#a{}", index - 1)));
    format!("#a0 = {first}\n{}", (1..=count).map(line).collect::<String>())
}

#[test]
fn aliases_cannot_get_round_the_limits() {
    let refusal = |text: String| try_load(&text).map(drop).unwrap_err().message().to_owned();
    assert!(refusal(aliases(1000, "1", |a| format!("[{a}]"))).contains("levels deep"));
    assert!(refusal(aliases(40, "1", |a| format!("[{a}, {a}]"))).contains("too large"));
    assert!(
        refusal(aliases(40, "1", |a| format!("[{{x = {a}}}, {{x = {a}}}]"))).contains("too large")
    );
    assert!(refusal(aliases(40, "1", |a| format!("#b.c<{a}, {a}>"))).contains("too large"));
}

#[test]
fn a_huge_location_keeps_its_name() {
    on_a_small_stack(|| {
        let frames = aliases(20_000, r#"loc("node")"#, |a| format!("loc(callsite({a} at {a}))"));
        let module = load(&(frames + r#""a.b"() : () -> () loc(#a20000)"#));
        assert_eq!(find(&module, "a.b").location.name(), Some("node"));
    });
}

#[test]
fn a_huge_splat_stays_one_element() {
    let text = "dense<7> : tensor<1000000000000x1000000000000xi32>";
    let constant = attribute(text);
    assert_eq!(constant.as_elements().unwrap().data, ElementsData::Numbers(vec![7_i32].into()));
    assert_eq!(constant.to_string(), text);
}

#[test]
fn a_count_in_the_text_cannot_ask_for_endless_results() {
    for op in [
        "tf_executor._SwitchN %x, %x of 4000000000 : tensor<i32>",
        "tf_device.replicate {n = 2000000000 : i32} { tf_device.return %x : tensor<i32> }",
        "%y:4000000000 = stablehlo.abs %x : tensor<i32>",
    ] {
        assert!(try_load(&format!("func @f(%x: tensor<i32>) {{\n{op}\nreturn\n}}")).is_err());
    }
}
