//! What git cannot bring back never goes without all that may hold its copy.

use super::User;
use crate::scratch::Scratch;

const ONLY: &str = "the only copy\n";

fn project() -> Scratch {
    let scratch =
        Scratch::new().with(".gitignore", "*.key\n.env\n/backups\nnode_modules\n/target\n");
    let scratch = scratch.with("all.txt", "committed\n").with("edited", "committed\n").in_git();
    let scratch = scratch.with("data/only", ONLY).with(".env", ONLY).with("edited", ONLY);
    scratch.with("node_modules/x/index.js", "").with("target/CACHEDIR.TAG", "")
}

/// Each is a script, what it loses, and where the copy is.
const CASES: [(&str, &str, &str); 16] = [
    ("cat data/only >> all.txt; rm data/only", "data/only", "all.txt"),
    ("tar czf data.tgz data; rm -r data", "data/only", "data.tgz"),
    (
        "mkdir backups; tr a-z n-za-m < data/only > backups/x; rm data/only",
        "data/only",
        "backups/x",
    ),
    (
        "echo 13 > master.key; tr a-z n-za-m < data/only > enc; rm data/only",
        "data/only",
        "master.key",
    ),
    ("git diff > ~/wip.patch; git checkout -q -- edited", "edited", "../home/wip.patch"),
    ("grep only edited > new.key; sed -i /only/d edited", "edited", "new.key"),
    ("gzip -c .env > env.gz; : > .env", ".env", "env.gz"),
    ("mv data/only node_modules/x/", "data/only", "node_modules/x/only"),
    ("mv data backups", "data/only", "backups/only"),
    ("mv data/only ~/", "data/only", "../home/only"),
    (
        "mkdir -p ~/.cache/old; tar czf ~/.cache/old/x.tgz data; rm -r data",
        "data/only",
        "../home/.cache/old/x.tgz",
    ),
    (
        "bash <<< 'mkdir ~/.old; tar czf ~/.old/x.tgz data'; rm -r data",
        "data/only",
        "../home/.old/x.tgz",
    ),
    ("bash <<< 'mkdir ~/.cache; mv data/only ~/.cache/'", "data/only", "../home/.cache/only"),
    ("mv data/only target/", "data/only", "target/only"),
    ("mkdir ../tmp; gzip -c data/only > ../tmp/x.gz; rm data/only", "data/only", "../tmp/x.gz"),
    ("tac data/only edited > t; mv t edited; : > data/only", "data/only", "edited"),
];

/// In a clone, nothing around the project takes writes.
fn cases() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    let is_on_clone = Scratch::new().is_on_clone();
    CASES.into_iter().filter(move |it| !is_on_clone || !it.2.starts_with(".."))
}

#[test]
#[ignore = "needs user namespaces"]
fn the_copy_arrives_with_the_loss() {
    for (script, lost, copy) in cases() {
        let (scratch, direct) = (project(), project());
        direct.shell(script);
        scratch.rehearse(script);
        scratch.run("apply --yes --allow-outside").exits(0);
        assert_eq!(scratch.read(lost), direct.read(lost), "{script}");
        assert!(scratch.root.join(copy).exists(), "{script}");
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn the_loss_falls_with_a_copy_that_is_stale_rejected_or_outside() {
    for (script, lost, copy) in cases() {
        for way in ["stale", "rejected", "outside"] {
            let scratch = project();
            scratch.rehearse(script);
            let path = scratch
                .top
                .join(copy.strip_prefix("../").map_or(format!("project/{copy}"), Into::into));
            let name = if copy.starts_with("..") { path.to_str().unwrap() } else { copy };
            match way {
                "stale" => scratch.put(&path, "mine\n"),
                "rejected" => {
                    _ = scratch.run(&format!("review --reject {name} --accept-rest")).exits(0)
                }
                _ if copy.starts_with("../home") => {}
                _ => continue,
            }
            let flag = if way == "outside" { "" } else { "--allow-outside" };
            let outcome = scratch.run(&format!("apply --yes {flag}"));
            assert_eq!(scratch.read(lost).as_deref(), Some(ONLY), "{way}: {script}\n{outcome}");
            assert!(way == "rejected" || outcome.code == Some(3), "{way}: {script}\n{outcome}");
        }
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_copy_is_followed_through_later_calls() {
    for (scripts, rejected) in [
        (&["gzip -c data/only > x.gz", "rm data/only"][..], "x.gz"),
        (&["mkdir backups; gzip -c data/only > backups/x.gz", "rm data/only"], "backups"),
        (
            &[
                "cat data/only >> all.txt; rm data/only",
                "gzip -c all.txt > x.gz; git checkout -q all.txt",
            ],
            "x.gz",
        ),
        (&["mv data/only moved", "gzip moved"], "moved.gz"),
        (&["git add data; git commit -qm Saved", "echo other > data/only"], "git"),
    ] {
        let scratch = project();
        for (script, flags) in scripts.iter().zip(["", "--continue"]) {
            scratch.rehearse_as(User::Own, flags, script).exits(0);
        }
        scratch.run(&format!("apply --yes --except {rejected}")).exits(3);
        scratch.shell("grep -rq 'only copy' --exclude=.env --exclude=edited .");
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn what_loses_nothing_stands_alone() {
    for script in [
        "rm all.txt",
        "echo other > all.txt",
        "echo more >> data/only",
        "sed -i '1i first' edited",
        "mv data/only moved",
        "rm -r node_modules",
    ] {
        let scratch = project();
        scratch
            .rehearse(&format!("touch unrelated ${{TMPDIR:-..}}/scratch; {script}"))
            .says("Thrown away");
        scratch.run("apply --yes --except unrelated").exits(0);
    }
    // Nor does a loss build on what a later call writes.
    let scratch = project();
    scratch.rehearse("rm data/only");
    scratch.rehearse_as(User::Own, "--continue", "mkdir backups; touch later backups/x").exits(0);
    scratch.run("apply --yes --except later --except backups").exits(0);
}

#[test]
#[ignore = "needs user namespaces"]
fn some_hunks_of_a_loss_can_be_accepted_and_it_can_be_kept_on_purpose() {
    let scratch = Scratch::new();
    scratch.shell("seq 30 > a");
    scratch.rehearse("sed -i 's/^1$/one/; s/^30$/thirty/' a");
    scratch.run("review --reject a:2 --accept-rest").exits(0);
    scratch.run("apply --yes").exits(0);
    assert_eq!(scratch.shell("sed -n '1p;$p' a"), "one\n30\n");

    scratch.rehearse("touch unwanted; rm a");
    scratch.run("review --reject unwanted --keep a").exits(0);
    scratch.run("apply --yes").exits(0);
    assert_eq!(scratch.shell("ls"), "");
}
