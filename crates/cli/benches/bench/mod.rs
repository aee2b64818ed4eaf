//! A scratch project for a benchmark.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use agent_dryrun::{Call, DryRunHooks, Environment};
use dryrun_plan::State;
use serde_json::Value;

pub const DRYRUN: &str = env!("CARGO_BIN_EXE_dryrun");

pub struct Bench {
    pub top: PathBuf,
    pub root: PathBuf,
    _folder: tempfile::TempDir,
}

impl Bench {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        std::fs::create_dir(top.join("project")).unwrap();
        Self { root: top.join("project"), top, _folder: folder }
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(&self.root).env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", &self.top).env("AGENT_DRY_RUN_HOME", self.top.join("state"));
        command
    }

    /// Makes these calls the open plan, without a process and a sync for each.
    pub fn hold(&self, calls: impl Iterator<Item = (&'static str, Value)>) {
        let builder = || {
            DryRunHooks::builder()
                .environment(Environment::default())
                .project(&self.root)
                .on_dry_run(|_, _, _| {})
        };
        let in_memory = builder().build();
        for (number, (tool, input)) in calls.enumerate() {
            assert!(
                !in_memory
                    .decide(
                        &Call::new(tool, input).with_id(number.to_string()).in_folder(&self.root)
                    )
                    .runs()
            );
        }
        // One real call opens the conversation's plan, whose file is then replaced.
        let state = State::new(self.top.join("state"));
        let _ = builder()
            .recorder(Arc::new(state.clone()))
            .build()
            .decide(&Call::new("Open", Value::Null));
        let path = state.project(&self.root).plans().unwrap().remove(0).path;
        std::fs::remove_file(&path).unwrap();
        in_memory.plan().unwrap().save(&path).unwrap();
    }
}

pub fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

pub fn compare(name: &str, rounds: usize, native: &mut Command, rehearsed: &mut Command) {
    report(name, (0..rounds).map(|_| (time(native), time(rehearsed))).unzip());
}

pub fn report(name: &str, (native, rehearsed): (Vec<Duration>, Vec<Duration>)) {
    let (native, rehearsed) = (median(native), median(rehearsed));
    println!(
        "  {name:12} native {native:>7.1?}, rehearsed {rehearsed:>7.1?} {:5.2}x",
        rehearsed.div_duration_f64(native)
    );
}

pub fn time(command: &mut Command) -> Duration {
    let start = Instant::now();
    assert!(command.stderr(Stdio::null()).status().unwrap().success());
    start.elapsed()
}
