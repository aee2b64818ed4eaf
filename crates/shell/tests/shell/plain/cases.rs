//! The cases of `cases.txt`, and globs on their own.

use std::path::Path;

use dryrun_shell::plain::expand;

use super::disk::Disk;
use super::generate::{Node, Scenario, WORK};
use super::twin;

#[test]
fn each_case_has_its_outcome() {
    let mut wrong = Vec::new();
    for case in include_str!("cases.txt").split("\n$ ").skip(1) {
        let (script, rest) = case.split_once("\n  ").expect("an indented outcome");
        let expected = rest.lines().next().unwrap();
        if let Some(script) = script.strip_prefix("(GNU) ") {
            wrong.extend(cfg!(target_os = "linux").then(|| check(script, expected)).flatten());
        } else {
            wrong.extend(check(script, expected));
        }
    }
    crate::assert_none(wrong);
}

/// What went wrong, if anything.
fn check(script: &str, expected: &str) -> Option<String> {
    let outcome = match twin::compare(&project(script), "a case") {
        Ok(changes) if changes.is_empty() => "nothing".to_owned(),
        Ok(changes) => changes.join(", "),
        Err(doubt) => format!("doubt: {doubt}"),
    };
    let fits = match expected.strip_prefix("doubt: ") {
        Some(part) => outcome.starts_with("doubt: ") && outcome.contains(part),
        None => outcome == expected,
    };
    (!fits).then(|| format!("$ {script}\n  {outcome}\n  expected {expected}"))
}

#[test]
fn a_glob_expands_to_absolute_paths() {
    let scratch = tempfile::tempdir().unwrap();
    let root = scratch.path().canonicalize().unwrap();
    project("").plant(&root).unwrap();
    let work = root.join(WORK);
    let mut disk = Disk { root, umask: 0o022 };
    let absolute = format!("{}/a.*", work.display());
    for (glob, expected) in [
        ("*.txt", &["a.txt", "b.txt"][..]),
        ("to-src/*.rs", &["to-src/lib.rs"]),
        ("*/sub", &["src/sub", "to-src/sub"]),
        (&absolute, &["a.txt"]),
        (r"\*.txt", &[]),
        ("none/*", &[]),
    ] {
        let expected: Vec<_> = expected.iter().map(|path| work.join(Path::new(path))).collect();
        assert_eq!(expand(glob, &work, &mut disk), Ok(expected), "{glob}");
    }
}

/// The tree that `cases.txt` describes at its top.
fn project(script: &str) -> Scenario {
    let file = |mode, text: &str| Node::File { mode, content: text.into() };
    let folder = |mode| Node::Folder { mode };
    let link = |to: &str| Node::Link { to: to.into(), absolute: false };
    let tree = [
        ("a.txt", file(0o644, "A")),
        ("b.txt", file(0o666, "B")),
        ("run", file(0o755, "R")),
        ("empty", folder(0o755)),
        ("src", folder(0o755)),
        ("src/lib.rs", file(0o644, "L")),
        ("src/sub", folder(0o755)),
        ("src/sub/x.o", file(0o644, "")),
        ("odd", folder(0o755)),
        ("odd/-f", file(0o644, "1")),
        ("odd/.hidden", file(0o644, "2")),
        ("odd/Z.md", file(0o644, "3")),
        ("odd/a b.md", file(0o644, "4")),
        ("odd/ß", file(0o644, "5")),
        ("setuid", file(0o4755, "S")),
        ("to-a", link("a.txt")),
        ("to-src", link("src")),
        ("to-sub", link("src/sub")),
        ("dangling", link("nowhere")),
    ];
    let tree = tree.into_iter().map(|(path, node)| (path.into(), node)).collect();
    Scenario { tree, script: script.into(), umask: 0o022 }
}
