//! A whole `dryrun hook` process, side by side with `cat` and, if it is on the PATH, with rippy.

#[allow(dead_code, reason = "each benchmark uses a part")]
mod bench;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use bench::{Bench, DRYRUN, median};
use serde_json::{Value, json};

const ROUNDS: usize = 1000;
const LARGE_PLAN: usize = 10_000;

fn main() {
    let (empty, large) = (Bench::new(), Bench::new());
    large.hold((0..LARGE_PLAN).map(|n| ("Write", write(&format!("src/{}/{n}.rs", n % 100)))));
    let read =
        |_| ("Bash", json!({"command": "git log --oneline -20 | grep -i fix 2>&1 | head -5"}));
    let hook: &[&str] = &[DRYRUN, "hook"];

    let mut runners = vec![
        ("cat", &["cat"][..], &empty),
        ("dryrun hook", hook, &empty),
        ("dryrun hook, 10,000 actions held", hook, &large),
    ];
    match Command::new("rippy").arg("--version").output() {
        Ok(_) => runners.push(("rippy", &["rippy", "--mode", "claude"], &empty)),
        Err(_) => println!("rippy is not on the PATH, so it is left out"),
    }
    compare("A read", ROUNDS, &runners, read);
    let runners =
        [("into a plan that starts empty", hook, &empty), ("into 10,000 actions", hook, &large)];
    compare("Holding a Write", ROUNDS / 5, &runners, |round| {
        ("Write", write(&format!("src/new/{round}.rs")))
    });

    for lines in [2500, 100_000] {
        let edit = |n: usize| {
            let [old, new] = ["old", "new"].map(|it| format!("value_{n} = {it}_value"));
            ("Edit", json!({"file_path": "a.py", "old_string": old, "new_string": new}))
        };
        let text = String::from_iter((0..lines).map(|n| format!("value_{n} = old_value\n")));
        let (fresh, edited) = (Bench::new(), Bench::new());
        for bench in [&fresh, &edited] {
            fs::write(bench.root.join("a.py"), &text).unwrap();
        }
        edited.hold((0..2000).map(edit));
        let times = (2000..2100).map(|n| {
            let first = time(hook, &fresh, edit(n));
            assert!(fresh.command(DRYRUN).arg("discard").output().unwrap().status.success());
            (first, time(hook, &edited, edit(n)))
        });
        let (first, late): (Vec<_>, Vec<_>) = times.unzip();
        let (first, late) = (median(first), median(late));
        let ratio = late.div_duration_f64(first);
        println!(
            "Edits of {} kB, median of 100: the first {first:.2?}, after 2,000 {late:.2?} {ratio:5.2}x",
            text.len() / 1000
        );
    }
}

fn write(path: &str) -> Value {
    json!({"file_path": path, "content": "fn main() {}\n".repeat(20)})
}

/// Takes turns, so that whatever else the machine does hits all alike.
fn compare(
    title: &str,
    rounds: usize,
    runners: &[(&str, &[&str], &Bench)],
    call: impl Fn(usize) -> (&'static str, Value),
) {
    let mut times = vec![Vec::new(); runners.len()];
    for round in 0..rounds {
        for ((_, argv, bench), times) in runners.iter().zip(&mut times) {
            times.push(time(argv, bench, call(round)));
        }
    }
    println!("{title}, median of {rounds}:");
    let medians: Vec<_> = times.into_iter().map(median).collect();
    for ((name, ..), time) in runners.iter().zip(&medians) {
        println!("  {name:34} {time:>8.2?} {:5.2}x", time.div_duration_f64(medians[0]));
    }
}

/// How fast a program loads depends on how its file was written, so each is timed as a fresh copy.
fn copy_of(program: &str, bench: &Bench) -> PathBuf {
    let copy = bench.top.join(Path::new(program).file_name().unwrap());
    if !copy.exists() {
        let folders = std::env::var_os("PATH").unwrap();
        let found =
            std::env::split_paths(&folders).map(|it| it.join(program)).find(|it| it.exists());
        fs::copy(found.unwrap(), &copy).unwrap();
    }
    copy
}

fn time(argv: &[&str], bench: &Bench, (tool, input): (&str, Value)) -> Duration {
    let path = bench.top.join("payload.json");
    let payload = json!({"hook_event_name": "PreToolUse", "cwd": bench.root, "tool_name": tool, "tool_input": input});
    fs::write(&path, payload.to_string()).unwrap();
    let mut command = bench.command(copy_of(argv[0], bench));
    command.args(&argv[1..]).stdin(File::open(path).unwrap()).stdout(Stdio::null());
    let start = Instant::now();
    assert!(command.status().unwrap().success());
    start.elapsed()
}
