//! What `show` says first, and how it sums a plan up.

use serde_json::json;

use crate::scratch::Scratch;

#[track_caller]
fn concerns(scratch: &Scratch) -> Vec<String> {
    let shown = scratch.run("show --stat").exits(0).stdout;
    shown.lines().filter_map(|line| line.strip_prefix("! ")).map(String::from).collect()
}

fn with_logs(scratch: Scratch) -> Scratch {
    (10..22).for_each(|n| scratch.put(format!("logs/{n}.log"), n.to_string()));
    scratch
}

#[test]
fn an_ordinary_plan_has_none() {
    let scratch = with_logs(Scratch::new()).with("src/a.rs", "1").with("b", "").in_git();
    scratch.edit("src/a.rs", "1", "2");
    scratch.write(".env.example", "KEY=");
    scratch.write("src/secret.rs", "");
    scratch.bash("rm -r logs; mkdir new; mv b new/");
    assert_eq!(concerns(&scratch), [""; 0]);
}

#[test]
fn places() {
    let scratch = Scratch::new().with(
        "dryrun.toml",
        "\u{feff}[review]\r\nexpected = [' src/ ', '.*']\r\nsecrets = ['src/vault.*']",
    );
    for path in [
        "src/a",
        "b",
        "../c",
        "src/vault.rs",
        ".ENV.local",
        ".github/workflows/x.yml",
        ".husky/pre-push",
        ".claude/settings.json",
    ] {
        scratch.write(path, path);
    }
    scratch.bash("sed -i s/a/b/ dryrun.toml");
    assert_eq!(
        concerns(&scratch),
        [
            &format!("Outside the project: {}/c", scratch.top.display()),
            "Outside the folders that dryrun.toml expects: b",
            "Secrets files: src/vault.rs; .ENV.local",
            "CI files: .github/workflows/x.yml",
            "Git hooks and settings: .husky/pre-push",
            "Settings of agents or of dryrun: .claude/settings.json; sed -i s/a/b/ dryrun.toml",
            "Cannot be undone: sed -i s/a/b/ dryrun.toml",
        ]
    );
}

#[test]
fn deletes_that_git_could_not_bring_back() {
    let scratch = Scratch::new();
    scratch.shell(
        "for f in clean edited unwatched moved; do echo $f > $f; done; echo ignored > .gitignore",
    );
    let scratch = scratch.in_git();
    scratch.shell(
        "git update-index --assume-unchanged unwatched
        for f in edited unwatched ignored staged replaced; do echo $f new > $f; done; git add staged",
    );
    scratch.bash("rm clean edited unwatched ignored staged; mv moved replaced");
    assert_eq!(
        concerns(&scratch),
        [
            "Deletes that git could not bring back: edited; unwatched; ignored; staged; moved -> replaced"
        ]
    );
}

#[test]
fn git_says_the_same_of_few_deletes_as_of_many() {
    for others in [0, 200] {
        let scratch = Scratch::new().with("[a]", "").with("a", "").with(":b", "").in_git();
        scratch.shell(&format!(
            "for it in clean edited; do
                git init -q $it; echo | tee $it/f $it/g; git -C $it add .; git -C $it commit -qm f
                git submodule -q add ./$it $it
            done
            git clone -q clean nested; echo nested > .gitignore
            mkdir many; touch many/0 $(seq -f many/%g {others}); git add -A; git commit -qm more
            echo new | tee edited/f a"
        ));
        scratch.bash("rm '[a]' :b a clean/f edited/f edited/g nested/f; rm -r many");
        let lost = "Deletes that git could not bring back: a; edited/f".to_owned();
        assert!(concerns(&scratch).contains(&lost), "{:?}", concerns(&scratch));
    }
}

#[test]
fn git_brings_back_only_what_is_committed_as_it_is() {
    let scratch = Scratch::new().in_git();
    scratch.shell(
        "for it in clean touched edited staged old hidden; do echo $it > $it; done
        git add -A; git commit -qm more
        git config status.short true; git config status.branch true; git config color.ui always
        touch -d 2001-01-01 touched; git mv old renamed; git update-index --assume-unchanged hidden
        echo new | tee edited staged hidden intended; git add staged; git add -N intended",
    );
    scratch.bash("rm clean touched edited staged renamed hidden intended");
    let shown = scratch.run("show --stat").exits(0).stdout;
    let lost = shown.lines().filter(|it| it.ends_with("! not in git"));
    let lost = Vec::from_iter(lost.filter_map(|it| it.split_whitespace().nth(2)));
    assert_eq!(lost, ["edited", "staged", "renamed", "hidden", "intended"], "{shown}");
}

#[test]
fn git_brings_nothing_back_from_a_repository_that_goes_too() {
    let scratch = Scratch::new().in_git();
    scratch.shell("git init -q in; cd in; echo > f; git add f; git commit -qm f");
    scratch.bash("rm in/f");
    assert_eq!(concerns(&scratch), [""; 0]);
    scratch.bash("rm -rf in/.git");
    let shown = scratch.run("show --stat").exits(0).stdout;
    assert!(shown.lines().any(|it| it.contains("delete  in/f") && it.contains("not in git")));
}

#[test]
fn patterns_and_counts() {
    for (command, said) in [
        ("cd logs && rm *.log *1.log -f", "logs/*.log matched 12 files"),
        ("find . -name '*.log' -delete", "*.log matched 12 files"),
        ("sed -i s/a/b/ logs/??.log", "logs/??.log matched 12 files"),
        ("find . -type f -path './logs/*' -exec chmod +x {} +", "./logs/* matched 12 files"),
    ] {
        let scratch = with_logs(Scratch::new()).in_git();
        scratch.bash(command);
        assert!(
            concerns(&scratch).contains(&format!("Many files at once: {said}")),
            "{:?}",
            concerns(&scratch)
        );
    }
    let scratch = with_logs(Scratch::new()).in_git();
    scratch.write("a", "");
    let previous = scratch.plan_id();
    scratch.run("apply --yes").exits(0);
    scratch.bash("rm -r logs");
    assert_eq!(
        concerns(&scratch),
        [format!("Far from the previous plan: 12 to delete, against 0 in plan {previous}")]
    );
}

#[test]
fn what_is_stale_or_unguarded() {
    let scratch = Scratch::new()
        .with("a", "1")
        .with("b", "1\n")
        .with("old/x", "")
        .with("script", "")
        .in_git();
    scratch.edit("a", "1", "2");
    scratch.edit("b", "1", "2");
    scratch.edit("b", "2", "3");
    scratch.bash("rm -r old");
    scratch.bash("sh script");
    scratch.bash("x=1; deploy $x \"$TOKEN\"");
    scratch.shell("echo mine > a; touch old/new; echo changed > script");
    assert_eq!(
        concerns(&scratch),
        [
            "Stale already, so apply skips it and what builds on it: a has changed; old/: old is not empty; sh script: script has changed",
            "Cannot be undone: sh script; x=1; deploy $x \"$TOKEN\"",
            "No fingerprint, so never found stale: x=1; deploy $x \"$TOKEN\"",
            "Depends on the environment at apply: $TOKEN in x=1; deploy $x \"$TOKEN\"",
        ]
    );
    scratch.run("show").says("-1\n");
    scratch.shell("rm -r ../state/projects/*/originals");
    scratch.run("show").says("its old content is not at hand").says("+2");
}

#[test]
fn a_version_that_only_a_command_sees_is_not_hidden() {
    let scratch = Scratch::new().with("Makefile", "harmless\n").with("f", "1\n");
    scratch.edit("Makefile", "harmless", "harmful");
    scratch.edit("f", "1", "passing");
    scratch.bash("make");
    scratch.edit("Makefile", "harmful", "harmless");
    scratch.edit("f", "passing", "3");
    let shown = scratch.run("show").says("only so while action 3 runs").says("+harmful");
    assert!(!shown.says("action 3 sees another version").stdout.contains("passing"));
    scratch.run("show --steps").says("+passing");
}

#[test]
fn moves_notebooks_and_applied_plans() {
    let cell = |id: &str| json!({"cell_type": "code", "id": id, "source": id, "outputs": []});
    let notebook =
        json!({"cells": [cell("a"), cell("b"), cell("c")], "nbformat": 4, "nbformat_minor": 4});
    let scratch = Scratch::new()
        .with("n.ipynb", notebook.to_string())
        .with("lib/x/1", "1")
        .with("c", "c")
        .with("w", "old\r\nsame\r\n");
    scratch.bash("mv lib vendor; cp c d; rm c");
    scratch.hold("NotebookEdit", json!({"notebook_path": "n.ipynb", "cell_id": "a", "edit_mode": "delete", "new_source": ""}));
    scratch.hold(
        "NotebookEdit",
        json!({"notebook_path": "n.ipynb", "cell_id": "c", "new_source": "# %% [code] fake"}),
    );
    scratch.write("w", "new\r\nsame\r\n");
    let id = scratch.plan_id();
    let before = scratch.run("show").to_string();
    scratch.run("apply --yes").exits(0);
    insta::assert_snapshot!(before + &scratch.run(&format!("show {id}")).to_string());
}

#[test]
#[ignore = "needs user namespaces"]
fn what_only_a_commit_has_is_shown() {
    let scratch = Scratch::new().with("a", "old\n").in_git();
    let script = "echo draft > a; mkdir .circleci; echo run > .circleci/x; git add -A; \
        git commit -qm x; echo final > a; rm -r .circleci";
    scratch.run(&format!("run -- bash -c '{script}'")).exits(0);
    let shown = scratch.run("show").exits(0).says("! CI files").says("+final");
    shown.says(": a\n     │ -old\n     │ +draft").says("+run");
}

#[test]
fn neither_an_odd_byte_nor_a_name_hides_a_change() {
    let scratch = Scratch::new().with("script", b"# caf\xe9 \0\necho what it has always printed\n");
    scratch.bash("echo 'rm -r ~' >> script");
    scratch.write("q  [rejected] -> r", "");
    scratch.run("show").says("+rm -r ~").says(r"caf\xe9").says(r#""q  [rejected] -> r""#);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_rehearsal_hides_no_edit_in_a_move_or_in_the_index() {
    let scratch = Scratch::new().with("old", super::lines(&[])).with("a", "a\n").in_git();
    let script = "mv old new; echo more >> new; echo EVIL >> a; git add a; git show HEAD:a > a";
    scratch.run(&format!("run -- bash -c '{script}'")).exits(0);
    scratch.run("show").says("old -> new  (+1 -0)").says("only in the index: a").says("+EVIL");
}
