//! A SQLite database is one target with its log.

use std::io::Read;

use crate::scratch::Scratch;

/// `stop` leaves the log as a killed server does, and `wait` keeps the database open.
pub const SQL: &str = "import os, sqlite3, sys
db = sqlite3.connect(sys.argv[2]); db.executescript(sys.argv[3])
if sys.argv[1] == 'wait': print(flush=True); input()
db.close() if sys.argv[1] == 'close' else os._exit(0)";

fn project(path: &str, mode: &str) -> Scratch {
    let scratch = Scratch::new().with(".gitignore", "*.db*\n/data\n").with("sql.py", SQL).in_git();
    scratch.shell(&format!("mkdir data; python3 sql.py close {path} 'pragma journal_mode={mode}; create table t(x); insert into t values(1)'"));
    scratch
}

fn insert(how: &str, path: &str, value: u32) -> String {
    format!("python3 sql.py {how} {path} 'insert into t values({value})'")
}

/// Reads a copy, since to read the database itself would take its log in.
fn rows(scratch: &Scratch, path: &str) -> String {
    scratch.shell(&format!("rm -rf ../copy; mkdir ../copy; cp {path}* ../copy; sqlite3 ../copy/app.db 'select x from t' | xargs")).trim().into()
}

#[test]
#[ignore = "needs user namespaces, Python and sqlite3"]
fn committed_rows_arrive_and_go_back_however_the_database_was_left() {
    for path in ["app.db", "data/app.db"] {
        for (before, rehearsed) in
            [("close", "stop"), ("stop", "stop"), ("stop", "close"), ("close", "close")]
        {
            let scratch = project(path, "wal");
            scratch.shell(&insert(before, path, 2));
            scratch.rehearse(&insert(rehearsed, path, 3));
            scratch.run("apply --yes --max-actions 1").exits(0);
            assert_eq!(rows(&scratch, path), "1 2 3", "{before} {rehearsed}");
            scratch.run("undo --yes").exits(0);
            assert_eq!(rows(&scratch, path), "1 2", "{before} {rehearsed}");
        }
    }
}

#[test]
#[ignore = "needs user namespaces, Python and sqlite3"]
fn its_unchanged_files_stay_when_the_rehearsal_goes_on() {
    for first in [&*insert("stop", "app.db", 2), "touch app.db-wal"] {
        let scratch = project("app.db", "wal");
        scratch.rehearse(first);
        scratch.run("run --continue -- test -s app.db").exits(0);
        scratch.run("apply --yes").exits(0);
        assert!(rows(&scratch, "app.db").starts_with('1'), "{first}");
    }
}

#[test]
#[ignore = "needs user namespaces, Python and sqlite3"]
fn a_persons_rows_make_all_of_it_stale_for_apply_and_for_undo() {
    for path in ["app.db", "data/app.db"] {
        for (rehearsed, theirs) in
            [("close", "stop"), ("stop", "close"), ("stop", "stop"), ("close", "close")]
        {
            let scratch = project(path, "wal");
            scratch.rehearse(&insert(rehearsed, path, 2));
            scratch.shell(&insert(theirs, path, 9));
            let before = scratch.snapshot();
            scratch.run("apply --yes").exits(3);
            assert_eq!(scratch.snapshot(), before, "{rehearsed} {theirs}");

            let scratch = project(path, "wal");
            scratch.rehearse(&insert(rehearsed, path, 2));
            scratch.run("apply --yes").exits(0);
            scratch.shell(&insert(theirs, path, 9));
            scratch.run("undo --yes").exits(3);
            assert_eq!(rows(&scratch, path), "1 2 9", "{rehearsed} {theirs}");
        }
    }
}

#[test]
#[ignore = "needs user namespaces, Python and sqlite3"]
fn no_part_of_a_database_is_selected_alone() {
    for flags in ["--except app.db-wal", "--without app.db-wal", "--except app.db"] {
        let scratch = project("app.db", "wal");
        scratch.shell(&insert("stop", "app.db", 2));
        scratch.rehearse(&format!("{}; touch other", insert("close", "app.db", 3)));
        let before = scratch.shell("cksum app.db*");
        scratch.run(&format!("apply --yes {flags}"));
        assert_eq!(scratch.shell("ls other >&2; cksum app.db*"), before, "{flags}");
    }
}

#[test]
#[ignore = "needs user namespaces, Python and sqlite3"]
fn a_database_that_is_in_use_is_not_replaced() {
    for (mode, is_held) in [("wal", false), ("delete", false), ("delete", true)] {
        let scratch = project("app.db", mode);
        if is_held {
            scratch.shell(&format!("cp app.db new.db; {}", insert("close", "new.db", 2)));
            scratch.bash("cp new.db app.db");
        } else {
            scratch.rehearse(&insert("close", "app.db", 2));
        }
        let again = format!("apply {} --yes", scratch.plan_id());
        let mut server = scratch
            .command("python3")
            .args(["sql.py", "wait", "app.db", "select * from t"])
            .spawn()
            .unwrap();
        server.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        scratch.run("apply --yes").exits(3).says("the database app.db is in use");
        scratch.finish(server, b"\n").exits(0);
        scratch.run(&again).exits(0);
        assert_eq!(rows(&scratch, "app.db"), "1 2");
    }
}

#[test]
#[ignore = "needs user namespaces, Python and sqlite3"]
fn to_read_a_database_changes_nothing() {
    let scratch = project("app.db", "wal");
    scratch.rehearse("sqlite3 app.db 'select * from t'").says("nothing to apply");
    scratch.shell(&insert("stop", "app.db", 2));
    scratch.rehearse("sqlite3 -readonly app.db 'select * from t'").says("nothing to apply");
}
