//! `dryrun apply` side by side with `git apply` and `sync`, and how it grows with the plan.

#[allow(dead_code, reason = "each benchmark uses a part")]
mod bench;

use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use bench::{Bench, DRYRUN, median};
use serde_json::json;

const ROUNDS: usize = 5;

fn main() {
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        ours.push(apply(10_000).0);
        theirs.push(git_apply(10_000));
    }
    let (ours, theirs) = (median(ours), median(theirs));
    println!("10,000 small edits, median of {ROUNDS}:");
    println!(
        "  git apply; sync {theirs:>8.0?}\n  dryrun apply    {ours:>8.0?} {:.2}x",
        ours.div_duration_f64(theirs)
    );

    println!("Per action:");
    for files in [1000, 10_000, 100_000] {
        let (time, kilobytes) = apply(files);
        println!(
            "  {files:>6} actions {:>6.0?} {:5.1} KiB",
            time / files as u32,
            kilobytes / files as f64
        );
    }
}

fn name(number: usize) -> String {
    format!("src/{}/{number}.txt", number / 100)
}

fn project(files: usize) -> Bench {
    let bench = Bench::new();
    for number in 0..files {
        let path = bench.root.join(name(number));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("old {number}\n{}", "filler\n".repeat(30))).unwrap();
    }
    bench
}

/// The time, and the peak memory in KiB as GNU time gives it.
fn apply(files: usize) -> (Duration, f64) {
    let bench = project(files);
    let edit =
        |number| json!({"file_path": name(number), "old_string": "old", "new_string": "new"});
    bench.hold((0..files).map(|number| ("Edit", edit(number))));
    let mut command = bench.command("time");
    command.args(["-f%M", "-o../memory", DRYRUN, "apply", "--yes", "--max-actions", "100000"]);
    let time = timed(&bench, &mut command);
    (time, fs::read_to_string(bench.top.join("memory")).unwrap().trim().parse().unwrap())
}

fn git_apply(files: usize) -> Duration {
    let bench = project(files);
    let hunk = |n| {
        format!("--- a/{0}\n+++ b/{0}\n@@ -1,2 +1,2 @@\n-old {n}\n+new {n}\n filler\n", name(n))
    };
    fs::write(bench.top.join("patch"), (0..files).map(hunk).collect::<String>()).unwrap();
    timed(&bench, bench.command("sh").args(["-c", "git apply ../patch && sync"]))
}

fn timed(bench: &Bench, command: &mut Command) -> Duration {
    rustix::fs::sync();
    let start = Instant::now();
    assert!(
        command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .status()
            .expect("this needs GNU time")
            .success()
    );
    let time = start.elapsed();
    assert!(fs::read_to_string(bench.root.join(name(999))).unwrap().starts_with("new"));
    time
}
