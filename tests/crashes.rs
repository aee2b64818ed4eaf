//! Real kills and a really full disk. Every point of failure is tried in the plan crate's tests.

use std::fs;
use std::time::Duration;

use crate::namespace::isolated;
use crate::scratch::Scratch;

fn wait_for(is_so: impl Fn() -> bool) {
    while !is_so() {
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn a_command_with_no_recorded_end_is_never_run_again_silently() {
    let scratch =
        Scratch::new().with("once.sh", "echo ran >> ../count; [ -e ../second ] || kill -9 $1");
    scratch.write("before", "");
    scratch.bash("bash once.sh $PPID");
    scratch.write("after", "");
    let id = scratch.plan_id();
    assert_eq!(scratch.run("apply --yes").code, None);
    scratch.run("apply --yes").exits(1).says("was cut off").says("--resume");
    scratch.run(&format!("discard {id}")).exits(1);
    scratch.run("apply --yes --resume").exits(3).says("may have run").says("--rerun 2");
    assert_eq!(
        (scratch.read("../count").unwrap(), scratch.read("after").is_some()),
        ("ran\n".into(), true)
    );
    scratch.put("../second", "");
    scratch.run(&format!("apply {id} --yes --rerun 2")).exits(0);
    assert_eq!(scratch.read("../count").unwrap(), "ran\nran\n");
}

#[test]
fn a_second_run_at_the_same_time_is_refused() {
    let scratch =
        Scratch::new().with("wait.sh", "touch ../started; until [ -e ../go ]; do sleep 0.01; done");
    scratch.bash("bash wait.sh");
    let id = scratch.plan_id();
    let first = scratch.start("apply --yes");
    wait_for(|| scratch.read("../started").is_some());
    let others =
        [&format!("apply {id} --yes"), "apply --yes", "apply --yes --resume", "undo --yes"]
            .map(|it| scratch.run(it));
    scratch.put("../go", "");
    scratch.finish(first, b"").exits(0);
    for other in others {
        _ = other.exits(1).says("another apply or undo is at work")
    }
}

#[test]
fn after_a_kill_resume_and_undo_both_get_there() {
    for recovery in ["apply --yes --resume", "undo --yes"] {
        let scratch = Scratch::new();
        (0..1500).for_each(|number| scratch.put(format!("old/{number}"), number.to_string()));
        let before = scratch.snapshot();
        scratch.bash("mv old new; cp -r new copy; rm -r new");
        let mut apply = scratch.start("apply --yes --max-actions 9999");
        wait_for(|| scratch.read("new/0").is_some() || scratch.read("copy/0").is_some());
        apply.kill().unwrap();
        assert_eq!(apply.wait().unwrap().code(), None, "it was done before the kill");

        scratch.run(recovery).exits(0);
        if recovery.starts_with("apply") {
            fs::rename(scratch.root.join("copy"), scratch.root.join("old")).unwrap();
        }
        assert_eq!(scratch.snapshot(), before);
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn after_a_full_disk_resume_and_undo_both_get_there() {
    isolated(|| {
        for (recovery, letter) in [("apply --yes --resume", "n"), ("undo --yes", "o")] {
            let scratch = Scratch::new();
            scratch.shell("mount -t tmpfs -o size=400k none ../project");
            for name in ["a", "b", "c"] {
                scratch.put(name, "o".repeat(100_000));
                scratch.write(name, &"n".repeat(100_000));
            }
            scratch.run("apply --yes").exits(1).says("No space left");
            scratch.shell("mount -o remount,size=1m ../project");
            scratch.run(recovery).exits(0);
            assert_eq!(scratch.snapshot().len(), 3);
            assert!(
                ["a", "b", "c"]
                    .iter()
                    .all(|name| scratch.read(name).unwrap() == letter.repeat(100_000))
            );
            scratch.shell("cd ..; umount project");
        }
    });
}
