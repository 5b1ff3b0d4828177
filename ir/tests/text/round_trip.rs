//! What is printed is spelt as MLIR spells it, and reads back as the same program.

use devplace_ir::{Attribute, Form, Module, Op, Type, print};

use crate::{PROGRAMS, attribute, load};

#[test]
fn programs_print_as_they_were_written() {
    for program in PROGRAMS {
        assert_eq!(print(&load(program), Form::Custom), program);
    }
}

#[test]
fn the_generic_form_holds_the_same_program() {
    for program in PROGRAMS {
        let generic = print(&load(program), Form::Generic);
        assert!(!generic.contains(" = stablehlo.") && !generic.contains("return %"), "{generic}");
        let custom = print(&load(&generic), Form::Custom);
        assert_eq!(print(&load(&custom), Form::Generic), generic);
    }
}

#[test]
fn the_generic_form_numbers_the_last_function_first() {
    let module = load("func @a(%x: i1) { return }\nfunc @b(%y: i1) -> i1 { return %y : i1 }");
    let expected = r#""builtin.module"() ({
  "func.func"() <{function_type = (i1) -> (), sym_name = "a"}> ({
  ^bb0(%arg1: i1):
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (i1) -> i1, sym_name = "b"}> ({
  ^bb0(%arg0: i1):
    "func.return"(%arg0) : (i1) -> ()
  }) : () -> ()
}) : () -> ()
"#;
    assert_eq!(print(&module, Form::Generic), expected);
}

#[test]
fn an_op_that_its_syntax_cannot_say_is_printed_in_the_generic_form() {
    for op in [
        r#""stablehlo.iota"() <{iota_dimension = 0 : i32}> : () -> tensor<2xf32>"#,
        r#""stablehlo.iota"() : () -> tensor<2xf32>"#,
        r#""stablehlo.iota"() <{iota_dimension = 0 : i64, new}> : () -> tensor<2xf32>"#,
        r#""arith.constant"() <{value = 1 : i8}> : () -> i32"#,
    ] {
        let printed = print(&load(op), Form::Custom);
        assert!(printed.contains(op), "{printed}");
    }
}

#[test]
fn an_attribute_does_not_take_the_type_of_its_op() {
    let op = r#""stablehlo.cholesky"(%0) <{lower = #a.b}> : (tensor<1x1xf32>) -> tensor<1x1xf32>"#;
    let text = format!("%0 = stablehlo.iota dim = 0 : tensor<1x1xf32>\n%1 = {op}");
    let printed = print(&load(&text), Form::Custom);
    assert!(printed.contains(op), "{printed}");
}

#[test]
fn a_type_whose_scale_is_no_number_equals_itself() {
    let ty = "tensor<2x!quant.uniform<i8:f32, 0x7FF8000000000000>>";
    let text = format!("func @f(%x: {ty}) -> {ty} {{ return %x : {ty} }}");
    assert_eq!(print(&load(&text), Form::Custom).matches(ty).count(), 3);
}

#[test]
fn an_island_wraps_only_what_came_from_one_place() {
    let island = |location: &str| {
        let text = format!(
            r#"tf_executor.graph {{
                 tf_executor.island {{
                   "tf.NoOp"() : () -> () {location}
                   tf_executor.yield {location}
                 }} {location}
               }}"#
        );
        print(&load(&text), Form::Custom)
    };
    assert!(!island("").contains("wraps"));
    assert!(island(r#"loc("node")"#).contains("wraps"));
}

#[test]
fn a_built_op_prints_its_properties_as_such() {
    let mut module = Module::new();
    let results = vec![module.add_value(Type::scalar_tensor(Type::signless(8)))];
    let mut op = Op { name: "tf.Const".into(), results, ..Op::default() };
    op.attributes.insert("value", attribute("dense<3> : tensor<i8>"));
    op.set_attribute("device", Attribute::string("cpu"));
    let (op, body) = (module.add_op(op), module.body());
    module[body].ops.push(op);
    let expected = r#"%cst = "tf.Const"() <{value = dense<3> : tensor<i8>}> {device = "cpu"} :"#;
    assert!(print(&module, Form::Custom).contains(expected));
}

#[test]
fn attributes_print_as_in_mlir() {
    for (written, printed) in [
        ("0.1 : f32", "1.000000e-01 : f32"),
        ("0.9 : f32", "0.899999976 : f32"),
        ("1.0e-6 : f32", "9.99999997E-7 : f32"),
        ("16777216.0 : f32", "0x4B800000 : f32"),
        ("3.40282347e38 : f32", "3.40282347E+38 : f32"),
        ("-0.0 : f16", "-0.000000e+00 : f16"),
        ("0.3 : bf16", "3.007810e-01 : bf16"),
        ("0x7FA00001 : f32", "0x7FA00001 : f32"),
        ("3.141592653589793", "3.1415926535897931 : f64"),
        ("255 : i8", "-1 : i8"),
        ("18446744073709551615 : ui64", "18446744073709551615 : ui64"),
        ("1 : i1", "true"),
        ("[1, 2 : i32, 0.5, unit]", "[1, 2 : i32, 5.000000e-01, unit]"),
        (r#"{"b c" = @x::@"y z", a}"#, r#"{a, "b c" = @x::@"y z"}"#),
        (r#""é\n""#, r#""\C3\A9\0A""#),
        ("dense<[2, 2]> : tensor<2xi32>", "dense<2> : tensor<2xi32>"),
        ("dense<[-8, 7]> : tensor<2xi4>", "dense<[-8, 7]> : tensor<2xi4>"),
        ("dense<[[]]> : tensor<1x0xi32>", "dense<> : tensor<1x0xi32>"),
        (r#"dense<"0x0100FFFF"> : tensor<2x1xi16>"#, "dense<[[1], [-1]]> : tensor<2x1xi16>"),
        (
            "dense<(1., 2.)> : tensor<complex<f16>>",
            "dense<(1.000000e+00,2.000000e+00)> : tensor<complex<f16>>",
        ),
        ("!quant.uniform<u8<0:255>:f32, 0.5:0>", "!quant.uniform<u8:f32, 5.000000e-01>"),
        (
            "!quant.uniform<i4<-7:7>:f32:1, {2.0:-3}>",
            "!quant.uniform<i4<-7:7>:f32:1, {2.000000e+00:-3}>",
        ),
        ("tensor<2 x !tf.f32ref>", "tensor<2x!tf_type.f32ref>"),
        ("#acme.list<1, // one\n  2>", "#acme.list<1, 2>"),
    ] {
        assert_eq!(attribute(written).to_string(), printed);
    }
}

#[test]
fn more_than_a_hundred_numbers_print_as_bytes() {
    let constant = |count: u8| {
        let values: Vec<_> = (0..count).collect();
        attribute(&format!("dense<{values:?}> : tensor<{count}xi8>")).to_string()
    };
    assert!(constant(100).starts_with("dense<[0, 1, 2"));
    assert!(constant(101).starts_with("dense<\"0x000102030405060708090A"));
}

#[test]
fn every_float_reads_back_as_its_bits() {
    let mut random = fastrand::Rng::with_seed(7);
    for (ty, bits) in [("f64", 64), ("f32", 32), ("f16", 16), ("bf16", 16), ("f8E4M3FN", 8)] {
        for _ in 0..40 {
            let values: Vec<_> =
                (0..100).map(|_| format!("{:#x}", random.u64(..) >> (64 - bits))).collect();
            let constant = attribute(&format!("dense<[{}]> : tensor<100x{ty}>", values.join(",")));
            assert_eq!(attribute(&constant.to_string()), constant);
        }
    }
}
