//! Placement by cost: models, profiled graphs and calibration.

use serde_json::{Value, json};

use crate::graphs::decisions;
use crate::{Folder, Outcome};

/// A slow CPU, and GPUs behind slow links.
fn topology(cpu: &str, gpus: &[&str]) -> String {
    let gpu = |(index, more)| {
        format!(
            "[[device]]\nname = 'GPU:{index}'\ncompute = '10 TFLOP/s'\nbandwidth = '500 GB/s'\n\
             launch = '10 us'\n{more}\n[[link]]\nbetween = ['CPU:0', 'GPU:{index}']\nlatency = '200 us'\n"
        )
    };
    let gpus: String = gpus.iter().enumerate().map(gpu).collect();
    format!("[[device]]\nname = 'CPU:0'\ncompute = '1 GFLOP/s'\n{cpu}\n{gpus}")
}

/// Layers named `m0`, `m1` and so on, each with 256 KiB of weights of its own.
fn layers(count: usize, rows: usize) -> String {
    let layer = |i: usize| {
        let weights: Vec<String> = (0..256 * 256).map(|n| format!("0.00{}", (n + i) % 7)).collect();
        let rows: Vec<String> = weights.chunks(256).map(|row| row.join(",")).collect();
        format!(
            "%w{i} = \"tf.Const\"() {{value = dense<[[{}]]> : !w}} : () -> !w loc(\"w{i}\")\n\
             %x{} = \"tf.MatMul\"(%x{i}, %w{i}) : (!t, !w) -> !t loc(\"m{i}\")\n",
            rows.join("],["),
            i + 1
        )
    };
    let body: String = (0..count).map(layer).collect();
    format!(
        "!t = tensor<{rows}x256xf32>\n!w = tensor<256x256xf32>\n\
         func.func @main(%x0: !t) -> !t {{\n{body}return %x{count} : !t\n}}"
    )
}

fn place(model: &str, topology: &str, flags: &str) -> Outcome {
    Folder::with(&[("m.mlir", model), ("t.toml", topology)])
        .run(&format!("place m.mlir --topology t.toml --format json {flags}"))
}

#[test]
fn an_op_that_does_no_work_gets_no_partition_of_its_own() {
    let model = r#"!t = tensor<512x512xf32>
    func.func @main(%x: !t) -> !t {
      %y = tf_executor.graph {
        %a, %first = tf_executor.island wraps "tf.MatMul"(%x, %x) : (!t, !t) -> !t
        %done = tf_executor.island(%first) wraps "tf.NoOp"() : () -> ()
        %b, %second = tf_executor.island(%done) wraps "tf.MatMul"(%a, %a) : (!t, !t) -> !t
        %c, %third = tf_executor.island wraps "tf.Identity"(%b) : (!t) -> !t
        tf_executor.fetch %c : !t
      }
      return %y : !t
    }"#;
    let report = place(model, &topology("", &[""]), "").done().report();
    assert_eq!(report["partitions"].as_array().unwrap().len(), 1, "{report:#}");
}

/// The devices of the ops whose names begin so.
fn devices(report: &Value, prefix: &str) -> Vec<String> {
    let named = decisions(report).into_iter().filter(|line| line.starts_with(prefix));
    named.map(|line| line.split(' ').nth(1).unwrap().into()).collect()
}

/// The plan's time, and then those of all-CPU, offload and the lower bound.
fn times(report: &Value) -> [Option<f64>; 4] {
    ["", "all_cpu_", "offload_", "lower_bound_"]
        .map(|whose| report["predicted"][format!("{whose}milliseconds")].as_f64())
}

const MIXED: &str = r#"!t = tensor<512x512xf32>
    !s = tensor<4xf32>
    func.func @main(%x: !t, %y: !s) -> (!t, !s) {
      %big = "tf.MatMul"(%x, %x) : (!t, !t) -> !t loc("big")
      %after = "tf.Relu"(%big) : (!t) -> !t loc("after")
      %small = "tf.Tanh"(%y) : (!s) -> !s loc("small")
      return %after, %small : !t, !s
    }"#;

#[test]
fn only_work_that_pays_for_its_transfers_is_offloaded() {
    let report = place(MIXED, &topology("", &[""]), "").done().report();
    assert_eq!(decisions(&report), ["big GPU:0 cost", "after GPU:0 cost", "small CPU:0 cost"]);
    let [auto, all_cpu, offload, bound] = times(&report).map(Option::unwrap);
    assert!(bound < auto && auto < offload && offload < all_cpu, "{}", report["predicted"]);
    let offloaded = place(MIXED, &topology("", &[""]), "--strategy offload").done().report();
    assert_eq!(times(&offloaded)[0], Some(offload));
    let pinned = place(MIXED, &topology("", &[""]), "--pin big=CPU:0").done().report();
    assert_eq!(decisions(&pinned)[0], "big CPU:0 pin");
}

#[test]
fn explain_prices_the_other_devices() {
    let folder = Folder::with(&[("m.mlir", MIXED), ("t.toml", &topology("", &["", ""]))]);
    let text = folder.run("explain m.mlir small --topology t.toml").done().stdout;
    // Two crossings of 200 us, and one submission of 10 us.
    for device in ["GPU:0", "GPU:1"] {
        assert!(
            text.contains(&format!("on {device} it would take 10 us and add 410 us")),
            "{text}"
        );
    }
}

#[test]
fn a_loop_counts_as_often_as_it_runs() {
    let model = |rounds: usize| {
        format!(
            r#"!t = tensor<64x64xf32>
            !i = tensor<i32>
            func.func @main(%x: !t) -> !t {{
              %zero = stablehlo.constant dense<0> : !i
              %one = stablehlo.constant dense<1> : !i
              %end = stablehlo.constant dense<{rounds}> : !i
              %r:2 = stablehlo.while(%i = %zero, %y = %x) : !i, !t cond {{
                %go = stablehlo.compare LT, %i, %end : (!i, !i) -> tensor<i1> loc("count")
                stablehlo.return %go : tensor<i1>
              }} do {{
                %j = stablehlo.add %i, %one : !i loc("count_on")
                %z = stablehlo.multiply %y, %y : !t loc("square")
                stablehlo.return %j, %z : !i, !t
              }}
              return %r#1 : !t
            }}"#
        )
    };
    let placed = |rounds| place(&model(rounds), &topology("", &[""]), "").done().report();
    let (short, long) = (placed(2), placed(1000));
    assert_eq!([devices(&short, "square"), devices(&long, "square")], [["CPU:0"], ["GPU:0"]]);
    // The host reads the condition in every round, so the counter stays with it.
    assert_eq!(devices(&long, "count"), ["CPU:0"; 2]);
}

#[test]
fn a_model_too_large_for_one_accelerator_is_spread_and_runs() {
    let spread = topology("", &["memory = '700 KiB'"; 2]);
    let folder = Folder::with(&[("m.mlir", &layers(4, 64)), ("t.toml", &spread)]);
    let run = |flags: &str| {
        folder
            .run(&format!("run m.mlir --random-inputs --output 0=y.json --report r.json {flags}"))
            .done();
        let rows: Vec<Vec<f64>> = serde_json::from_value(folder.json("y.json")).unwrap();
        rows.concat()
    };
    let (expected, found) = (run("--devices CPU:0"), run("--topology t.toml"));
    assert!(expected.iter().zip(&found).all(|(a, b)| (a - b).abs() < 1e-5));
    let report = folder.json("r.json");
    assert_eq!(devices(&report, "m"), ["GPU:0", "GPU:0", "GPU:1", "GPU:1"]);
    assert_eq!((times(&report)[2], &report["run"]["kernels"]["cpu"]), (None, &json!(0)));
}

#[test]
fn a_model_that_fits_nowhere_is_refused_with_the_sizes() {
    let small = topology("memory = '400 KiB'", &["memory = '400 KiB'"]);
    let outcome = place(&layers(3, 1), &small, "").refused(&["400 KiB", "together", "800 KiB"]);
    assert_eq!(outcome.report()["errors"][0]["kind"], "out-of-memory");
}

#[test]
fn throughput_shares_the_work_that_latency_keeps_together() {
    let job =
        "model = 'm.mlir'\ntopology = 't.toml'\n[placement]\nobjective = 'throughput'\neffort = 2";
    let slow = topology("", &["", ""]).replace("10 TFLOP", "10 GFLOP");
    let folder = Folder::with(&[("m.mlir", &layers(2, 512)), ("t.toml", &slow), ("j.toml", job)]);
    let placed = |flags| folder.run(&format!("place j.toml --format json {flags}")).done().report();
    assert_eq!(devices(&placed(""), "m"), ["GPU:0", "GPU:1"]);
    assert_eq!(devices(&placed("--objective latency"), "m"), ["GPU:0", "GPU:0"]);
    assert_eq!(folder.run("place j.toml --effort -1").status, 2);
}

/// A chain of four nodes, of which the last two share a device, and only two fit an accelerator.
fn profiled() -> Value {
    let node = |id: u8| json!({"id": id, "cpuLatency": 100, "fpgaLatency": 10, "supportedOnFpga": 1, "size": 5});
    let edge =
        |(from, cost): (u8, f64)| json!({"sourceId": from, "destId": from + 2, "cost": cost});
    let (mut nodes, edges) = ([7, 5, 3, 1].map(node), [(1, 1.0), (3, 2.0), (5, 3.0)].map(edge));
    nodes[..2].iter_mut().for_each(|node| node["colorClass"] = json!(9));
    json!({"maxFPGAs": 3, "maxSizePerFPGA": 10, "maxCPUs": 1, "nodes": nodes, "edges": edges})
}

fn on_profiled(graph: &Value, line: &str) -> Outcome {
    Folder::with(&[("g.json", &graph.to_string())]).run(line)
}

#[test]
fn a_profiled_graph_is_placed_for_either_objective() {
    let time = |graph: &Value, objective: &str| {
        let line = format!("place g.json --format json --objective {objective}");
        (times(&on_profiled(graph, &line).done().report())[0].unwrap() * 1e6).round() / 1e6
    };
    let mut graph = profiled();
    assert_eq!([time(&graph, "throughput"), time(&graph, "latency")], [22.0, 44.0]);
    assert_eq!(time(&graph, "latency --pin 1=CPU:0"), 135.0);
    graph["nodes"][2]["supportedOnFpga"] = json!(false);
    assert_eq!([time(&graph, "throughput"), time(&graph, "latency")], [100.0, 133.0]);
    graph["maxSizePerFPGA"] = json!(100);
    on_profiled(&graph, "place g.json --strategy offload").refused(&["returns to it"]);
}

#[test]
fn a_bad_profiled_graph_is_refused_with_its_cause() {
    for (pointer, value, words) in [
        ("/nodes/0/cpuLatency", json!(-1), &["g.json:1:", "from 0 to"][..]),
        ("/nodes/0/supportedOnFpga", json!(2), &["g.json:1:", "0 or 1"]),
        ("/nodes/0", json!({"id": 7}), &["missing field `cpuLatency`"]),
        ("/nodes/0/id", json!(5), &["two nodes have the id 5"]),
        ("/edges/0/destId", json!(4), &["no node has the id 4"]),
        ("/edges/2/destId", json!(1), &["cycle"]),
        ("/edges/1/sourceId", json!(1), &["node 1 cost both"]),
        ("/maxFPGAs", json!(1_000_000_000), &["4096 devices"]),
    ] {
        let mut graph = profiled();
        *graph.pointer_mut(pointer).unwrap() = value;
        on_profiled(&graph, "place g.json").refused(words);
    }
    for line in ["run g.json", "place g.json --devices CPU:0", "place g.json --emit out.mlir"] {
        on_profiled(&profiled(), line).refused(&["profiled graph"]);
    }
}

#[test]
fn a_software_adapter_gets_no_work_unless_its_speeds_are_stated() {
    let folder = Folder::with(&[("m.mlir", MIXED)]);
    folder.run("run m.mlir --devices CPU:0,GPU:0 --random-inputs --report r.json").done();
    let report = folder.json("r.json");
    let is_software = report["devices"][1]["adapter"]["software"] == true;
    assert!(!is_software || devices(&report, "big") == ["CPU:0"]);
    let planned = folder.run("place m.mlir --devices CPU:0,GPU:0 --format json").done().report();
    assert_eq!(devices(&planned, "big"), ["GPU:0"]);
}

#[test]
fn calibration_prints_a_topology_with_every_speed() {
    let measured = Folder::with(&[]).run("devices --calibrate --devices CPU:0,GPU:0").done().stdout;
    let counts =
        ["compute", "bandwidth", "launch", "latency"].map(|key| measured.matches(key).count());
    assert_eq!(counts, [2, 3, 2, 1], "{measured}");
    place(MIXED, &measured, "").done();
}
