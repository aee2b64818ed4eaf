//! What a rehearsal's plan holds.

use super::{USERS, User};
use crate::random_scripts::generate::{Scenario, WORK};
use crate::scratch::Scratch;

/// `SEEDS=1000` makes a longer run of it.
#[test]
#[ignore = "needs user namespaces"]
fn rehearse_then_apply_equals_a_direct_run() {
    let seeds = std::env::var("SEEDS").map_or(75, |seeds| seeds.parse().unwrap());
    for user in USERS {
        let applied = (0..seeds).filter(|seed| check(user, *seed)).count();
        assert!(applied as u64 > seeds / 2, "only {applied} scripts changed anything");
    }
}

fn check(user: User, seed: u64) -> bool {
    let (scratch, scenario) = (Scratch::new().with("dryrun.toml", ""), Scenario::new(seed));
    scenario.plant(&scratch.root).unwrap();
    // In a view a write clears these bits for root too, as it does for anyone else.
    // A file that its owner cannot read has no fingerprint.
    scratch.shell("find . -type f -exec chmod ug-s,u+r {} +");
    // Unlike mv, rename(2) has no way round an overlay's refusal to move a folder.
    let mut script = format!("umask {:o}; export LC_ALL=C HOME=$PWD/{WORK}; cd\n", scenario.umask);
    script += "perl -e '@d = grep { -d && !-l } <*>; rename $d[0], \"$d[-1].moved\" if @d'\n";
    script.extend(
        [seed, !seed, seed << 32 | 1].map(|seed| format!("(\n{}\n)\n", Scenario::new(seed).script)),
    );
    script += "find . -type f -name '*.txt' -exec sed -i 's/[a-e]/&&/' {} +; chmod -R u+rwX ..";
    let script = if seed.is_multiple_of(2) { script.replace("perl", ": perl") } else { script };

    // Whether `find` sees a log that the other end of its pipe makes is a matter of luck.
    let script =
        if script.contains("xargs") { script.replace(">log", ">/dev/null") } else { script };

    let original = scratch.snapshot();
    let outcome = scratch.rehearse_as(user, "", &script);
    assert_eq!(scratch.snapshot(), original, "seed {seed}");
    // A path that a script has mangled cannot be made the real one.
    if script.contains("v=~") && outcome.stderr.contains("the path of the rehearsal's clone") {
        return false;
    }
    let has_plan = !outcome.stderr.contains("nothing to apply");
    let dryrun = |arguments: &[&str]| {
        let mut command = scratch.command_as(user, crate::scratch::DRYRUN);
        let outcome = scratch.finish(command.args(arguments).spawn().unwrap(), b"");
        assert_eq!(outcome.code, Some(0), "seed {seed} as {user:?}: {outcome}\n{script}");
        scratch.snapshot()
    };
    let applied =
        if has_plan { dryrun(&["apply", "--yes", "--max-actions=9999"]) } else { original.clone() };
    if has_plan {
        assert_eq!(dryrun(&["undo", "--yes"]), original, "seed {seed}");
    }
    scratch.finish(scratch.command_as(user, "bash").args(["-c", &script]).spawn().unwrap(), b"");
    assert_eq!(applied, scratch.snapshot(), "seed {seed} as {user:?}:\n{script}");
    has_plan
}

#[test]
#[ignore = "needs user namespaces"]
fn moves_are_moves_and_no_ops_are_dropped() {
    let scratch = Scratch::new()
        .with("dir/sub/f", "f")
        .with("old/a", "a")
        .with("old/b", "b")
        .with("same", "s")
        .with("x", "x");
    scratch.rehearse("perl -e 'rename \"dir\", \"moved\" or die $!'; rm -r old; touch same; sed -i s/no/match/ same; mv x y; chmod +x y; touch gone; rm gone");
    let expected = [
        "delete old/a",
        "delete old/b",
        "create moved",
        "create moved/sub",
        "move dir/sub/f",
        "move x",
        "delete old",
        "delete dir/sub",
        "delete dir",
        "modify y",
    ];
    assert_eq!(scratch.actions(), expected);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_persons_edit_meanwhile_is_never_overwritten() {
    for meanwhile in [
        "touch -r d/f ../time; echo mine > d/f; touch -r ../time d/f",
        "echo mine > d/new; mv d/new d/f",
        "mv d d.old; mv prepared d",
        "rm -r d; mv prepared d; touch d/.swap",
    ] {
        for script in [
            "echo view > d/f; PAUSE",
            "cat d/f >&2; PAUSE; echo view >> d/f",
            "rm -r d; PAUSE",
            "mv d e; PAUSE",
        ] {
            let scratch = Scratch::new().with("d/f", "mine?").with("prepared/f", "mine\n");
            scratch
                .rehearse_around(&format!("{script}; touch other"), || _ = scratch.shell(meanwhile))
                .exits(0);
            scratch.run("apply --yes");
            assert_eq!(
                (scratch.read("d/f").as_deref(), scratch.read("other").is_some()),
                (Some("mine\n"), true),
                "{script} / {meanwhile}"
            );
        }
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_persons_other_work_meanwhile_costs_nothing() {
    let scratch = Scratch::new().with("d/ours", "").with("remade/old", "");
    let theirs = || _ = scratch.shell("touch top d/theirs remade/later");
    scratch
        .rehearse_around("echo view > d/ours; rm -r remade; mkdir remade; PAUSE", theirs)
        .exits(0);
    assert_eq!(scratch.actions(), ["delete remade/old", "modify d/ours"]);
    scratch.run("apply --yes").exits(0);
}

#[test]
#[ignore = "needs user namespaces"]
fn any_file_comes_through() {
    let scratch = Scratch::new().with("a,b:c/f", "");
    let script = r"head -c 70000000 /dev/zero > big; printf '\0\377' > $'odd\n\xff'; mkdir -p ro/in; touch ro/in/f; chmod 555 ro/in ro; mkfifo pipe";
    scratch.rehearse(script).says("no file, link or folder: pipe");
    scratch.run("apply --yes").exits(0);
    let direct = Scratch::new().with("a,b:c/f", "");
    direct.shell(&format!("{script}; rm pipe"));
    assert_eq!(scratch.snapshot(), direct.snapshot());
}

#[test]
#[ignore = "needs user namespaces"]
fn a_folder_that_leaves_the_project_takes_its_links_and_empty_files() {
    let scratch = Scratch::new().on("overlay").with("d/f", "content").with("d/empty", "");
    scratch.shell("ln -s f d/link");
    scratch.rehearse("mv d ~/");
    scratch.run("apply --yes --allow-outside").exits(0);
    assert_eq!(scratch.shell("ls . ~/d | sed 1,3d; cat ~/d/link"), "empty\nf\nlink\ncontent");
}

#[test]
#[ignore = "needs user namespaces"]
fn what_a_person_removes_or_edits_elsewhere_meanwhile_stays_so() {
    let scratch = Scratch::new().with("a", "a\n");
    scratch.rehearse_around("echo view >> a; PAUSE", || _ = scratch.shell("mv a b")).exits(0);
    scratch.run("apply --yes").exits(3).says("outside the rehearsal");
    assert_eq!(scratch.read("a"), None);

    let scratch =
        Scratch::new().on("overlay").with("r.csv", "precious\n").with("../home/r.csv", "old\n");
    let meanwhile = || _ = scratch.shell("echo mine >> ~/r.csv");
    scratch.rehearse_around("cat r.csv >> ~/r.csv; rm r.csv; PAUSE", meanwhile).exits(0);
    scratch.run("apply --yes --allow-outside").exits(3).says("outside the rehearsal");
    assert_eq!(scratch.shell("cat r.csv ~/r.csv"), "precious\nold\nmine\n");
}

#[test]
#[ignore = "needs user namespaces"]
fn a_read_only_folder_is_opened_for_what_changes_in_it() {
    for script in ["mv d e", "chmod u+w d; rm -r d", "chmod u+w d; mv d/f d/g; chmod u-w d"] {
        let [scratch, direct] = [(); 2].map(|()| Scratch::new().with("d/f", "content"));
        for it in &[&scratch, &direct] {
            _ = it.shell("chmod 555 d")
        }
        direct.shell(script);
        scratch.rehearse(script);
        let mut apply = scratch.command_as(User::Ordinary, crate::scratch::DRYRUN);
        scratch.finish(apply.args(["apply", "--yes"]).spawn().unwrap(), b"").exits(0);
        assert_eq!(scratch.snapshot(), direct.snapshot(), "{script}");
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_file_in_home_is_an_outside_action() {
    let scratch = Scratch::new()
        .on("overlay")
        .with("../home/.zshrc", "old\n")
        .with("../home/.config/app/rc", "old\n");
    scratch.put("tool", "mkdir -p ~/docs ~/.local/app ~/go/pkg; touch ~/docs/a ~/.local/app/b ~/go/pkg/c ~/.node_repl_history; echo new >> ~/.zshrc");
    scratch.rehearse(
        "bash tool; echo new >> ~/.config/app/rc; mkdir $HOME/.app; cp tool ~/.app/; touch inside",
    );
    let id = scratch.plan_id();
    scratch.run("show").says("! Outside the project");
    scratch.run("apply --yes").exits(3).says("--allow-outside");
    let listing = "cd; find . -type f | sort | xargs grep -c ^ || true";
    assert_eq!(scratch.shell(listing), "./.config/app/rc:1\n./.zshrc:1\n");
    scratch.run(&format!("apply {id} --yes --allow-outside")).exits(0);
    assert_eq!(
        scratch.shell(listing),
        "./.app/tool:1\n./.config/app/rc:2\n./.zshrc:2\n./docs/a:0\n"
    );
}

#[test]
#[ignore = "needs user namespaces"]
fn a_file_of_any_size_can_be_applied_again_after_an_undo() {
    let scratch = Scratch::new().with("old", "small");
    scratch.rehearse("truncate -s 65M large old; truncate -s 257M huge");
    let id = scratch.plan_id();
    for _ in 0..2 {
        scratch.run(&format!("apply {id} --yes")).exits(0);
        assert_eq!(
            scratch.shell("stat -c '%s %h' large old huge"),
            "68157440 1\n68157440 1\n269484032 1\n"
        );
        scratch.run("undo --yes").exits(0);
        assert_eq!(scratch.shell("ls; cat old"), "old\nsmall");
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn what_cannot_be_recorded_is_stale_with_all_that_may_need_it() {
    for script in ["cp only closed; chmod 0 closed", "mkdir closed; cp only closed; chmod 0 closed"]
    {
        let scratch = Scratch::new().with("only", "copy\n");
        let outcome =
            scratch.rehearse_as(User::Ordinary, "", &format!("{script}; rm only; touch other"));
        outcome
            .exits(0)
            .says("Apply will skip closed: it could not be recorded (permission denied)");
        scratch.run("apply --yes").exits(3);
        assert_eq!(scratch.shell("cat only other"), "copy\n");
    }
}
