//! Timeouts, signals and kills.

use std::process::Child;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::APPLY;
use crate::scratch::Scratch;

/// Holds the lock on `../busy` for as long as any of it lives, unless `../again` is there.
pub const HANG: &str = "test -e ../again || perl -e 'open F, q(>../busy); flock F, 2; open G, q(>../hangs); fork; sleep 600'";

#[track_caller]
pub fn wait_until(is_so: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never came to that");
        thread::sleep(Duration::from_millis(10));
    }
}

fn start_and_hang(scratch: &Scratch) -> Child {
    let run = scratch.start("flow run ../flow.toml");
    wait_until(|| scratch.read("../hangs").is_some());
    run
}

pub fn wait_for_all_to_end(scratch: &Scratch) {
    let busy = std::fs::File::open(scratch.top.join("busy")).unwrap();
    wait_until(|| busy.try_lock().is_ok());
    scratch.put("../again", "");
}

#[test]
fn a_signal_or_a_kill_ends_every_child_and_loses_nothing() {
    for (signal, is_deaf) in [(Signal::INT, false), (Signal::TERM, true), (Signal::KILL, false)] {
        let scratch = Scratch::new().with("a", "");
        let hang = format!("!{}{HANG}", if is_deaf { "trap '' TERM; " } else { "" });
        let (first, second) = (["echo 1 >> a"], ["touch kept", &hang, "touch last"]);
        scratch.flow(&[
            &scratch.held_agent("one", &first),
            &scratch.held_agent("two", &second),
            APPLY,
        ]);
        let run = start_and_hang(&scratch);
        scratch.run_flow("--from last").exits(1).says("still under way");
        kill_process(Pid::from_child(&run), signal).unwrap();
        let ended = scratch.finish(run, b"");
        if signal != Signal::KILL {
            ended.exits(1).says("Cancelled at `two`");
        }
        wait_for_all_to_end(&scratch);

        assert_eq!(scratch.actions(), ["modify a", "create kept"]);
        scratch.run("flow save ../flow.toml ../answers.toml").exits(1).says("cancelled or cut off");
        scratch.run_flow("--from last").exits(0);
        assert_eq!(scratch.read("../turns").unwrap(), "[one]\n[two]\n[two]\n");
        assert_eq!(scratch.shell("ls; cat a"), "a\nkept\nlast\n1\n");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn what_a_held_agent_has_detached_ends_with_its_step() {
    let detach = format!("!(trap '' TERM; setsid sh -c {HANG:?} &) </dev/null >/dev/null 2>&1");
    let until_it_hangs = "!until test -e ../hangs; do sleep 0.02; done";
    for signal in [None, Some(Signal::INT), Some(Signal::KILL)] {
        let scratch = Scratch::new();
        let stay = if signal.is_some() { "!sleep 600" } else { "!true" };
        scratch.flow(&[&scratch.held_agent("work", &[&detach, until_it_hangs, stay])]);
        let run = start_and_hang(&scratch);
        if let Some(signal) = signal {
            kill_process(Pid::from_child(&run), signal).unwrap();
        }
        scratch.finish(run, b"");
        wait_for_all_to_end(&scratch);
    }
}

#[test]
fn ctrl_c_at_the_terminal_cancels() {
    let scratch = Scratch::new();
    scratch.flow(&[&scratch.held_agent("work", &["touch kept", &format!("!{HANG}")]), APPLY]);
    let mut terminal = scratch.on_terminal("flow run ../flow.toml");
    wait_until(|| scratch.read("../hangs").is_some());
    assert_eq!(terminal.shows("touch kept").press("\x03").shows("Cancelled at `work`").code(), 1);
    wait_for_all_to_end(&scratch);
    assert_eq!(scratch.actions(), ["create kept"]);
}

#[test]
fn the_timeout_ends_a_turn_that_never_would() {
    let scratch = Scratch::new();
    scratch.flow(&[&scratch.held_agent("work", &[&format!("!{HANG}"), "touch a"]), APPLY]);
    let run = scratch.run_flow("--timeout 1s --json").exits(1).json();
    assert_eq!(run["journal"].as_array().unwrap().last().unwrap()["end"]["how"], "timed_out");
    scratch.put("../again", "");
    scratch.run_flow("--from last").exits(0);
    assert!(scratch.read("a").is_some());
}

#[test]
fn a_cancelled_commit_is_taken_up_at_the_command_that_was_ended() {
    let scratch = Scratch::new().with("a", "").with("hang.sh", HANG);
    scratch
        .flow(&[&scratch.held_agent("work", &["echo 1 >> a", "sh hang.sh", "touch last"]), APPLY]);
    let run = start_and_hang(&scratch);
    kill_process(Pid::from_child(&run), Signal::TERM).unwrap();
    scratch.finish(run, b"").exits(3).says("Cancelled at `commit`");
    wait_for_all_to_end(&scratch);
    scratch.run_flow("--from last").exits(0);
    assert_eq!(scratch.shell("ls; cat a"), "a\nhang.sh\nlast\n1\n");
}
