//! The public API, as a program uses it.

use std::num::NonZeroUsize;
use std::sync::Arc;

use devplace::{
    DType, Error, ErrorKind, Model, Options, Outputs, Plan, Precision, Report, Session, Strategy,
    Tensor,
};

const SENTIMENT: &str = "configs/sentiment/model.mlir";
/// `classify` multiplies by `[[0, 1, 2], [3, 4, 5]]`; `serving_default` looks colours up in an asset.
const SAVED_MODEL: &str = "formats/tests/tensorflow/module";

fn on_cpu() -> Options {
    Options::new().devices(["CPU:0"])
}

fn offloaded() -> Options {
    Options::new().devices(["CPU:0", "GPU:0"]).strategy(Strategy::Offload)
}

fn from_text(text: &str) -> Model {
    let file = tempfile::Builder::new().suffix(".mlir").tempfile().unwrap();
    std::fs::write(&file, text).unwrap();
    Model::load(&file).unwrap()
}

fn scores(session: &Session, reviews: usize, length: usize) -> Vec<f32> {
    let words = ["great", "dull", "plot", "fun", "awful"].iter().cycle().take(reviews * length);
    let words = Tensor::from_strings([reviews, length], words).unwrap();
    session.call(&[("words", &words)]).unwrap()["scores"].as_slice().unwrap().into()
}

#[test]
fn its_types_can_be_shared_and_kept() {
    fn is_shareable<T: Send + Sync + std::fmt::Debug + 'static>() {}
    is_shareable::<(Model, Options, Plan, Report, Session, Outputs, Tensor, Error)>();
}

#[test]
fn threads_call_one_session_with_other_batch_sizes_and_lengths() {
    let model = Model::load(SENTIMENT).unwrap();
    let plan = model.compile(&offloaded().shape("words", [2, 3])).unwrap();
    for session in [model.session(&offloaded()), plan.session(&Options::new())] {
        let session = Arc::new(session.unwrap());
        let threads = [(1, 1), (7, 2), (3, 40), (0, 4)].map(|(reviews, length)| {
            let (session, model) = (session.clone(), model.clone());
            std::thread::spawn(move || {
                let alone = model.session(&on_cpu().shape("words", [reviews, length])).unwrap();
                let expected = scores(&alone, reviews, length);
                for got in (0..5).map(|_| scores(&session, reviews, length)) {
                    assert_eq!(got.len(), 2 * reviews);
                    assert!(got.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-5));
                }
            })
        });
        threads.into_iter().for_each(|thread| thread.join().unwrap());
    }
}

#[test]
fn a_model_tells_its_entries_and_converts_inputs() {
    let model = Model::load(SAVED_MODEL).unwrap();
    assert_eq!(model.entries(), ["classify", "serving_default"]);
    let options = on_cpu().entry("classify");
    let signature = model.signature(&options).unwrap();
    let x = &signature.inputs()[0];
    assert_eq!(
        (x.name(), x.dtype(), x.shape()),
        ("x", Some(DType::F32), Some(&[None, Some(2)][..]))
    );

    let x = Tensor::new([1, 2], vec![1_i64, 2]).unwrap();
    let outputs = model.session(&options).unwrap().call(&[("x", &x)]).unwrap();
    assert_eq!(outputs["scores"].as_slice::<f32>().unwrap(), [6.0, 9.0, 12.0]);
    assert!(outputs["label"].strings().unwrap().eq([&b"warm"[..]]));
    assert!(outputs.get("other").is_none());
}

#[test]
fn a_report_has_its_figures_and_reasons() {
    let model = Model::load(SENTIMENT).unwrap();
    let report = model.place(&offloaded().pin("scores/softmax", "cpu:0")).unwrap();
    assert_eq!(report.transfer_count(), Some(2));
    assert!(report.accelerator_share().is_some_and(|share| 0.0 < share && share < 1.0));
    assert!(report.predicted_time().is_some_and(|time| !time.is_zero()));
    assert!(report.explain("scores/softmax").unwrap().contains("is pinned to CPU:0"));
    assert_eq!(report.explain("softmin").unwrap_err().kind(), ErrorKind::Options);
}

#[test]
fn errors_have_the_kind_of_their_cause() {
    fn kind<T: std::fmt::Debug>(result: devplace::Result<T>) -> ErrorKind {
        result.unwrap_err().kind()
    }
    assert_eq!(kind(Model::load("configs")), ErrorKind::Model);
    assert_eq!(kind(Model::load("absent.json")), ErrorKind::Model);
    assert_eq!(kind(Plan::open("absent.plan")), ErrorKind::Io);
    assert_eq!(kind(Plan::open(SENTIMENT)), ErrorKind::DamagedPlan);

    let model = Model::load(SENTIMENT).unwrap();
    for options in [
        Options::new().devices([""; 0]),
        on_cpu().effort(f64::NAN),
        on_cpu().pin("nothing", "CPU:0"),
        on_cpu().shape("word", [1, 1]),
        on_cpu().threads(NonZeroUsize::MAX),
    ] {
        assert_eq!(kind(model.session(&options)), ErrorKind::Options, "{options:?}");
    }
    let refused = model.place(&offloaded().strict(true).pin("vocabulary/lower", "GPU:0"));
    let refused = refused.unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::Placement);
    assert!(refused.report().unwrap().to_string().contains("vocabulary/lower"));
    let plan = model.compile(&on_cpu()).unwrap();
    assert_eq!(kind(plan.session(&Options::new().precision(Precision::F16))), ErrorKind::Options);
    assert_eq!(kind(plan.save("Cargo.toml/a.plan")), ErrorKind::Io);

    let with_op = |op: &str| {
        from_text(&format!(
            "func.func @main(%x: tensor<?xi32>) -> tensor<?xi32> {{
               %0 = \"{op}\"(%x, %x) : (tensor<?xi32>, tensor<?xi32>) -> tensor<?xi32>
               return %0 : tensor<?xi32>
             }}"
        ))
    };
    assert_eq!(kind(with_op("own.op").compile(&on_cpu())), ErrorKind::Unsupported);
    let session = with_op("tf.FloorDiv").session(&on_cpu()).unwrap();
    let call = |tensor: devplace::Result<Tensor>| kind(session.call(&[("0", &tensor.unwrap())]));
    assert_eq!(call(Tensor::new([1], vec![0])), ErrorKind::Execution);
    assert_eq!(call(Tensor::new([1, 1], vec![1])), ErrorKind::Tensor);
    assert_eq!(call(Tensor::new([1], vec![0.5])), ErrorKind::Tensor);
    assert_eq!(kind(session.call(&[])), ErrorKind::Tensor);
    let bounded = with_op("tf.Mul").session(&on_cpu().memory_limit(1 << 16)).unwrap();
    let large = Tensor::new([1 << 20], vec![1; 1 << 20]).unwrap();
    assert_eq!(kind(bounded.call(&[("0", &large)])), ErrorKind::Limit);
    assert_eq!(kind(Tensor::new([2], vec![1])), ErrorKind::Tensor);
    assert_eq!(kind(Tensor::new([], vec![1]).unwrap().as_slice::<u32>()), ErrorKind::Tensor);
}

#[test]
fn a_plan_can_be_saved_over_the_file_that_it_maps() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.plan");
    Model::load(SAVED_MODEL).unwrap().compile(&on_cpu()).unwrap().save(&path).unwrap();
    let (first, plan) = (std::fs::read(&path).unwrap(), Plan::open(&path).unwrap());
    plan.save(&path).unwrap();
    assert!(std::fs::read(&path).unwrap() == first);
    let words = Tensor::from_strings([1], ["red"]).unwrap();
    let outputs = plan.session(&Options::new()).unwrap().call(&[("words", &words)]).unwrap();
    assert_eq!(outputs["price"].as_slice::<f32>().unwrap(), [2.5]);
}

#[test]
#[cfg(unix)]
fn a_model_reads_through_a_link_only_where_it_is_allowed() {
    let (folder, fixture) =
        (tempfile::tempdir().unwrap(), std::fs::canonicalize(SAVED_MODEL).unwrap());
    std::fs::copy(fixture.join("saved_model.pb"), folder.path().join("saved_model.pb")).unwrap();
    std::os::unix::fs::symlink(fixture.join("variables"), folder.path().join("variables")).unwrap();
    let refusal = Model::load(&folder).unwrap_err().to_string();
    assert!(refusal.contains("outside the model's folder"), "{refusal}");
    let model = Model::load_allowing(&folder, &[&fixture]).unwrap();
    assert!(model.entries().contains(&"classify"));
}
