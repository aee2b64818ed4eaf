//! What commands name.

use dryrun_shell::{Declared, Mention, Survey};

use crate::assert_none;

#[test]
fn a_database_may_change_unless_it_is_opened_read_only() {
    let changes =
        |command| survey(command).mentions.iter().any(|it| it.path == "a.db" && it.may_change);
    assert!(changes("sqlite3 a.db .tables") && !changes("sqlite3 -readonly a.db .tables"));
}

/// A `!` marks a path that may change, and `glob:` a pattern.
#[test]
fn mentions() {
    let cases = [
        ("cat a ./b/ /c ~/d $HOME/e $PWD/f \"$x\" < g", "g a b /c ~/d ~/e f"),
        ("head -n 5 a; echo b > /dev/null", "a"),
        ("cat a; rm a", "!a"),
        ("ls; rg x; find -name y; git status; git diff HEAD", "."),
        ("grep -r x", "."),
        ("echo | rg x", ""),
        ("grep -e x a; rg x b; git diff HEAD -- c; jq .d e", "a b c e"),
        ("rm src/*.o 'a*'* \"b?\"", "!glob:src/*.o !glob:a\\** !b?"),
        ("cp a b c/ && mv d e", "a b !c !d !e"),
        ("cp -t to a b", "!to a b"),
        ("sed -i s/a/b/ f; sed -n 'w out' g", "!f !out !g"),
        ("dd if=a of=b", "!if=a !a !of=b !b"),
        ("git add a && git commit -m 'the text' -F b c", "a b c"),
        ("git -C sub rm a", "!sub/a"),
        ("gh pr create --title t --body-file=/tmp/b", "/tmp/b"),
        ("curl -d @body.json example.invalid", "@body.json body.json"),
        ("./run.sh a --out=b -v", "run.sh !a !b"),
        ("python tool.py data", "!tool.py !data"),
        ("timeout 5 sudo rm a", "!a"),
        ("find src -name '*.o' -delete", "!src"),
        ("find src -exec wc -l {} +", "src"),
        ("find src -exec sed -i p {} +", "!src"),
        ("for f in a b; do cat $f; done; for f in *.c; do rm \"$f\"; done", "a b !glob:*.c"),
        ("cd a && cat b; cd ../c; cat d; cd -; cat e; cd; cat f", "a/b c/d a/e ~/f"),
        ("(cd a; cat b); cd c | cat d; sh -c 'cd e; cat f'; cat g", "a/b d e/f g"),
        ("cd a; top=$(pwd); cd /b; cat $top/c d", "a/c /b/d"),
        ("cd 'a[1]'; ls *", "glob:a\\[1\\]/*"),
        ("[[ -f a ]] && [ -d b ]", "a b"),
        ("rm a 'b", "!rm !a !b"),
    ];
    let show = |it: &Mention| {
        let changes = if it.may_change { "!" } else { "" };
        format!("{changes}{}{}", if it.glob { "glob:" } else { "" }, it.path)
    };
    assert_none(cases.into_iter().filter_map(|(command, expected)| {
        let found: Vec<_> = survey(command).mentions.iter().map(show).collect();
        (found.join(" ") != expected).then(|| format!("{command}: {}", found.join(" ")))
    }));
}

#[test]
fn a_declared_read_changes_nothing() {
    let mut declared = Declared::default();
    declared.add_read("lint").unwrap();
    let mentions = dryrun_shell::survey("lint a", &declared).mentions;
    assert!(matches!(&mentions[..], [it] if it.path == "a" && !it.may_change));
}

#[test]
fn moves_shell() {
    check(
        |it| it.moves_shell,
        &[
            "cd a && rm b",
            "ls; { pushd a; }",
            "if true; then popd; fi",
            "builtin cd a",
            "eval cd a",
        ],
        &[
            "(cd a)",
            "cd a | ls",
            "cd a &",
            "echo $(cd a)",
            "sh -c 'cd a'",
            "git -C a log",
            "echo cd",
        ],
    );
}

#[test]
fn deletes_uncounted() {
    check(
        |it| it.deletes_uncounted,
        &[
            "rm -rf a",
            "rm --rec a",
            "rm *.o",
            "rm \"$f\"",
            "sudo rm -r a",
            "ls | xargs rm",
            "find . -delete",
            "find . -exec rm {} \\;",
            "for f in src/*; do rm \"$f\"; done",
            "git clean -fd",
            "git rm -r a",
            "rsync -a --delete a/ b/",
            "aws s3 rm --recursive s3://bucket",
        ],
        &["rm -f a ~/b", "rm {a,b}", "git clean -n", "rsync -a a/ b/", "echo rm -r a", "rmdir a"],
    );
}

fn check(property: fn(Survey) -> bool, with: &[&str], without: &[&str]) {
    let missed = with.iter().filter(|it| !property(survey(it)));
    let mistaken = without.iter().filter(|it| property(survey(it)));
    assert_none(missed.chain(mistaken).map(|it| it.to_string()));
}

fn survey(command: &str) -> Survey {
    dryrun_shell::survey(command, &Declared::default())
}

#[test]
fn folders() {
    let found = dryrun_shell::survey(
        "cd a; ls; cd ../b; make; git -C /c reset --hard",
        &Declared::default(),
    );
    let expected =
        [("/c", true), ("a", false), ("b", true)].map(|(path, works)| (path.into(), works));
    assert_eq!(found.folders, expected.into());
}

#[test]
fn mixed_chains() {
    for command in ["git commit -m x && git push", "make; sudo make install", "git push | tee log"]
    {
        assert!(crate::judge(command).is_mixed, "{command}");
    }
    for command in
        ["cd a && git push; git status", "sudo rm f", "gh pr create -b \"$(./x)\"", "make; rm f"]
    {
        assert!(!crate::judge(command).is_mixed, "{command}");
    }
}

#[test]
fn variables_and_searches() {
    let command = r#"a=1; for f in x; do curl "$URL/$a$f" -H "${TOKEN:-$1}" '$NOT'; done; find . -name '*.o' $?"#;
    let found = dryrun_shell::survey(command, &Declared::default());
    assert_eq!(Vec::from_iter(found.variables), ["TOKEN", "URL"]);
    assert_eq!(Vec::from_iter(found.searched_for), ["*.o"]);
}
