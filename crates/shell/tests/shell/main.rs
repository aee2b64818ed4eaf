//! The crate's tests, through its public interface.

mod cases;
mod corpus;
#[cfg(unix)]
mod execution;
mod explanations;
mod generate;
mod installs;
mod limits;
#[cfg(unix)]
mod network;
mod plain;
mod properties;
mod rules;
#[cfg(unix)]
mod sandbox;
mod scratch;
mod sites;
mod splits;
mod surveys;

#[allow(dead_code, reason = "some of it is only for the build script")]
#[path = "../../build/notation.rs"]
mod notation;

use std::path::{Path, PathBuf};

use dryrun_shell::{Declared, Judgement};

fn judge(command: &str) -> Judgement {
    dryrun_shell::judge(command, &Declared::default())
}

fn fixture(name: &str) -> String {
    let path = in_crate("../../fixtures/shell").join(name);
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn in_crate(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Reports all failures of a table of cases at once.
#[track_caller]
fn assert_none(failures: impl IntoIterator<Item = String>) {
    let failures: Vec<_> = failures.into_iter().collect();
    let (count, list) = (failures.len(), failures.join("\n"));
    assert!(failures.is_empty(), "{count} failed:\n{list}");
}
