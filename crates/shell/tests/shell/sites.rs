//! Verdicts that depend on the files around a command: the cases in `fixtures/shell/sites.cases`.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use dryrun_shell::{Declared, Found, Site, Verdict, judge_at};

use crate::cases::{cases, meets};
use crate::scratch::Scratch;
use crate::{assert_none, judge};

#[test]
fn each_case_gets_its_verdict() {
    let (mut scratch, mut failures) = (Scratch::made_by(""), Vec::new());
    for (expected, text) in cases("sites") {
        if expected == "given" {
            scratch = Scratch::made_by(&text);
            continue;
        }
        let judgement = scratch.judge(&text);
        if !meets(&expected, &judgement) {
            failures.push(format!("not {expected}: {text:?}: {}", judgement.reason));
        }
        // Without a look, no more can be proven.
        if judgement.depends_on_files && judge(&text).verdict == Verdict::Read {
            failures.push(format!("a read unseen: {text:?}"));
        }
    }
    assert_none(failures);
}

#[test]
fn the_reason_names_the_file_and_points_at_the_word() {
    let scratch = Scratch::made_by("touch ./-i.md go.work");
    for (command, word, reason) in [
        ("sed -n 1p *.md", "*.md", "`*.md` may match `-i.md`, which is a flag"),
        ("ls && go list", "list", "`go list` may update go.work.sum, in a workspace"),
        ("sqlite3 new.db .tables", "sqlite3", "`sqlite3` creates `new.db`"),
        ("cd \"$1\"; go doc", "doc", "`go doc` depends on files that cannot be checked"),
    ] {
        let judgement = scratch.judge(command);
        assert_eq!((&command[judgement.word.unwrap()], &*judgement.reason), (word, reason));
    }
}

#[test]
fn a_declared_read_needs_no_look() {
    let (scratch, mut declared) = (Scratch::made_by("touch .pnpmfile.cjs"), Declared::default());
    declared.add_read(&scratch.judge("pnpm ls").declaration.unwrap()).unwrap();
    assert_eq!(judge_at("pnpm ls", &declared, &Untouchable).verdict, Verdict::Read);
}

#[test]
fn an_ordinary_command_needs_no_look() {
    for command in ["cd src && ls *.rs | wc -l", "cat *", "cat *.md; pytest"] {
        assert_eq!(judge_at(command, &Declared::default(), &Untouchable), judge(command));
    }
}

/// An opaque part would keep an install from the network in a rehearsal.
#[test]
fn a_write_needs_no_look() {
    for command in ["pnpm install", "yarn add a", "sqlite3 a.db 'drop table t'"] {
        assert!(!judge_at(command, &Declared::default(), &Untouchable).has_opaque_part);
    }
}

#[test]
fn a_failed_precondition_makes_a_chain_mixed() {
    assert!(Scratch::made_by("touch go.work").judge("go list && git push").is_mixed);
    assert!(!Scratch::made_by("").judge("go list && git push").is_mixed);
}

struct Untouchable;

impl Site for Untouchable {
    fn folder(&self) -> PathBuf {
        panic!("the folder was asked for")
    }

    fn home(&self) -> Option<&Path> {
        panic!("the home folder was asked for")
    }

    fn search_path(&self) -> &OsStr {
        panic!("the search path was asked for")
    }

    fn locate(&self, path: &Path) -> io::Result<(PathBuf, Found)> {
        panic!("{} was located", path.display())
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        panic!("{} was listed", folder.display())
    }

    fn read_start(&self, file: &Path, _: u64) -> io::Result<Vec<u8>> {
        panic!("{} was read", file.display())
    }
}
