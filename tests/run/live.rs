//! Reviewing, applying and refreshing a rehearsal while it runs.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout};

use super::{USERS, User};
use crate::scratch::{DRYRUN, Scratch};

/// A shell in a view, which stands in for an agent.
pub(super) struct Shell {
    pub run: Child,
    output: BufReader<ChildStdout>,
}

impl Shell {
    pub fn start(scratch: &Scratch, user: User, flags: &str) -> Self {
        let mut command = scratch.command_as(user, DRYRUN);
        command.arg("run").args(flags.split_whitespace()).args(["--", "bash"]);
        let mut run = command.spawn().unwrap();
        let mut shell = Self { output: BufReader::new(run.stdout.take().unwrap()), run };
        shell.does("exec 2>&1");
        shell
    }

    /// Runs `script`, which must succeed, and returns its output.
    #[track_caller]
    pub fn does(&mut self, script: &str) -> String {
        let _ = writeln!(self.run.stdin.as_mut().unwrap(), "{script}\necho \"#$?\"");
        let mut output = String::new();
        loop {
            let mut line = String::new();
            if self.output.read_line(&mut line).unwrap() == 0 {
                panic!("{}", std::io::read_to_string(self.run.stderr.take().unwrap()).unwrap());
            }
            match line.strip_prefix('#') {
                Some(code) => return (assert_eq!(code, "0\n", "{script}\n{output}"), output).1,
                None => output += &line,
            }
        }
    }

    #[track_caller]
    pub fn end(self, scratch: &Scratch) -> String {
        scratch.finish(self.run, b"").exits(0).stderr
    }
}

fn project() -> Scratch {
    let lines = String::from_iter((1..=30).map(|it| format!("{it}\n")));
    Scratch::new().with("a", &lines).with("b", &lines).with("dir/c", &lines).in_git()
}

#[test]
#[ignore = "needs user namespaces"]
fn what_is_applied_is_the_base_what_is_rejected_is_gone_and_the_rest_stays() {
    for user in USERS {
        let scratch = project();
        let mut shell = Shell::start(&scratch, user, "");
        shell.does("echo one >> a; rm -r dir; mkdir new; echo x > new/x; echo later > later");
        scratch.run("show").exits(0).says("+one");
        scratch.run("review --accept a --reject dir --reject new").exits(0);
        scratch.run("apply --yes").exits(0).says("now has: 1 to create");
        assert_eq!(scratch.shell("git status -s"), " M a\n");
        assert_eq!(shell.does("git status -s; ls dir"), " M a\n?? later\nc\n");

        shell.does("echo two >> a; echo more >> dir/c");
        scratch.run("review --accept-rest").exits(0);
        scratch.run("apply --yes").exits(0).says("Nothing is left");
        assert_eq!(
            scratch.shell("tail -qn2 a; tail -n1 dir/c; cat later"),
            "one\ntwo\nmore\nlater\n"
        );

        scratch.run("undo --yes").exits(0);
        assert_eq!(shell.does("git status -s; tail -n1 a"), " M a\none\n");
        assert!(shell.end(&scratch).contains("nothing to apply"));
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn apply_takes_just_what_was_shown() {
    let scratch = project().with_variable("PAGER", "cat");
    let mut shell = Shell::start(&scratch, User::Ordinary, "");
    shell.does("echo seen > f");
    scratch.run("show").exits(0);
    shell.does("echo unseen >> f; touch g");
    scratch.run("apply --yes").exits(0).says("has grown by 2 actions");
    assert_eq!((scratch.read("f").unwrap(), scratch.read("g")), ("seen\n".into(), None));

    let mut terminal = scratch.on_terminal("apply");
    terminal.shows("[y/N]");
    shell.does("echo while asked >> f; touch h");
    scratch.run("refresh").exits(1).says("open in a review");
    assert_eq!(terminal.press("y\n").code(), 0);
    assert_eq!(scratch.shell("cat f; git status -s"), "seen\nunseen\n?? f\n?? g\n");

    let digest = scratch.plan()["digest"].as_str().unwrap().to_owned();
    shell.does("touch i");
    scratch.run("show").exits(0);
    scratch.run(&format!("apply --yes --expect {digest}")).exits(0);
    shell.does("test -e i");
    shell.end(&scratch);
    assert_eq!((scratch.actions(), scratch.read("h").is_some()), (vec!["create i".into()], true));
}

#[test]
#[ignore = "needs user namespaces"]
fn the_view_takes_in_saves_and_commits_although_a_process_has_the_old_files_open() {
    for user in USERS {
        let scratch = project();
        let mut shell = Shell::start(&scratch, user, "");
        shell.does(
            "exec 7<b; sed -i 1s/1/one/ a; git commit -qam Agent; mkdir new; cd new; touch x",
        );
        scratch.run("review --accept new").exits(0);
        scratch.run("apply --yes").exits(0);
        scratch.shell("sed -i s/30/thirty/ a b; git commit -qam Mine; rm -r dir; touch new/y");
        scratch.run("refresh").exits(0).says("Merged with your changes: a").says("\"Agent\"");

        let report = "git log --format=%s; git status -s; sed -sn '1p;$p' a b; ls . new";
        let expected = "Agent\nMine\nfirst\n D dir/c\n?? new/\none\nthirty\n1\nthirty\n.:\na\nb\nnew\n\nnew:\nx\ny\n";
        assert_eq!(shell.does(&format!("ls; (cd ..; {report})")), format!("x\ny\n{expected}"));
        shell.does("rm y; echo more >> ../b");
        shell.end(&scratch);
        scratch.run("review --accept-rest").exits(0);
        scratch.run("apply --yes").exits(0);
        assert_eq!(
            scratch.shell("git log --format=%s; tail -n2 b; ls new"),
            "Agent\nMine\nfirst\nthirty\nmore\nx\n"
        );
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_conflict_is_marked_in_the_view_and_is_stale_until_it_is_resolved() {
    let scratch = project();
    let mut shell = Shell::start(&scratch, User::Ordinary, "");
    shell.does("sed -i 1s/1/agent/ a b; git commit -qam Both");
    scratch.run("show").exits(0);
    scratch.shell("sed -i 1s/1/mine/ a; git commit -qam Mine");
    scratch.run("refresh").exits(3).says("Conflict: a");
    assert!(
        shell.does("cat a").starts_with(
            "<<<<<<< plan\nagent\n||||||| original\n1\n=======\nmine\n>>>>>>> project"
        )
    );
    assert_eq!(shell.does("git status -s; git log --format=%s"), " M a\nBoth\nMine\nfirst\n");
    scratch.run("apply --yes").exits(1).says("changed since it was shown");
    scratch.run("show").exits(0).says("between markers");
    scratch.run("apply --yes").exits(3);
    assert_eq!(scratch.shell("head -qn1 a b; git log --format=%s"), "mine\nagent\nMine\nfirst\n");

    shell.does("sed -i '1,7c both' a");
    scratch.run("refresh").exits(0);
    scratch.run("apply --yes").exits(0);
    assert_eq!(
        scratch.shell("head -n2 a; git status -s; git log -1 --format=%s"),
        "both\n2\n M a\nBoth\n"
    );
    shell.end(&scratch);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_merge_takes_nothing_of_the_persons_for_the_plans() {
    // What the person does before the run, before the edit and after it, and what is left of that.
    for (first, second, third, left) in [
        ("sed -i 10,15d a", "true", "git checkout a", "true"),
        ("sed -i s/20/mine/ a", "true", "git stash -q", "true"),
        ("sed -i s/20/mine/ a", "true", "sed -i s/mine/better/ a", "sed s/20/better/"),
        ("git update-index --assume-unchanged a; sed -i 9d a", "true", "seq 30 > a", "true"),
        ("git rm -q --cached a; sed -i 9d a", "sed -i s/20/x/ a", "true", "sed '9d;s/20/x/'"),
        ("rm -rf .git; touch dryrun.toml", "sed -i s/20/x/ a", "true", "sed s/20/x/"),
        ("true", "sed -i 10,15d a", "git checkout a", "true"),
        ("sed -i 25d a", "sed -i s/20/x/ a", "sed -i s/x/y/ a", "sed '25d;s/20/y/'"),
    ] {
        let scratch = project();
        scratch.shell(first);
        let mut shell = Shell::start(&scratch, User::Ordinary, "");
        // A person is slower than the notes that the run takes meanwhile.
        shell.does("sleep 0.3");
        scratch.shell(second);
        shell.does("sed -i 2s/2/two/ a; sleep 1");
        scratch.shell(third);
        scratch.run("refresh").exits(0);
        scratch.run("apply --yes").exits(0);
        let left = left.replace("true", "cat");
        let expected = scratch.shell(&format!("seq 30 | sed 2s/2/two/ | {left}"));
        assert_eq!(scratch.read("a").unwrap(), expected, "{first}; {second}; {third}");
        shell.end(&scratch);
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn what_a_killed_run_had_not_noted_is_a_conflict() {
    let scratch = project();
    scratch.shell("sed -i 10,15d a b; git rm -q --cached a");
    let mut shell = Shell::start(&scratch, User::Ordinary, "");
    shell.does("sed -i 2s/2/two/ a b; sleep 0.3");
    shell.run.kill().unwrap();
    shell.run.wait().unwrap();
    scratch.shell("git checkout HEAD a b");
    scratch.run("refresh").exits(3).says("Conflict: a").says("Merged with your changes: b");
}

#[test]
#[ignore = "needs user namespaces"]
fn a_run_that_is_killed_as_it_records_a_file_of_both_sides_still_merges_that() {
    let scratch = project();
    let kills = "case $* in *'cat-file blob'*) rm ../armed 2>/dev/null && kill -9 $PPID;; esac";
    scratch.put("../bin/git", format!("#!/bin/sh\n{kills}\nPATH=${{PATH#*:}} exec git \"$@\""));
    scratch.shell("chmod +x ../bin/git");
    let path = format!("{}/bin:{}", scratch.top.display(), std::env::var("PATH").unwrap());
    let scratch = scratch.with_variable("PATH", path);

    let mut shell = Shell::start(&scratch, User::Ordinary, "");
    shell.does("sleep 0.3");
    scratch.shell("sed -i 20s/20/mine/ a");
    shell.does("sed -i 2s/2/two/ a");
    scratch.put("../armed", "");
    scratch.run("show");
    assert_eq!(shell.run.wait().unwrap().code(), None);
    scratch.run("refresh").exits(0);
    scratch.run("apply --yes").exits(0);
    assert_eq!(scratch.shell("grep '[a-z]' a"), "two\nmine\n");
}

#[test]
#[ignore = "needs user namespaces"]
fn a_move_takes_the_persons_edit_along_whenever_that_comes() {
    for is_recorded in [false, true] {
        for (work, persons, expected) in [
            ("mv a z", "true", "first\n D a\n?? z\n"),
            ("git mv a z", "git add a", "first\nR  a -> z\n"),
            (
                "git mv a y; git mv y z; git commit -qm Move",
                "git commit -qam Mine",
                "Move\nMine\nfirst\n",
            ),
            (
                "git mv a z; sed -i 2d z; git commit -qam Move; sed -i '1a 2' z; git commit -qam More",
                "git commit -qam Mine",
                "More\nMove\nMine\nfirst\n",
            ),
        ] {
            let scratch = project();
            let mut shell = Shell::start(&scratch, User::Ordinary, "");
            shell.does(&format!("sleep 0.3; {work}"));
            if is_recorded {
                scratch.run("show").exits(0);
            }
            scratch.shell(&format!("sed -i s/20/mine/ a; {persons}"));
            scratch.run("refresh").exits(0);
            let report = "git log --format=%s; git status -s";
            assert_eq!(shell.does(report), expected, "{work}");
            scratch.run("show").exits(0);
            scratch.run("review --accept-rest").exits(0);
            scratch.run("apply --yes").exits(0);
            assert_eq!(scratch.shell(report), expected, "{work}");
            scratch.shell("seq 30 | sed s/20/mine/ | cmp - z");
            shell.end(&scratch);
        }
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn earlier_checkouts_do_not_tie_a_commit_to_all_of_its_files() {
    let scratch = project();
    scratch.shell("git commit -q --allow-empty -m Second; git reset -q HEAD~");
    let mut shell = Shell::start(&scratch, User::Ordinary, "");
    shell.does("echo more | tee -a a b; git commit -qam Both");
    scratch.shell("touch mine; git add mine; git commit -qm Mine");
    scratch.run("review --reject b --accept-rest").exits(0);
    scratch.run("refresh").exits(0);
    assert_eq!(shell.does("git log -2 --format=%s --name-only"), "Both\n\na\nMine\n\nmine\n");
    shell.end(&scratch);
}

#[test]
#[ignore = "needs user namespaces"]
fn folded_folders_arrive_and_go_while_the_view_goes_on() {
    let scratch = project().with(".gitignore", "node_modules\ndist\n");
    let mut shell = Shell::start(&scratch, User::Ordinary, "");
    shell.does("mkdir -p node_modules/x dist; seq 3 > node_modules/x/i.js; seq 4 > dist/app");
    scratch.run("try -- cat node_modules/x/i.js").exits(0).says("3\n");
    scratch.run("review --keep node_modules --reject dist").exits(0);
    scratch.run("apply --yes").exits(0).says("Nothing is left");
    scratch.shell("echo mine > node_modules/x/i.js; touch node_modules/mine");
    scratch.run("refresh").exits(0);
    assert_eq!(shell.does("test ! -e dist && cat node_modules/x/i.js node_modules/mine"), "mine\n");
    shell.does("touch node_modules/y");
    assert_eq!(scratch.actions(), ["create node_modules/y"]);

    // What is made anew, and not recorded yet, gets nothing back.
    shell.does("rm -r node_modules; mkdir node_modules; touch node_modules/z");
    scratch
        .run(&format!("refresh {}", scratch.shell("ls ../state/projects/*/views").trim()))
        .exits(0);
    assert_eq!(shell.does("ls node_modules"), "z\n");
    shell.end(&scratch);
    scratch.run("apply --yes").exits(1).says("since it was shown");
    scratch.run("show").exits(0);
    scratch.run("apply --yes").exits(0);
    assert_eq!(scratch.shell("ls node_modules"), "z\n");
}

#[test]
#[ignore = "needs user namespaces"]
fn nothing_in_the_view_reaches_the_run() {
    let scratch = project();
    let mut shell = Shell::start(&scratch, User::Ordinary, "--network");
    shell.does(&format!("touch f; ! {DRYRUN} apply --yes"));
    scratch.run("show").exits(0);
    let connect = "chdir shift and IO::Socket::UNIX->new(Peer => q(control)) or die";
    shell.does(&format!(
        "cd $AGENT_DRY_RUN_HOME; ! cat projects/*/plans/*.jsonl && ! perl -MIO::Socket::UNIX -e '{connect}' projects/*/views/*"
    ));
    scratch.run("discard").exits(1).says("still being rehearsed");
    shell.end(&scratch);
    assert_eq!(scratch.read("f"), None);
}
