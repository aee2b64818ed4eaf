//! The full-screen review on a real terminal, with 10,000 edited files and with 1,000.

#[allow(dead_code, reason = "each benchmark uses a part")]
mod bench;
#[path = "../../../tests/pty.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod pty;

use std::fs;
use std::time::{Duration, Instant};

use bench::{Bench, DRYRUN, median};
use pty::Terminal;
use serde_json::json;

const KEYS: usize = 50;

fn main() {
    println!("{:>6} {:>10} {:>10} {:>10} {:>10}", "files", "open", "move", "accept", "git diff");
    for files in [1000, 10_000] {
        let bench = Bench::new();
        let name = |n: usize| format!("{n:05}.rs");
        let content = |n: usize| format!("fn old_{n}() {{}}\n") + &"// filler\n".repeat(40);
        (0..files).for_each(|n| fs::write(bench.root.join(name(n)), content(n)).unwrap());
        let git = |words: &str| {
            assert!(bench.command("git").args(words.split(' ')).output().unwrap().status.success())
        };
        git("init");
        git("add .");
        bench.hold((0..files).map(|n| {
            ("Edit", json!({"file_path": name(n), "old_string": "old", "new_string": "new"}))
        }));

        let start = Instant::now();
        let mut terminal = Terminal::start(bench.command(DRYRUN).arg("review"), 120, 40);
        terminal.shows("+fn new_0(");
        let open = start.elapsed();
        let moving = median(
            (1..KEYS)
                .map(|n| timed(|| _ = terminal.press("j").shows(&format!("+fn new_{n}("))))
                .collect(),
        );
        let accepting = median(
            (1..KEYS)
                .map(|n| timed(|| _ = terminal.press("a").shows(&format!("{n} accepted"))))
                .collect(),
        );

        (0..files).for_each(|n| {
            fs::write(bench.root.join(name(n)), content(n).replace("old", "new")).unwrap()
        });
        let diff = timed(|| git("diff"));
        println!("{files:>6} {open:>10.1?} {moving:>10.1?} {accepting:>10.1?} {diff:>10.1?}");
    }
}

fn timed(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}
