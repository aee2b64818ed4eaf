//! The reason, the deciding word, and the user's declarations.

use dryrun_shell::{BadPattern, Declared, Verdict, judge_sql};

use crate::judge;

#[test]
fn the_reason_names_the_deciding_word() {
    let cases = [
        ("ls -la", "ls", "`ls` only reads"),
        ("git stash list", "list", "`git stash list` only reads"),
        ("ls && rm -r build", "rm", "`rm` deletes files"),
        ("echo é > out.txt", "out.txt", "`>` writes to out.txt"),
        ("sed -Ei s/a/b/ f", "-Ei", "`sed -Ei` edits files in place"),
        ("sed -e p -e 'w x' f", "'w x'", "`w` in a `sed` script writes a file"),
        ("git branch -D old", "-D", "`git branch -D` changes a branch"),
        ("echo \"$(frob x)\"", "frob", "`frob` is not known to only read"),
        ("sort --frob f", "--frob", "`--frob` is not known to be a harmless flag of `sort`"),
        ("sh -c 'ls; rm x'", "'ls; rm x'", "`rm` deletes files"),
        ("PATH=bin ls", "PATH", "`PATH` can change what a program does"),
        ("gh api x -f a=b", "-f", "`-f` makes `gh api` send a POST"),
        ("$'\\e[2J\\n`x'", "$'\\e[2J\\n`x'", "`\u{fffd}[2J 'x` is not known to only read"),
    ];
    for (command, word, reason) in cases {
        let judgement = judge(command);
        assert_eq!(judgement.reason, reason);
        assert_eq!(&command[judgement.word.unwrap()], word);
    }
}

#[test]
fn the_reason_for_sql_points_into_it() {
    let sql = "select 1; drop table t";
    let judgement = judge_sql(sql);
    assert_eq!(judgement.reason, "`drop` in the SQL changes the database");
    assert_eq!(&sql[judgement.word.unwrap()], "drop");
}

#[test]
fn an_opaque_command_suggests_its_declaration() {
    let cases = [
        ("just lint --all", Some("just lint")),
        ("ls | pytest -q tests/a.py", Some("pytest")),
        ("npm run lint", Some("npm run lint")),
        ("cargo test --lib", Some("cargo test")),
        ("MODE=fast timeout 9 ./check.sh all", Some("./check.sh all")),
        ("python -u 'my tools/report.py' 2024", Some("python -u 'my tools/report.py'")),
        ("python3 -m mypy", Some("python3 -m mypy")),
        ("~/bin/report", Some("'~/bin/report'")),
        ("sed -n 1p *", Some("sed -n 1p")),
        ("python - <<E\nprint(1)\nE", None),
        ("bash -c \"$script\"", None),
        ("$program", None),
        ("PATH=bin ls", None),
        ("ls (", None),
    ];
    for (command, expected) in cases {
        assert_eq!(judge(command).declaration.as_deref(), expected, "{command}");
        if let Some(pattern) = expected {
            assert_eq!(verdict(&[pattern], &[], command), Verdict::Read, "{command}");
        }
    }
}

#[test]
fn declarations_outrank_the_rules() {
    use Verdict::{Opaque, Read, Write};
    let reads = ["just lint*", "deploy", "git fetch", "make * check", "uv run pytest"];
    let writes = ["deploy prod", "cat /secrets/*", "just lint-fix"];
    let cases = [
        ("just lint-docs --all", Read),
        ("/usr/bin/just lint | head", Read),
        ("xargs just lint", Read),
        ("git fetch origin", Read),
        ("make docs check", Read),
        ("uv run pytest -q", Read),
        ("deploy staging", Read),
        ("cat notes.txt", Read),
        ("just", Opaque),
        ("just test", Opaque),
        ("./just lint", Opaque),
        ("make $targets check", Opaque),
        ("deploy \"$stage\"", Opaque),
        ("./deploy prod", Opaque),
        ("PATH=bin just lint", Opaque),
        ("just lint; just test", Opaque),
        ("just lint > log", Write),
        ("just lint $(rm x)", Write),
        ("just lint-fix", Write),
        ("env deploy 'prod' now", Write),
        ("/bin/cat /secrets/key", Write),
    ];
    for (command, expected) in cases {
        assert_eq!(verdict(&reads, &writes, command), expected, "{command}");
    }
}

#[test]
fn a_pattern_is_the_start_of_one_command() {
    let add = |pattern| Declared::default().add_write(pattern);
    assert_eq!(add("  "), Err(BadPattern::Empty));
    assert_eq!(add("just 'lint"), Err(BadPattern::UnclosedQuote));
    assert_eq!(add("ls | wc"), Err(BadPattern::Operator("|".into())));
}

fn verdict(reads: &[&str], writes: &[&str], command: &str) -> Verdict {
    let mut declared = Declared::default();
    for it in reads {
        declared.add_read(it).unwrap();
    }
    for it in writes {
        declared.add_write(it).unwrap();
    }
    dryrun_shell::judge(command, &declared).verdict
}
