//! What a rehearsal costs: to start, on a build, and on each of an agent's commands.

#[allow(dead_code, reason = "only the other benchmarks hold calls")]
mod bench;

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use bench::{Bench, DRYRUN, median};
use serde_json::json;

fn main() {
    if std::env::args().any(|argument| argument == "--settings") {
        return play_the_agent();
    }
    println!("Starting, median of 200:");
    for files in [100, 50_000] {
        let bench = project(files);
        compare(
            &format!("{files} files"),
            200,
            bench.command("bash").args(["-c", "true"]),
            bench.command(DRYRUN).args(["run", "--", "true"]),
        );
    }

    println!("Compiling 200 C files, median of 5:");
    let bench = project(0);
    (0..200).for_each(|n| {
        fs::write(
            bench.root.join(format!("{n}.c")),
            format!("#include <stdio.h>\nvoid f{n}(void) {{ puts(\"{n}\"); }}\n"),
        )
        .unwrap()
    });
    let build = [
        "bash",
        "-ec",
        "mkdir target; for f in *.c; do cc -O2 -c $f -o target/$f.o; done; rm -r target",
    ];
    compare(
        "a build",
        5,
        bench.command(build[0]).args(&build[1..]),
        bench.command(DRYRUN).args(["run", "--"]).args(build),
    );

    println!("Added to an agent's command by both hooks and the shell, median of 200:");
    let bench = project(1000);
    let claude = bench.top.join("claude");
    symlink(std::env::current_exe().unwrap(), &claude).unwrap();
    let output = bench.command(DRYRUN).args(["run", "--"]).arg(claude).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    std::io::stdout().write_all(&output.stdout).unwrap();
}

fn project(files: usize) -> Bench {
    let bench = Bench::new();
    for number in 0..files {
        let folder = bench.root.join(format!("src/{}", number / 100));
        fs::create_dir_all(&folder)
            .and_then(|()| fs::write(folder.join(number.to_string()), "x"))
            .unwrap();
    }
    fs::write(bench.root.join(".gitignore"), "target\n").unwrap();
    time(bench.command("sh").args(["-c", "git init -q && git add -A"]));
    rustix::fs::sync();
    bench
}

fn compare(name: &str, rounds: usize, native: &mut Command, rehearsed: &mut Command) {
    let (native, rehearsed): (Vec<_>, Vec<_>) =
        (0..rounds).map(|_| (time(native), time(rehearsed))).unzip();
    let (native, rehearsed) = (median(native), median(rehearsed));
    println!(
        "  {name:12} native {native:>7.1?}, rehearsed {rehearsed:>7.1?} {:5.2}x",
        rehearsed.div_duration_f64(native)
    );
}

fn time(command: &mut Command) -> Duration {
    let start = Instant::now();
    assert!(command.stderr(Stdio::null()).status().unwrap().success());
    start.elapsed()
}

/// Calls the hooks and the shell as Claude Code does, without the client's own time in between.
fn play_the_agent() {
    let hook = |event: &str, command: &str| {
        let payload = json!({"hook_event_name": event, "tool_name": "Bash", "tool_input": {"command": command}});
        let mut hook = Command::new("/dev/dryrun/dryrun");
        let mut hook =
            hook.arg("ask-the-run").stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        hook.stdin.take().unwrap().write_all(payload.to_string().as_bytes()).unwrap();
        assert!(hook.wait().unwrap().success());
    };
    let added = |command: &str| {
        let script = format!(": && eval '{command}' ");
        let native = time(Command::new("bash").args(["-c", &script]));
        let start = Instant::now();
        hook("PreToolUse", command);
        time(Command::new("/dev/dryrun/bash").args(["-c", &script]));
        hook("PostToolUse", command);
        start.elapsed().saturating_sub(native)
    };
    hook("SessionStart", "");
    if std::env::args().any(|argument| argument == "--init-only") {
        return;
    }
    for built in [0, 50_000] {
        (0..built / 100).for_each(|folder| fs::create_dir_all(format!("target/{folder}")).unwrap());
        (0..built).for_each(|number| {
            fs::write(format!("target/{}/{number}", number / 100), "x").unwrap()
        });
        let [read, write] = ["pwd >/dev/null", "echo x >> log"]
            .map(|it| median((0..200).map(|_| added(it)).collect()));
        println!("  {built:>5} files built: a read {read:.1?}, a write {write:.1?}");
    }
}
