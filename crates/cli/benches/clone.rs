//! What a clone costs: to make, to bring up to date, and to work in.

#[allow(dead_code, reason = "each benchmark uses a part")]
mod bench;

use std::fs;
use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use bench::{Bench, DRYRUN, report, time};

const FILES: usize = 50_000;
const STAT_WALK: [&str; 3] = [".", "-size", "+1000G"];

/// Each of its tests imports a module, uses files, and now and then starts a process.
const SUITE: &str = r#"
import importlib, pathlib, shutil, subprocess, tempfile, unittest

class Suite(unittest.TestCase):
    def check(self, number):
        module = importlib.import_module(f"src.p{number % 500}.m{number % 500 * 100}")
        with tempfile.TemporaryDirectory() as folder:
            copy = pathlib.Path(shutil.copy(module.__file__, folder))
            self.assertEqual(len(compile(copy.read_text() * 20, copy, "exec").co_names), 1)
        if number % 20 == 0:
            subprocess.run(["git", "--version"], check=True, capture_output=True)

for number in range(100):
    setattr(Suite, f"test_{number}", lambda self, number=number: self.check(number))
"#;

fn main() {
    let bench = project();
    let in_clone = |state: &str| {
        let mut run = bench.command(DRYRUN);
        run.env("AGENT_DRY_RUN_HOME", bench.top.join(state));
        run.args(["run", "--view", "clone", "--", "sh"]);
        run
    };
    let start = |state: &str| {
        let start = Instant::now();
        let mut shell = Shell::start(&mut in_clone(state));
        let started = start.elapsed();
        shell.end();
        (started, start.elapsed())
    };

    println!("The first start, against `cp -a`, median of 5:");
    // A file system is slow to make files right after many were removed, so all stay until the end.
    let rounds = (0..5).map(|round| {
        let copy = time(bench.command("cp").args(["-a", ".", &format!("../copy-{round}")]));
        rustix::fs::sync();
        let first = start(&format!("state-{round}")).0;
        rustix::fs::sync();
        (copy, first)
    });
    report("to start", rounds.unzip());

    println!("A later one, against a stat walk by `find`, median of 20:");
    let rounds = [(); 20].map(|()| (time(bench.command("find").args(STAT_WALK)), start("state-0")));
    report("to start", rounds.iter().map(|(walk, run)| (*walk, run.0)).unzip());
    report("and to end", rounds.iter().map(|(walk, run)| (*walk, run.1)).unzip());

    println!("In the clone, against a direct run, median of 20:");
    let mut shells = [&mut bench.command("sh"), &mut in_clone("state-0")].map(Shell::start);
    for (name, script) in [("git status", "git status"), ("a test suite", "python3 -m unittest")] {
        let rounds = [(); 20].map(|()| shells.each_mut().map(|shell| shell.time(script)));
        report(name, rounds.map(<(_, _)>::from).into_iter().unzip());
    }
    shells.iter_mut().for_each(Shell::end);
}

/// Its files have 4 KB on average, and git has them packed.
fn project() -> Bench {
    let bench = Bench::new();
    for number in 0..FILES {
        let folder = bench.root.join(format!("src/p{}", number / 100));
        let text = format!("x = {number}\n").repeat(number * 37 % 800 + 1);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(format!("m{number}.py")), text).unwrap();
    }
    fs::write(bench.root.join("test_all.py"), SUITE).unwrap();
    fs::write(bench.root.join(".gitignore"), "__pycache__\n").unwrap();
    let commit = "git init -q; git add -A; git -c user.name=a -c user.email=a@example.com -c gc.auto=0 \
        commit -qm first; git gc -q; sync; sleep 1; git status >/dev/null";
    time(bench.command("sh").args(["-ec", commit]));
    bench
}

struct Shell(Child);

impl Shell {
    /// Returns once it answers.
    fn start(command: &mut Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut shell = Self(command.spawn().unwrap());
        shell.time(":");
        shell
    }

    fn time(&mut self, script: &str) -> Duration {
        let (start, mut code) = (Instant::now(), [0; 2]);
        let line = format!("{script} >/dev/null; echo $?\n");
        self.0.stdin.as_mut().unwrap().write_all(line.as_bytes()).unwrap();
        self.0.stdout.as_mut().unwrap().read_exact(&mut code).unwrap();
        assert_eq!(&code, b"0\n", "{script}");
        start.elapsed()
    }

    fn end(&mut self) {
        assert!(self.0.wait().unwrap().success());
    }
}
