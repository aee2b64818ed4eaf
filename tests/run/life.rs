//! How a rehearsal ends, and how it goes on.

use std::io::Read;
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};

use super::User;
use crate::scratch::{Scratch, snapshot};

fn has_views(scratch: &Scratch) -> bool {
    snapshot(&scratch.top.join("state"))
        .keys()
        .any(|path| path.parent().is_some_and(|it| it.ends_with("views")))
}

fn started(scratch: &Scratch) -> Child {
    let mut run = scratch
        .start("run -- bash -c 'touch early; setsid sleep 600 & echo; sleep 600; touch late'");
    run.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    run
}

#[test]
#[ignore = "needs user namespaces"]
fn the_exit_code_and_the_streams_are_the_commands() {
    let scratch = Scratch::new();
    assert_eq!(
        scratch.feed("run -- bash -c 'cat; sleep 600 & exit 7'", "through").exits(7).stdout,
        "through"
    );
    scratch.run("run -- no-such-program").exits(127);
    scratch.run("run -- bash -c 'kill $$'").exits(143);
    assert!(!has_views(&scratch));
}

/// The output ends only when every process that holds it has.
#[test]
#[ignore = "needs user namespaces"]
fn a_signal_or_a_crash_keeps_the_plan_so_far_and_leaves_no_process() {
    // Under `nohup`, a child would ignore it too. A handler is not inherited.
    signal_hook::flag::register(Signal::HUP.as_raw(), Default::default()).unwrap();
    for signal in [Signal::TERM, Signal::HUP, Signal::KILL] {
        let scratch = Scratch::new();
        let run = started(&scratch);
        kill_process(Pid::from_child(&run), signal).unwrap();
        scratch.finish(run, b"");
        assert_eq!(scratch.actions(), ["create early"]);
        assert!(
            !std::fs::read_to_string("/proc/self/mountinfo")
                .unwrap()
                .contains(scratch.root.to_str().unwrap())
        );
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn continuing_goes_on_in_the_same_view() {
    let scratch = Scratch::new()
        .with("a", "a\n")
        .with("b", "b\n")
        .with("touched", "old\n")
        .with(".gitignore", "*.o")
        .in_git();
    scratch.rehearse("echo 1 >> a; touch built.o touched doomed; git commit -qm One a");
    scratch.shell("echo between >> b; echo mine > touched");
    let script = "ls built.o && echo 2 >> a && echo 2 >> b && rm doomed && git commit -qm Two a b && echo x >> touched";
    scratch.rehearse_as(User::Own, "--continue", script).exits(0);
    assert_eq!(scratch.run("plans").stdout.lines().count(), 1);
    scratch.run("apply --yes").exits(0);
    assert_eq!(
        ["a", "b", "touched"].map(|it| scratch.read(it).unwrap()),
        ["a\n1\n2\n", "b\nbetween\n2\n", "mine\nx\n"]
    );
    assert_eq!((scratch.read("doomed"), has_views(&scratch)), (None, false));

    scratch.write("held", "");
    scratch.run("run --continue -- mv held moved").exits(0);
    scratch.run("apply --yes").exits(0);
    assert_eq!((scratch.read("held"), scratch.read("moved")), (None, Some(String::new())));
}

#[test]
#[ignore = "needs user namespaces"]
fn of_its_view_a_plan_that_is_applied_in_part_keeps_only_large_content() {
    for selection in ["--only small", "--without large"] {
        keeps_large_content(selection);
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn discard_frees_what_a_partial_apply_left() {
    let scratch = Scratch::new();
    scratch.rehearse("touch small; truncate -s 65M large");
    let id = scratch.plan_id();
    scratch.run("apply --yes --only small").exits(0);
    assert!(has_views(&scratch));
    scratch.run(&format!("discard {id}")).exits(0);
    assert!(!has_views(&scratch));
}

#[test]
#[ignore = "needs user namespaces"]
fn what_becomes_of_a_copy_of_a_plan_leaves_its_large_content_alone() {
    let scratch = Scratch::new();
    scratch.rehearse("touch small");
    let id = scratch.plan_id();
    scratch.shell(&format!("tee ../one.jsonl < {} > ../two.jsonl", scratch.plan_path().display()));
    scratch.rehearse_as(User::Own, "--continue", "truncate -s 65M large").exits(0);
    scratch.run("discard ../one.jsonl").exits(0);
    scratch.run("apply --yes ../two.jsonl").exits(0);
    scratch.run(&format!("apply --yes {id}")).exits(0);
    assert_eq!(scratch.shell("wc -c < large"), "68157440\n");
}

fn keeps_large_content(selection: &str) {
    let scratch = Scratch::new();
    scratch.rehearse("touch small; truncate -s 65M large");
    let id = scratch.plan_id();
    scratch.run(&format!("apply --yes {selection}")).exits(0);
    assert_eq!(scratch.shell("ls ../state/projects/*/views/*"), "blobs\nsession.json\n");
    scratch.run(&format!("apply --yes {id}")).exits(0);
    assert_eq!((scratch.shell("wc -c < large"), has_views(&scratch)), ("68157440\n".into(), false));

    scratch.rehearse("touch other");
    scratch.run("discard").exits(0);
    assert!(!has_views(&scratch));
}

#[test]
#[ignore = "needs user namespaces"]
fn a_plan_that_is_being_rehearsed_is_left_to_that_run() {
    let scratch = Scratch::new();
    scratch.rehearse("touch first");
    let mut run = scratch.start("run --continue -- bash -c 'echo; read -r'");
    run.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    for other in ["run --continue -- true", "discard"] {
        scratch.run(other).exits(1).says("still being rehearsed");
    }
    scratch.finish(run, b"\n").exits(0);
    scratch.run("apply --yes").exits(0);
    assert!(!has_views(&scratch));
}

#[test]
#[ignore = "needs user namespaces"]
fn a_view_that_a_power_cut_has_spoilt_is_not_continued() {
    let scratch = Scratch::new();
    scratch.rehearse("echo content > f");
    scratch.shell(r#"cd ../state/projects/*/views/*; sed -i 's/"boot":"/&earlier/' session.json; truncate -s0 layers/*/upper/f"#);
    scratch.run("run --continue -- true").exits(1).says("machine went down");
    scratch.run("apply --yes").exits(0);
    assert_eq!(scratch.read("f").unwrap(), "content\n");
}

#[test]
#[ignore = "needs user namespaces"]
fn on_a_terminal_the_plan_is_shown_at_the_end_and_can_be_reviewed_applied_or_dropped() {
    let scratch = Scratch::new().with_variable("PAGER", "cat");
    let ended = || {
        let mut terminal = scratch.on_terminal("run -- sh -c 'echo one > a; echo two > b'");
        terminal.shows("+two").shows("[r]eview it");
        terminal
    };
    assert_eq!(ended().press("d\n").shows("Drop all").press("y\n").shows("Discarded").code(), 0);
    assert_eq!(ended().press("\n").shows("The project is unchanged").code(), 0);
    scratch.run("discard").exits(0);
    assert_eq!(scratch.on_terminal("run --leave -- touch c").shows("dryrun show").code(), 0);

    let mut terminal = ended();
    terminal.press("r\n").shows("q leave").press("ra").shows("1 accepted").press("q");
    terminal.shows("carries out what is accepted").press("a\n").shows("Apply?");
    assert_eq!(terminal.press("y\n").code(), 0);
    assert_eq!((scratch.read("a"), scratch.read("b")), (None, Some("two\n".into())));
}
