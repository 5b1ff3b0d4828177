//! Text that is refused, and where the error points.

use crate::{PROGRAMS, assert_refused, try_load};

#[test]
fn faulty_ops_are_named_with_their_line() {
    for (op, words) in [
        ("%0 = stablehlo.abs %nothing : tensor<f32>", "`%nothing` is not defined"),
        ("%0 = stablehlo.abs %x#1 : tensor<f32>", "`%x#1` is not defined"),
        ("%0 = stablehlo.abs %x : tensor<f16>", "tensor<f16> here, but tensor<f32> before"),
        ("%x = stablehlo.abs %x : tensor<f32>", "`%x` is defined twice"),
        ("%0:2 = stablehlo.abs %x : tensor<f32>", "has 1 results, but the text names 2"),
        ("%0 = acme.smooth %x : tensor<f32>", "--mlir-print-op-generic"),
        (r#""a.b"(%x) : () -> ()"#, "has 1 operands, but types for 0"),
        ("cf.br ^nowhere", "`^nowhere` is not defined"),
        (r#""a.b"() : () -> () loc(#lost)"#, "`#lost` is not defined"),
        (
            "%0 = stablehlo.transpose %x, axes = [] : (tensor<f32>) -> tensor<f32>",
            "expected `dims`",
        ),
        ("%0 = stablehlo.convolution(%x, %x) dim_numbers = [b, 1, f]", "each once"),
        ("tf_device.replicate([%x] as %y: tensor<f32>) {n = 2 : i32} {}", "an input has 1"),
    ] {
        assert_refused(&format!("func @f(%x: tensor<f32>) {{\n{op} // here\nreturn\n}}"), words);
    }
}

#[test]
fn faulty_attributes_are_named_with_their_line() {
    for (value, words) in [
        ("256 : i8", "not a value of type i8"),
        ("-1 : ui8", "not a value of type ui8"),
        ("1.5 : i32", "not a value of type i32"),
        ("0x1FFFF : f16", "not a value of type f16"),
        ("dense<[1, 2]> : tensor<3xi8>", "has 2 elements, but its type has 3"),
        ("dense<[[1], 2]> : tensor<2x1xi8>", "expected `[`"),
        ("dense<> : tensor<1xi8>", "expected a number"),
        ("dense<1> : tensor<?xi8>", "static shape"),
        (r#"dense<"0x010203"> : tensor<2xi16>"#, "3 bytes are not the size"),
        (r#"dense<"0x0G"> : tensor<1xi8>"#, "hexadecimal"),
        ("tensor<99999999999999999999xi8>", "63 bits"),
        ("tensor<2xfloat>", "`float` is not a type"),
        ("!missing", "`!missing` is not defined"),
        ("{a, a}", "two entries"),
        (r#""open"#, "no closing quote"),
        (r#""\q""#, "unknown escape"),
        ("#a.b<(]>", "expected `)`"),
        ("#stablehlo.gather<offset_dim = [0]>", "did you mean `offset_dims`?"),
    ] {
        assert_refused(&format!("module attributes {{\nx = {value} // here\n}} {{}}"), words);
    }
}

#[test]
fn a_resource_must_have_the_size_of_its_type() {
    let text = r#""a.b"() {x = dense_resource<w> : tensor<2xi16>} : () -> () // here
                  {-# dialect_resources: { builtin: { w: "0x0100000007" } } #-}"#;
    assert_refused(text, "the 1 bytes of this resource");
}

#[test]
fn a_value_of_one_function_is_not_found_in_the_next() {
    let text = "func @a() -> i1 {\nreturn %x : i1 // here\n}\nfunc @b(%x: i1) { return }";
    assert_refused(text, "`%x` is not defined");
}

#[test]
fn text_that_is_cut_anywhere_is_refused() {
    for program in PROGRAMS {
        for end in 1..program.trim_end().len() {
            let error = try_load(&program[..end]).map(drop).unwrap_err().to_string();
            assert!(error.contains("test.mlir:"), "{error}");
        }
    }
}
