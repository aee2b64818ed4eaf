//! Hostile sizes and depths. An overflow here aborts the test binary, and a stall is refused with
//! a reason of its own.

use std::thread;

use dryrun_shell::{Declared, MAX_COMMAND_BYTES, Verdict, judge_sql, survey};

use crate::{assert_none, judge};

const GAVE_UP: &str = "the command could not be analysed";

/// What comes before, what opens a level, the innermost text, what closes a level, what comes
/// after.
const NESTINGS: [[&str; 5]; 39] = [
    ["psql -c 'select ", "not ", "1", "", "'"],
    ["psql -c 'select ", "* from (select ", "1", ")", "'"],
    ["psql -c '", "explain ", "select 1", "", "'"],
    ["echo ", "${a:-$(", "ls", ")}", ""],
    ["cat <<E\n", "${a/b/<(", "ls", ")}", "\nE"],
    ["echo ", "${a:-\"", "b", "\"}", ""],
    ["", "{ echo }; ", "ls", "; }", ""],
    ["", "echo $(echo ')'; ", "ls", ")", ""],
    ["", "i\\\nf ", "ls", "; then :; fi", ""],
    ["", "( ", "ls", " )", ""],
    ["", "{ ", "ls", "; }", ""],
    ["", "if ", "ls", "; then :; fi", ""],
    ["", "while ", "ls", "; do :; done", ""],
    ["", "for a in 1 2 3; do ", "ls", "; done", ""],
    ["", "case a in a) ", "ls", ";; esac", ""],
    ["", "f() { ", "ls", "; }", ""],
    ["", "function f ", "{ ls; }", "", ""],
    ["", "time ", "ls", "", ""],
    ["", "! ", "ls", "", ""],
    ["", "env ", "ls", "", ""],
    ["", "eval ", "ls", "", ""],
    ["", "find -exec ", "ls", "", ""],
    ["", ":|", "ls", "", ""],
    ["", ":&&", "ls", "", ""],
    ["", "echo $(", "ls", ")", ""],
    ["", "echo \"$(", "ls", ")\"", ""],
    ["", "cat <(", "ls", ")", ""],
    ["", "cat <<E\n$(", "ls", "\n)\nE\n", ""],
    ["echo ", "${a:-", "b", "}", ""],
    ["echo ", "${a[", "1", "]}", ""],
    ["echo ", "{a,", "b", "}", ""],
    ["echo $((", "(", "1", ")", "))"],
    ["echo $((", "-~", "1", "", "))"],
    ["echo ${a[", "-~", "1", "", "]}"],
    ["a[", "b=", "1", "", "]=1"],
    ["echo ${a:", "1**", "1", "", "}"],
    ["[[ ", "( ", "a", " )", " ]]"],
    ["[[ a == ", "@(", "a", ")", " ]]"],
    ["psql -c 'select ", "(", "1", ")", "'"],
];

#[test]
fn no_nesting_overflows_or_stalls() {
    // Half of the stack that a thread gets by default, which leaves the rest to the caller.
    let small_stack = thread::Builder::new().stack_size(1 << 20);
    let walk = || {
        let mut failures = Vec::new();
        for [before, open, inner, close, after] in NESTINGS {
            for depth in (1..=14).chain([23, 24, 25, 60, 120, 190, 900, 30_000]) {
                let (open, close) = (open.repeat(depth), close.repeat(depth));
                for closers in [&*close, ""] {
                    let command = format!("touch made; {before}{open}{inner}{closers}{after}");
                    let judgement = judge(&command);
                    if judgement.verdict == Verdict::Read || judgement.reason == GAVE_UP {
                        failures.push(format!("{command:.60} at depth {depth}"));
                    }
                }
            }
        }
        failures
    };
    assert_none(small_stack.spawn(walk).unwrap().join().unwrap());
}

#[test]
fn what_would_stall_the_parser_is_refused() {
    for piece in [";((", "{", "${(", "$(a)", "<<E ", "time ", "@(", "a[b="] {
        let command = format!("echo {}", piece.repeat(50_000));
        assert!(judge(&command).reason.contains("too many"), "{piece}");
    }
}

#[test]
fn what_would_expand_without_end_is_refused() {
    let doubling = format!("a=xxxxxxxx; {}", "a=$a$a; echo $a $a $a $a; b=$a; a=${b}x;".repeat(5));
    let commands = [
        format!("a={}; echo {}", "x".repeat(4000), "$a".repeat(4000)),
        format!("ls {}", "{a,b}{a,b}{a,b}{a,b}{a,b}{a,b}{a,b}{a,b}{a,b} ".repeat(100)),
        format!("for i in {{1..200}}; do {}done", doubling.repeat(40)),
    ];
    for command in commands {
        assert!(judge(&command).reason.contains("too much"), "{command:.60}");
    }
}

#[test]
fn long_plain_commands_are_judged_in_full() {
    let code = "fn main() { let a = [$(1), `2`]; } // <<#\\\n".repeat(10_000);
    let commands = [
        format!("cat <<'E'\n{code}E\n"),
        format!("echo \"$(cat <<\\E\n{code}E\n)\"\n"),
        format!("echo '{code}'\n"),
        "ls -la src | wc -l\n".repeat(5000),
    ];
    for command in commands {
        assert_eq!(judge(&command).verdict, Verdict::Read, "{command:.40}");
        assert_eq!(judge(&(command + "rm x")).verdict, Verdict::Write);
    }
}

#[test]
fn the_size_limit_is_exact_and_named() {
    let longest = format!("echo '{}'", "a".repeat(MAX_COMMAND_BYTES - 7));
    assert_eq!(judge(&longest).verdict, Verdict::Read);

    let too_long = format!("{longest} b");
    for judgement in [judge(&too_long), judge_sql(&too_long)] {
        assert_eq!(judgement.verdict, Verdict::Opaque);
        assert!(judgement.reason.contains("1 MiB"), "{}", judgement.reason);
    }
    let mentions = survey(&too_long, &Declared::default()).mentions;
    assert!(mentions.iter().any(|it| it.path == "b" && it.may_change));
}

#[test]
fn no_sql_overflows_or_stalls() {
    let nestings = [
        ("(", ")"),
        ("1+", ""),
        ("not ", ""),
        ("(select ", ")"),
        ("cast(", " as int)"),
        ("position(", ")"),
        ("case when ", " then 1 end"),
        ("1 union select ", ""),
        ("* from (", ")"),
        ("array[", "]"),
        ("interval ", ""),
    ];
    for (open, close) in nestings {
        for depth in [4, 12, 22, 60, 4000] {
            for closers in [close.repeat(depth), String::new()] {
                let sql = format!("select {}1{closers} +", open.repeat(depth));
                let judgement = judge_sql(&sql);
                assert_eq!(judgement.verdict, Verdict::Opaque, "{sql:.60}");
                assert_ne!(judgement.reason, GAVE_UP, "{sql:.60}");
            }
        }
    }
}

#[test]
fn characters_that_are_not_text_are_refused() {
    for command in ["ls \0; touch made", "sort \u{fdd1}"] {
        assert_eq!(judge(command).verdict, Verdict::Opaque, "{command:?}");
    }
}
