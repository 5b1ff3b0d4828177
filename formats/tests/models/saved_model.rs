use devplace_ir::{Attribute, ElementsData};
use devplace_tensor::Tensor;

use super::*;

fn value(op: &Op) -> Tensor {
    op.attribute("value").and_then(|value| value.as_elements()?.to_tensor()).unwrap()
}

fn global<'a>(module: &'a Module, function: &str, variable: &str) -> &'a Op {
    let name = node(module, function, variable).attribute("_initial_value");
    symbol(module, name.and_then(Attribute::as_symbol).unwrap())
}

fn counting(shape: &[usize], first: usize) -> Tensor {
    Tensor::from_vec(shape, (first..).take(shape.iter().product()).map(|n| n as f32).collect())
}

fn initializers(module: &Module) -> Vec<&str> {
    let lists = module.top_level().iter().filter_map(|&op| module[op].attribute("initializers"));
    lists.flat_map(|list| list.as_array().unwrap()).filter_map(Attribute::as_symbol).collect()
}

fn constants(module: &Module, function: &str) -> Vec<Tensor> {
    nodes(module, function).into_iter().filter(|op| &*op.name == "tf.Const").map(value).collect()
}

fn asset_path(model: &Path) -> Tensor {
    let path = model.join("assets/colours.txt").canonicalize().unwrap();
    Tensor::from_strings(&[], [path.as_os_str().as_encoded_bytes()])
}

#[test]
fn each_signature_is_a_function_with_only_what_it_needs() {
    let module = read(&fixture("module")).unwrap();
    let classify = symbol(&module, "classify");
    assert!(shown(classify, "function_type").starts_with("(tensor<?x2xf32>) ->"));
    assert_eq!(shown(classify, "arg_attrs"), r#"[{tf_saved_model.index_path = ["x"]}]"#);
    assert!(
        shown(classify, "res_attrs").starts_with(r#"[{tf_saved_model.index_path = ["label"]}"#)
    );
    assert_eq!(nodes(&module, "classify").len(), 3, "two variables and a call");
    for op in walk(&module, &module[module.root()]) {
        assert!(!["tf.SaveV2", "tf.RestoreV2", "tf.Placeholder"].contains(&&*op.name));
        assert_ne!(op.symbol_name(), Some("unused"));
    }
}

#[test]
fn variables_have_their_saved_values() {
    let module = read(&fixture("module")).unwrap();
    assert_eq!(value(global(&module, "classify", "weights")), counting(&[2, 3], 0));
    let labels = Tensor::from_strings(&[3], ["cold", "", "warm"].map(str::as_bytes));
    assert_eq!(value(global(&module, "classify", "labels")), labels);

    let module = read(&fixture("sharded/saved_model.pb")).unwrap();
    assert_eq!(value(global(&module, "serving_default", "grid")), counting(&[3, 200], 0));

    let module = read(&fixture("partitioned")).unwrap();
    assert_eq!(value(global(&module, "serving_default", "rows/part_1")), counting(&[70, 2], 140));
}

#[test]
fn saved_tables_are_filled_before_the_models_own_initialiser_runs() {
    let module = read(&fixture("module")).unwrap();
    let [restore, init] = initializers(&module)[..] else { panic!("two initialisers") };
    let saved = [Tensor::from_strings(&[1], [&b"red"[..]]), Tensor::from_vec(&[1], vec![2.5f32])];
    assert_eq!(constants(&module, restore), saved);
    assert!(constants(&module, init).contains(&asset_path(&fixture("module"))));
    let table = nodes(&module, restore)[0];
    let used = node(&module, "serving_default", table.location.name().unwrap());
    assert_eq!(shown(table, "shared_name"), shown(used, "shared_name"));
    assert_ne!(shown(table, "shared_name"), "\"\"");
}

#[test]
fn an_asset_moves_with_its_model_and_must_stay_inside_it() {
    let (scratch, model) = copy_of("partitioned");
    let module = read(&model).unwrap();
    assert!(constants(&module, initializers(&module)[0]).contains(&asset_path(&model)));

    let outside = scratch.path().join("outside.txt");
    fs::rename(model.join("assets/colours.txt"), &outside).unwrap();
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(&outside, model.join("assets/colours.txt")).unwrap();
        assert_says(read(&model), &["colours.txt", "outside"]);
    }
    let file = model.join("saved_model.pbtxt");
    let text = fs::read_to_string(&file).unwrap();
    let packed = r#"value: "\n\016\n\014asset_path:0\022\013colours.txt""#;
    let expanded = "[type.googleapis.com/tensorflow.AssetFileDef] {
        tensor_info { name: 'asset_path:0' } filename: '../../outside.txt' }";
    fs::write(&file, text.replace(packed, expanded)).unwrap();
    assert_says(read(&model), &["../../outside.txt"]);
}

#[test]
fn without_its_variables_a_model_keeps_their_types() {
    let (_scratch, model) = copy_of("module");
    fs::remove_dir_all(model.join("variables")).unwrap();
    let module = read(&model).unwrap();
    let weights =
        global(&module, "classify", "weights").attribute("value").unwrap().as_elements().unwrap();
    assert_eq!((&weights.data, weights.shape()), (&ElementsData::Elided, vec![2, 3]));
}

#[test]
fn a_checkpoint_that_is_damaged_or_of_another_model_is_refused() {
    let (_scratch, model) = copy_of("sharded");
    let shard = model.join("variables/variables.data-00001-of-00003");
    let mut bytes = fs::read(&shard).unwrap();
    bytes[100] ^= 1;
    fs::write(&shard, &bytes).unwrap();
    assert_says(read(&model), &["data-00001-of-00003", "checksum", "grid"]);
    fs::write(&shard, &bytes[..100]).unwrap();
    assert_says(read(&model), &["data-00001-of-00003", "cut short"]);
    fs::remove_file(&shard).unwrap();
    assert_says(read(&model), &["data-00001-of-00003"]);
    copy_folder(&fixture("module/variables"), &model.join("variables"));
    assert_says(read(&model), &["variables.index", "grid", "another model"]);
}

#[test]
fn the_highest_version_of_a_serving_folder_wins() {
    let scratch = TempDir::new().unwrap();
    assert_says(read(scratch.path()), &["no saved_model.pb"]);
    copy_folder(&fixture("module"), &scratch.path().join("9"));
    copy_folder(&fixture("sharded"), &scratch.path().join("10"));
    symbol(&read(scratch.path()).unwrap(), "grid");
}

#[test]
fn an_xla_call_gets_a_function_for_the_cpu() {
    let module = read(&fixture("xla")).unwrap();
    let ops = walk(&module, &module[module.root()]);
    let call = ops.iter().find(|op| &*op.name == "tf.XlaCallModule").unwrap();
    let main = symbol(&module, call.attribute("_entry_function").unwrap().as_symbol().unwrap());
    assert_eq!(shown(main, "function_type"), "(tensor<3xf32>) -> tensor<3xf32>");
    assert_eq!(shown(call, "platforms"), r#"["CUDA", "CPU"]"#);
    assert_eq!(value(walk(&module, main)[1]), Tensor::from_vec(&[], vec![1i32]));
}
