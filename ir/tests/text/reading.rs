//! What text becomes in memory.

use devplace_diagnostic::Source;
use devplace_ir::{Attribute, ElementsData, Form, Location, Type, parse_chunks, print};

use crate::{PROGRAMS, attribute, find, load};

fn bytes(constant: &Attribute) -> &[u8] {
    match &constant.as_elements().unwrap().data {
        ElementsData::Numbers(bytes) => bytes,
        other => panic!("{other:?}"),
    }
}

#[test]
fn custom_syntax_gives_the_generic_properties() {
    let module = load(PROGRAMS[0]);
    let ints = |op, name| find(&module, op).properties.get(name).unwrap().to_ints().unwrap();
    assert_eq!(ints("stablehlo.slice", "start_indices"), [0, 1]);
    assert_eq!(ints("stablehlo.slice", "strides"), [1, 2]);
    assert_eq!(ints("stablehlo.convolution", "padding"), [0, 1, 0, 1]);
    assert_eq!(ints("stablehlo.convolution", "window_reversal"), [0, 1]);

    let field = |op, name, field| find(&module, op).attribute(name).unwrap().field(field).unwrap();
    let conv = |name| field("stablehlo.convolution", "dimension_numbers", name);
    assert_eq!(conv("input_feature_dimension").as_int(), Some(3));
    assert_eq!(conv("kernel_input_feature_dimension").as_int(), Some(2));
    assert_eq!(conv("output_spatial_dimensions").to_ints(), Some(vec![1, 2]));
    let batching =
        field("stablehlo.dot_general", "dot_dimension_numbers", "rhs_batching_dimensions");
    assert_eq!(batching.to_ints(), Some(vec![1]));
    assert_eq!(
        field("stablehlo.gather", "dimension_numbers", "offset_dims").to_ints(),
        Some(vec![])
    );
    let direction = find(&module, "stablehlo.compare").attribute("comparison_direction").unwrap();
    assert_eq!(*direction, attribute("#stablehlo<comparison_direction GE>"));
}

#[test]
fn short_forms_get_their_regions() {
    for (program, owner, names) in [
        (0, "stablehlo.reduce", ["stablehlo.maximum", "stablehlo.return"]),
        (1, "tf_executor.island", ["tf.Neg", "tf_executor.yield"]),
    ] {
        let module = load(PROGRAMS[program]);
        let block = module.only_block(&find(&module, owner).regions[0]).unwrap();
        let [inner, last] = [0, 1].map(|index| &module[block.ops[index]]);
        assert_eq!([&*inner.name, &*last.name], names);
        assert_eq!(last.operands, inner.results);
    }
}

#[test]
fn replicated_inputs_come_before_packed_ones() {
    let module = load(
        "func @f(%a: i1, %b: i1, %c: i8) {
           tf_device.replicate(%c as %all: i8, [%a, %b] as %each: i1) {n = 2 : i32} {}
           return
         }",
    );
    let expected = "replicate([%arg0, %arg1] as %arg3: i1, %arg2 as %arg4: i8)";
    assert!(print(&module, Form::Custom).contains(expected));
}

#[test]
fn older_spellings_and_line_ends_mean_the_same() {
    let old = "!words = type tensor<2x!tf.string>\r\nfunc @f(%x: !words) {\r\n  \
               call @f(%x) : (!words) -> () // again\r\n  \
               \"tf.Const\"() {value = dense<1> : tensor<i8>} : () -> tensor<i8>\r\n  return\r\n}";
    let new = r#"module { func.func @f(%x: tensor<2x!tf_type.string>) {
                   func.call @f(%x) : (tensor<2x!tf_type.string>) -> ()
                   %0 = "tf.Const"() <{value = dense<1> : tensor<i8>}> : () -> tensor<i8>
                   func.return } }"#;
    assert_eq!(print(&load(old), Form::Generic), print(&load(new), Form::Generic));
    assert!(find(&load(old), "tf.Const").attributes.is_empty());
}

#[test]
fn a_function_attribute_is_a_symbol() {
    assert_eq!(attribute("#tf_type.func<@body, {n = 1}>").as_symbol(), Some("body"));
}

#[test]
fn aliases_are_written_out_inside_unknown_attributes() {
    let module =
        load("#two = 2 : i8\n!bit = i1\n\"a.b\"() {x = #a.c<#two, !bit, #a.d>} : () -> ()");
    assert_eq!(find(&module, "a.b").attribute("x").unwrap().to_string(), "#a.c<2 : i8, i1, #a.d>");
}

#[test]
fn locations_may_be_defined_before_or_after() {
    let module = load(
        r#"#file = loc("net.py":3:4 to 5:6)
           "a.first"() : () -> () loc(#file)
           tf_executor.graph { tf_executor.island wraps "tf.NoOp"() : () -> () loc(#node) }
           #node = loc(fused<"why">["NoOp:", callsite("step@train"(#file) at unknown)])"#,
    );
    let file = Location::File { path: "net.py".into(), line: 3, column: 4 };
    assert_eq!(find(&module, "a.first").location, file);
    assert_eq!(find(&module, "tf.NoOp").location.name(), Some("step"));
    assert_eq!(find(&module, "tf_executor.island").location.name(), Some("step"));
}

#[test]
fn booleans_in_hexadecimal_are_bits_or_bytes() {
    let expected = [1, 0, 1, 0, 0, 0, 0, 0, 1];
    assert_eq!(bytes(&attribute(r#"dense<"0x0501"> : tensor<9xi1>"#)), expected);
    assert_eq!(bytes(&attribute(r#"dense<"0x010001000000000001"> : tensor<9xi1>"#)), expected);
}

#[test]
fn resources_are_found_after_the_ops_and_shared() {
    let module = load(
        r#"func.func private @f() attributes {a = dense_resource<w.0> : tensor<2xi16>,
               b = dense_resource<w.0> : tensor<4xi8>, c = dense_resource<__elided__> : tensor<9xf32>}
           func.func private @g()
           {-# dialect_resources: { builtin: { w.0: "0x0200000001000200" } } #-}"#,
    );
    let value = |name| find(&module, "func.func").attribute(name).unwrap();
    assert_eq!(value("a").to_ints(), Some(vec![1, 2]));
    assert!(std::ptr::eq(bytes(value("a")), bytes(value("b"))));
    assert_eq!(value("c").as_elements().unwrap().data, ElementsData::Elided);
}

#[test]
fn a_value_may_be_used_first_in_an_unknown_region() {
    let module = load(
        r#""a.graph"() ({ %0 = "a.x"(%1) : (i8) -> i1  %1 = "a.y"(%0) : (i1) -> i8 }) : () -> ()"#,
    );
    assert_eq!(find(&module, "a.x").operands, find(&module, "a.y").results);
    assert_eq!(*module.type_of(find(&module, "a.x").operands[0]), Type::signless(8));
}

#[test]
fn an_op_without_operands_leaves_the_next_line_alone() {
    let module = load(
        "tf_executor.graph {
           %a = tf_executor.ControlTrigger
           %b = tf_executor.ControlTrigger
             %a
         }",
    );
    assert!(find(&module, "tf_executor.ControlTrigger").operands.is_empty());
}

#[test]
fn chunks_are_read_apart_and_keep_their_lines() {
    let text =
        "#a = 1\n\"a.b\"() : () -> ()\n// -----\n\n  // -----\r\n\"a.c\"() {x = #a} : () -> ()\n";
    let chunks = parse_chunks(&Source::new("all.mlir", text.into()));
    let [Ok(first), Ok(second), Err(third)] = &chunks[..] else { panic!("{chunks:?}") };
    assert_eq!((first.top_level().len(), second.top_level().len()), (1, 0));
    assert!(third.to_string().contains("all.mlir:6:"), "{third}");
}
