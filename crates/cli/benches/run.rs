//! What a rehearsal costs: to start, on a build, on an install, and on each of an agent's commands.

#[allow(dead_code, reason = "each benchmark uses a part")]
mod bench;

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};
use std::time::Instant;

use bench::{Bench, DRYRUN, compare, median, report, time};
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

    // It makes the same namespaces, with no overlay and no plan.
    let bench = project(0);
    let mut peer = bench.command("bwrap");
    peer.args("--ro-bind / / --dev /dev --proc /proc --unshare-all true".split(' '));
    if peer.status().is_ok() {
        compare("bubblewrap", 200, bench.command("bash").args(["-c", "true"]), &mut peer);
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

    println!("50,000 new files in node_modules, against `cp -a` and `sync`, median of 5:");
    install("a new folder", "true");
    install("an old folder", "mkdir node_modules; touch node_modules/old");

    println!("Catching up, as before each turn, against `git status`, median of 20:");
    for files in [100, 50_000] {
        catch_up(files);
    }
    println!("Making 10 commits again, against `git rebase`, median of 5:");
    remake();
    println!("Moving a folder, against `cp -a` of it, median of 3:");
    move_folder(20_000);
    println!("A flow of 10 checks, against as many runs of `bash -c true`, median of 10:");
    flow_of_checks(10);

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

fn flow_of_checks(checks: usize) {
    let bench = project(100);
    let step = |number| format!("[[step]]\nid = 'check-{number}'\ncheck = 'true'\n");
    let agent = "[[step]]\nid = 'agent'\nagent = ['true']\n".to_owned();
    fs::write(bench.top.join("a.flow.toml"), agent + &String::from_iter((0..checks).map(step)))
        .unwrap();
    compare(
        "checks",
        10,
        bench.command("bash").args(["-c", &"bash -c true;".repeat(checks)]),
        bench.command(DRYRUN).args(["flow", "run", "../a.flow.toml"]).stdout(Stdio::null()),
    );
}

fn catch_up(files: usize) {
    let bench = project(files);
    let mut run = bench.command(DRYRUN);
    run.args(["run", "--", "sh", "-c", "for f in src/0/?; do echo >> $f; done; echo; read -r _"]);
    let mut run =
        run.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    run.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    compare(
        &format!("{files} files"),
        20,
        bench.command("git").arg("status").stdout(Stdio::null()),
        bench.command(DRYRUN).arg("refresh").stdout(Stdio::null()),
    );
    run.wait().unwrap();
}

fn remake() {
    const WORK: &str = "for f in src/0/?; do echo >> $f; git commit -qam $f; done";
    let rounds = [(); 5].map(|()| {
        let bench = project(1000);
        let shell = |script: &str| time(bench.command("sh").args(["-ec", script]));
        shell("git config user.name a; git config user.email a@example.com; git commit -qm first");
        time(bench.command(DRYRUN).args(["run", "--", "sh", "-ec", WORK]));
        // In the same second, the same author would make the very same commits.
        shell("git config user.name b");
        shell(&format!("git switch -qc work; {WORK}; git switch -q -; echo > x; git add x"));
        shell("git commit -qm mine; git branch base");
        let refresh = time(bench.command(DRYRUN).arg("refresh").stdout(Stdio::null()));
        (shell("git rebase -q base work"), refresh)
    });
    report("1000 files", rounds.into_iter().unzip());
}

fn move_folder(files: usize) {
    let benches = [(); 3].map(|()| project(files));
    let rounds = benches.each_ref().map(|bench| {
        let copy = time(bench.command("cp").args(["-a", "src", "../copy"]));
        (copy, time(bench.command(DRYRUN).args(["run", "--", "mv", "src", "moved"])))
    });
    report(&format!("{files} files"), rounds.into_iter().unzip());
}

/// Times the end of a run that installs 1,000 packages, and its apply, after `setup`.
fn install(name: &str, setup: &str) {
    let packages = Bench::new();
    for number in 0..50_000 {
        let folder = packages.root.join(format!("{}/{}", number / 50, number / 10 % 5));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(number.to_string()), format!("{number:0$}", number % 8000)).unwrap();
    }
    let copy = format!("cp -a '{}/.' node_modules", packages.root.display());
    // A file system is slow to make files right after many were removed, so all stay until the end.
    let benches = [(); 5].map(|()| (project(0), project(0)));
    let rounds = benches.each_ref().map(|(direct, bench)| {
        time(bench.command("sh").args(["-c", &format!("{setup}; sync")]));
        let native = time(direct.command("sh").args(["-c", &format!("{copy}; sync")]));
        let mut run = bench.command(DRYRUN);
        run.args(["run", "--", "sh", "-c", &format!("{copy}; echo")]);
        let mut run = run.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        run.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        let copied = Instant::now();
        assert!(run.wait().unwrap().success());
        let end = copied.elapsed();
        let [show, apply] = [&["show"][..], &["apply", "--yes"]]
            .map(|words| time(bench.command(DRYRUN).args(words).stdout(Stdio::null())));
        [native, end + apply, show]
    });
    let [native, rehearsed, show] = [0, 1, 2].map(|at| median(rounds.map(|it| it[at]).into()));
    println!(
        "  {name:13} native {native:>7.1?}, end and apply {rehearsed:>7.1?} {:5.2}x, show {show:.1?}",
        rehearsed.div_duration_f64(native)
    );
}

/// Calls the hooks and the shell as a client that cannot post does, without the client's own time in between.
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
