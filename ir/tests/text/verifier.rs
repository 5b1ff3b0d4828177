//! Modules that parse, but are not sound.

use crate::{assert_refused, load};

/// In a function of `%x: tensor<f32>` and `%p: tensor<i1>`, beside `@g`, which takes one of each.
#[track_caller]
fn assert_body_refused(body: &str, words: &str) {
    let text = format!(
        "!t = tensor<f32>\n!p = tensor<i1>\n!c = !tf_executor.control
         func private @g(!t, !p) -> !t
         func @f(%x: !t, %p: !p) {{\n{body}\nreturn\n}}"
    );
    assert_refused(&text, words);
}

#[test]
fn definitions_dominate_uses() {
    assert_body_refused(
        "%0 = stablehlo.abs %1 : !t // here\n%1 = stablehlo.abs %x : !t",
        "every path",
    );
    assert_body_refused("%0 = stablehlo.abs %0 : !t // here", "every path");
    assert_body_refused("func @inner() -> !t {\nreturn %x : !t // here\n}", "outside the function");
    let branches = |used| {
        format!(
            "func @f(%c: i1) -> i1 {{
               cf.cond_br %c, ^one, ^join
             ^join:
               return {used} : i1 // here
             ^one:
               %d = arith.constant true
               cf.br ^join
             }}"
        )
    };
    load(&branches("%c"));
    assert_refused(&branches("%d"), "every path");
}

#[test]
fn functions_agree_with_their_returns_and_calls() {
    assert_refused(
        "func @f() -> i1 {\nreturn // here\n}",
        "returns (), but the function returns (i1)",
    );
    assert_refused(
        "func @f() { // here\n%0 = arith.constant true\n}",
        "does not end in `func.return`",
    );
    assert_refused("func private @f()\nfunc private @f() // here", "`@f` a second time");
    for (body, words) in [
        ("return // here", "must be the last op"),
        ("%0 = call @h(%x) : (!t) -> !t // here", "`@h`, which is not defined"),
        ("%0 = call @g(%x, %x) : (!t, !t) -> !t // here", "the callee takes"),
        ("call @g(%x, %p) : (!t, !p) -> () // here", "the callee returns"),
        ("%0 = \"stablehlo.add\"(%x) : (!t) -> !t // here", "has 1 operands, but needs 2"),
        ("cf.br ^next(%x : !t) // here\n^next:", "its targets take"),
    ] {
        assert_body_refused(body, words);
    }
}

#[test]
fn control_flow_fits_its_regions_and_callees() {
    for (body, words) in [
        (r#"%0 = "tf.PartitionedCall"(%x) {f = @g} : (!t) -> !t // here"#, "its callee takes 2"),
        (r#""tf.If"(%p, %x, %p) {then_branch = @g} : (!p, !t, !p) -> () // here"#, "returns 1"),
        (r#"%0 = "tf.While"(%x) {body = @g} : (!t) -> !t // here"#, "attribute `cond`"),
        (
            r#"%0 = "tf.CaseRegion"(%p) ({ "tf.Yield"() : () -> () }) : (!p) -> !t // here"#,
            "0 results",
        ),
        (
            r#""stablehlo.case"(%p) ({ stablehlo.return %x : !t }) : (!p) -> () // here"#,
            "1 results",
        ),
        (
            r#""stablehlo.case"(%p) ({ tf_device.return }) : (!p) -> () // here"#,
            "`stablehlo.return` does",
        ),
        (
            r#""tf.IfrtCall"(%x, %x) {variable_arg_indices = [1, 0]} : (!t, !t) -> () // here"#,
            "rising",
        ),
        (r#""tf.IfrtCall"(%x) {variable_arg_indices = [1]} : (!t) -> () // here"#, "its operands"),
    ] {
        assert_body_refused(body, words);
    }
}

#[test]
fn tf_device_ops_fit_their_regions() {
    let replicate = |operands: &str, attributes: &str| {
        format!(
            r#""tf_device.replicate"(%x, {operands}) ({{ // here
               ^bb0(%each: !t): tf_device.return
               }}) {{operandSegmentSizes = array<i32: 2, 0>, {attributes}}} : (!t, {}) -> ()"#,
            operands.replace("%x", "!t").replace('%', "!")
        )
    };
    assert_body_refused(&replicate("%x", "n = 1"), "2 or more");
    assert_body_refused(&replicate("%x", "n = 3"), "2 replicated operands for 3 replicas");
    assert_body_refused(&replicate("%p", "n = 2"), "has tensor<i1> for its region's tensor<f32>");
    assert_body_refused(&replicate("%x", r#"n = 2, devices = {a = ["b"]}"#), "2 device names");
    for (body, words) in [
        (r#""tf_device.launch"() ({ tf_device.return }) : () -> () // here"#, "`device`"),
        (r#""tf_device.cluster"() ({}) : () -> () // here"#, "one block"),
        (r#""tf_device.cluster_func"() {func = @h} : () -> () // here"#, "not defined"),
        (
            r#""tf_device.parallel_execute"() ({ tf_device.return %x : !t }) : () -> !p // here"#,
            "result 0",
        ),
    ] {
        assert_body_refused(body, words);
    }
}

#[test]
fn executor_graphs_hold_only_sound_nodes() {
    assert_body_refused("tf_executor.island {} // here", "inside a `tf_executor.graph`");
    for (node, words) in [
        (r#""tf.NoOp"() : () -> ()"#, "put it in an island"),
        ("tf_executor.NextIteration.Source : !t", "has no sink"),
        (r#""tf_executor.island"(%x) ({ tf_executor.yield }) : (!t) -> !c"#, "1 data operands"),
        (
            r#""tf_executor.island"() ({ tf_executor.yield %x : !t }) : () -> (!p, !c)"#,
            "hands back",
        ),
        ("tf_executor.Switch %x, %x : (!t, !t) -> (!t, !t, !c)", "predicate"),
        ("tf_executor.Merge %x, %p : (!t, !p) -> (!t, tensor<i32>, !c)", "cannot pass tensor<i1>"),
        ("tf_executor.Merge %x : (!t) -> (tensor<!tf_type.f32ref>, tensor<i32>, !c)", "reference"),
        (r#""tf_executor.Exit"(%x) : (!t) -> (!t, !t)"#, "control token"),
    ] {
        assert_body_refused(&format!("tf_executor.graph {{\n{node} // here\n}}"), words);
    }
}

#[test]
fn saved_models_keep_their_rules() {
    let model = |ops: &str| {
        let text = format!(
            r#"!handle = tensor<!tf_type.resource<tensor<i8>>>
               module attributes {{$semantics}} {{
                 "$global_tensor"() {{sym_name = "v", type = tensor<i8>}} : () -> ()
                 func @serve(%v: !handle {{$bound_input = @v}}) attributes {{$exported_names = ["serve"]}} {{ return }}
                 {ops} // here
               }}"#
        );
        text.replace('$', "tf_saved_model.")
    };
    load(&model(""));
    let export = |arguments| {
        format!(r#"func @f({arguments}) attributes {{$exported_names = ["f"]}} {{ return }}"#)
    };
    for (ops, words) in [
        (export("%x: i1"), "on each argument"),
        (export("%x: i1 {$index_path = [0.5]}"), "strings and integers"),
        (export("%x: i1 {$bound_input = @v}"), "binds `@v` as i1"),
        (export("%x: !handle {$bound_input = @v}, %y: i1 {$index_path = []}"), "after a bound one"),
        (export("").replace("\"f\"", "\"serve\""), "repeats the exported name \"serve\""),
        ("func @f() { return }".into(), "private if not"),
        (r#""a.b"() {callee = @serve} : () -> ()"#.into(), "which is exported"),
        (r#""$session_initializer"() {initializers = [@v]} : () -> ()"#.into(), "not a function"),
        (r#""$global_tensor"() {type = tensor<?xi8>} : () -> ()"#.into(), "static shape"),
    ] {
        assert_refused(&model(&ops), words);
    }
}
