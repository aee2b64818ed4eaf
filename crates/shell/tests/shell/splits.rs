//! Cutting a command where it starts to change the outside.

use std::process::Command;

use dryrun_shell::{Declared, Split, split};

fn cut(command: &str) -> Split {
    split(command, &Declared::default()).unwrap_or_else(|| panic!("no cut in {command}"))
}

#[test]
fn the_rest_has_what_it_needs() {
    for (command, rest) in [
        ("git add -A && git commit -m x && git push && gh pr create", "git push && gh pr create"),
        ("make || ! git push 2>&1 | tail -3; ls", "! git push 2>&1 | tail -3; ls"),
        ("make\n# then\n>log git push", ">log git push"),
        ("make && (cd a && git push)", "(cd a && git push)"),
        ("make; { ( git push ); } >log", "{ ( git push ); } >log"),
        ("make; ! ( git push ) | cat", "! ( git push ) | cat"),
        ("make && time A=1 git push", "time A=1 git push"),
        ("make; for r in a b; do git push $r; done", "for r in a b; do git push $r; done"),
        ("make; git push & ls", "git push & ls"),
        ("cat > b <<E && gh pr create -F b\nrm x\nE\nls", "gh pr create -F b\nls"),
        ("cat > b <<E\né\nE\ngh pr create -F - <<F\nx\nF", "gh pr create -F - <<F\nx\nF"),
        ("touch a; cat <<E && ls\n$(git push)\nE", "cat <<E && ls\n$(git push)\nE"),
        ("set -eu; n=1; unused=2; make; git push o $n", "set -eu; n=1; git push o $n"),
        ("a=1 && export B=$a && make && git push", "a=1; export B=$a; git push"),
        ("PATH=~/bin:$PATH; make; git push", "PATH=~/bin:$PATH; git push"),
        (". .venv/bin/activate && make && npm publish", ". .venv/bin/activate; npm publish"),
        ("f=\"$(mktemp)\"; date > $f; gh pr create -F $f", "f='/tmp/a b'; gh pr create -F $f"),
        ("V=$(make); git push", "git push"),
        ("export V=$(cat v); git tag $V; git push", "export V='/tmp/a b'; git push"),
        ("make && v=1; touch a; git push o $v", "v='/tmp/a b'; git push o $v"),
        (
            "for v in a; do make; done; for v in a; do git push $v; done",
            "for v in a; do git push $v; done",
        ),
        ("(cd a && git commit -m x && git push; ls)", "git push; ls"),
        ("n=1; if make; then git commit -m x\n git push $n; fi", "n=1; git push $n;"),
        (
            "git commit -m x && T=$(cat token) && ls && curl -d \"$T\" h",
            "T=$(cat token) && ls && curl -d \"$T\" h",
        ),
    ] {
        assert_eq!(cut(command).cuts[0].rest(&[Some("/tmp/a b".into())]).as_deref(), Ok(rest));
    }
}

#[test]
fn what_another_shell_cannot_go_on_with_has_no_rest() {
    for (command, why) in [
        ("V=$(make); git push o $V", "`V`"),
        ("V=$(cat v); git tag $V; git push o $V", "`V`"),
        ("export T=$(make); git push", "`T`"),
        ("make && v=1; touch a; git push o $v", "`v`"),
        ("make || v=1 && git push o $v", "`v`"),
        ("make && v=$(cat f); git push o $v", "`v`"),
        ("if make; then v=1; fi; git push o $v", "`v`"),
        ("for v in a; do make; done; git push o $v", "`v`"),
        ("read v < f; rm f; git push o $v", "`v`"),
        ("source setup.sh; git push", "`source`"),
        (". .env; cd a; git push", "`.`"),
        ("make; curl -d $? h", "`$?`"),
        ("make & git push; wait $!", "`$!`"),
        ("make && git push &", "background"),
        ("(git commit -m x && git push); ls", "group"),
        ("if git push; then git commit -m x && git push; fi", "group"),
        ("a=$(make); b=$a; a=$(make); git push $a $b", "earlier value"),
        ("a=(1 2); make; git push ${a[@]}", "`a`"),
        ("make & p=$!; touch a; git push; wait $p", "`p`"),
    ] {
        let rest = cut(command).cuts[0].rest(&[]);
        assert!(rest.as_ref().is_err_and(|it| it.contains(why)), "{command}: {rest:?}");
    }
}

/// Runs `script` where `ssh` only logs, as does `step`, whose first argument is its exit code.
fn run(shell: &str, script: &str) -> String {
    let functions = r#"step() { echo "step $2"; return $1; }; ssh() { echo "ssh $3"; return $2; }
        hold() { echo "cut $1"; }; pass() { return 3; }"#;
    let output =
        Command::new(shell).arg("-c").arg(format!("{functions}\n{script}")).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{script}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_first_part_and_then_the_rest_do_what_the_whole_does() {
    let (mut random, mut declared) = (fastrand::Rng::with_seed(18), Declared::default());
    declared.add_write("ssh").unwrap();
    for round in 0..150 {
        let mut command = String::from(["", "set -e; "][random.usize(..2)]);
        for n in 0..random.usize(1..7) {
            let program = ["step", "step", "! step", "ssh h"][random.usize(..4)];
            let connector = [" && ", " || ", "; ", "\n"][random.usize(..4)];
            command += &format!("{program} {} {n}{connector}", random.u8(..2));
        }
        command += "ssh h 0 last";
        let enclosures = [("", ""), ("", ""), ("(", ")"), ("if step 0 t; then ", "; fi")];
        let (open, close) = enclosures[random.usize(..4)];
        let command = format!("{open}{command}{close}");
        let (split, shell) =
            (split(&command, &declared).unwrap(), ["bash", "sh", "zsh"][round % 3]);
        let whole = run(shell, &command);
        assert_eq!(run(shell, &split.gated("pass")), whole, "{command}");

        let first = run(shell, &split.gated("hold"));
        assert!(!first.contains("ssh"), "{command}");
        let in_parts = match first.split_once("cut ") {
            Some((ran, index)) => {
                let rest = split.cuts[index.trim().parse::<usize>().unwrap()].rest(&[]).unwrap();
                ran.to_owned() + &run(shell, &rest)
            }
            None => first,
        };
        assert_eq!(in_parts, whole, "{command}");
    }
}
