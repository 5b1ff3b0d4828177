//! The manual and the architecture page, against the product.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const BINARY: &str = env!("CARGO_BIN_EXE_devplace");

/// Stands for every model that the manual names.
const MODEL: &str = r#"!t = tensor<?x128xf32>
func.func @main(%x: !t) -> (!t, !t) attributes {tf.entry_function = {inputs = "x", outputs = "a,b"}} {
  %a = "tf.Neg"(%x) : (!t) -> !t
  %b = "tf.Exp"(%a) : (!t) -> !t
  return %a, %b : !t, !t
}"#;

/// Makes of it the files that the manual's commands read.
const PREPARE: &str = "cp model model.mlir
devplace place model --emit graph.pb
for name in saved_model classifier path/to/saved_model; do devplace place model --emit $name; done
sed s/a,b/x,y/ model > renamed.mlir
devplace run renamed.mlir --random-inputs --shape x=8x128 --output x=batch.npz --output y=x.npy";

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(root().join(path)).unwrap()
}

fn pages() -> impl Iterator<Item = PathBuf> {
    let files =
        [".", "docs"].into_iter().flat_map(|folder| root().join(folder).read_dir().unwrap());
    files.map(|file| file.unwrap().path()).filter(|path| path.extension() == Some("md".as_ref()))
}

/// The pieces between pairs of `mark`.
fn between<'a>(text: &'a str, mark: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(mark).skip(1).step_by(2)
}

/// As GitHub makes them of headings.
fn anchors(page: &str) -> Vec<String> {
    let prose = page.split("```").step_by(2).flat_map(str::lines);
    let headings = prose.filter(|line| line.starts_with('#'));
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
    };
    headings.map(anchor).collect()
}

#[test]
fn links_lead_somewhere() {
    let mut count = 0;
    for page in pages() {
        let text = read(&page);
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_anchor = || anchors(&read(&target)).iter().any(|own| own == anchor);
            assert!(target.exists() && (anchor.is_empty() || has_anchor()), "{link} in {page:?}");
            count += 1;
        }
    }
    assert!(count > 0);
}

#[cfg(unix)]
#[test]
fn commands_run() {
    let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), env!("PATH"));
    let mut count = 0;
    for page in pages() {
        let text = read(&page);
        let scripts = between(&text, "```").filter_map(|block| block.strip_prefix("sh\n"));
        let lines = scripts.flat_map(str::lines).filter(|line| line.starts_with("devplace "));
        let script = lines.collect::<Vec<_>>().join("\n");
        if script.is_empty() {
            continue;
        }
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("model"), MODEL).unwrap();
        let tflite = root().join("formats/tests/tflite/quantized.tflite");
        fs::copy(tflite, folder.path().join("model.tflite")).unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-exc", &format!("{PREPARE}\n{script}")]).env("PATH", &path);
        let output = shell.current_dir(&folder).output().unwrap();
        assert!(output.status.success(), "{page:?}:\n{}", String::from_utf8_lossy(&output.stderr));
        count += 1;
    }
    assert!(count > 0);
}

fn flags(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_ascii_lowercase() && c != '-');
    words
        .filter(|word| word.starts_with("--") && !word.ends_with('-') && *word != "--help")
        .collect()
}

#[test]
fn the_page_of_commands_has_each_flag_and_no_other() {
    let help = |command: &str| {
        let output = Command::new(BINARY).args(command.split_whitespace()).arg("-h").output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    let (overview, page, mut all) = (help(""), read("docs/commands.md"), String::new());
    let listing = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands = listing.map_while(|line| line.split_whitespace().next());
    for command in commands.filter(|&command| command != "help") {
        assert!(page.contains(&format!("`devplace {command}")), "{command}");
        all += &help(command);
    }
    assert_eq!(flags(&all), flags(&page));
}

#[test]
fn each_crate_uses_what_the_architecture_says() {
    let manifest = |folder: &str| {
        let folder = if folder == "src" { "." } else { folder };
        read(Path::new(folder).join("Cargo.toml")).parse::<toml::Table>().unwrap()
    };
    let (workspace, page) = (manifest("src"), read("ARCHITECTURE.md"));
    let members = workspace["workspace"]["members"].as_array().unwrap();
    for folder in members.iter().map(|member| member.as_str().unwrap()).chain(["src"]) {
        let row = page.lines().find(|line| line.starts_with(&format!("| `{folder}/` |")));
        let cell = row.expect(folder).rsplit('|').nth(1).unwrap();
        let manifest = manifest(folder);
        let used = manifest.get("dependencies").into_iter().flat_map(|all| all.as_table().unwrap());
        let used: BTreeSet<&str> = used
            .filter_map(|(name, _)| {
                name.strip_prefix("devplace-").or((name == "wgpu").then_some(name))
            })
            .filter(|name| !["diagnostic", "tensor"].contains(name))
            .collect();
        assert_eq!(between(cell, "`").collect::<BTreeSet<_>>(), used, "{folder}");
    }
}
