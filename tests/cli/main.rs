//! The binary, as users run it.

mod advice;
mod archives;
mod auto;
mod compile;
mod confinement;
mod emit;
mod execution;
mod forms;
mod graph_def;
mod graphs;
mod interruptions;
mod jobs;
#[cfg(target_os = "linux")]
mod limits;
mod overrides;
mod placement;
mod plans;
mod refusals;
mod reports;
mod schemas;
mod tensorflow;
mod tpu;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// A folder to run commands in.
struct Folder(TempDir);

struct Outcome {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| std::fs::write(folder.path(name), text).unwrap());
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The path of each file and folder in it, with a file's bytes.
    fn contents(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let (mut all, mut pending) = (BTreeMap::new(), vec![self.path("")]);
        while let Some(path) = pending.pop() {
            pending
                .extend(path.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path()));
            all.insert(path.clone(), std::fs::read(path).unwrap_or_default());
        }
        all
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_str(&std::fs::read_to_string(self.path(name)).unwrap()).unwrap()
    }

    /// `$CONFIGS` in a word is the project's folder of that name.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_devplace"));
        let words = line
            .split_whitespace()
            .map(|word| word.replace("$CONFIGS", configs().to_str().unwrap()));
        command.args(words).current_dir(self.0.path());
        command
    }

    fn run(&self, line: &str) -> Outcome {
        Outcome::of(&mut self.command(line))
    }
}

fn configs() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("configs")
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/files").join(name)
}

impl Outcome {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    fn done(self) -> Self {
        assert_eq!(self.status, 0, "{}", self.stderr);
        self
    }

    #[track_caller]
    fn refused(self, words: &[&str]) -> Self {
        assert_eq!(self.status, 1, "{}{}", self.stdout, self.stderr);
        assert!(
            words.iter().all(|word| self.stderr.contains(word)),
            "{words:?} in {}",
            self.stderr
        );
        self
    }

    fn report(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}
