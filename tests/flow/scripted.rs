//! `dryrun flow test`.

use std::fs;

use serde_json::{Value, json};

use super::{FIXTURES, as_file, essence, facts};
use crate::scratch::{DRYRUN, Outcome, Scratch, snapshot};

const TEST: &str = "flow test tidy.flow.toml tidy.answers.toml";

/// The example, with one change to its answers.
fn tidy(old: &str, new: &str) -> Scratch {
    let read = |name| fs::read_to_string(format!("{FIXTURES}/{name}")).unwrap();
    assert!(read("tidy.answers.toml").contains(old));
    Scratch::new()
        .with("tidy.flow.toml", read("tidy.flow.toml"))
        .with("tidy.answers.toml", read("tidy.answers.toml").replace(old, new))
}

fn timeless(outcome: Outcome) -> String {
    let text = outcome.to_string();
    let pieces = text.split_inclusive('(').map(|piece| match piece.split_once(" s") {
        Some((time, rest)) if time.parse::<f64>().is_ok() => format!("0.0 s{rest}"),
        _ => piece.into(),
    });
    pieces.collect()
}

#[test]
fn the_manual_has_the_example_and_what_it_prints() {
    let (scratch, manual) = (tidy("", ""), include_str!("../../docs/flows.md"));
    let printed = timeless(scratch.run(TEST).exits(0));
    let (stdout, stderr) =
        printed.split_once("--- stdout\n").unwrap().1.split_once("--- stderr\n").unwrap();
    assert!(manual.contains(&format!("{stderr}{stdout}")), "{stderr}{stdout}");
    for name in ["tidy.flow.toml", "tidy.answers.toml", "chores.flow.toml"] {
        assert!(
            manual.contains(&fs::read_to_string(format!("{FIXTURES}/{name}")).unwrap()),
            "{name}"
        );
    }
}

#[test]
fn each_outcome_has_its_text_its_json_and_its_exit_code() {
    let mut texts = String::new();
    for (old, new, flags, outcome) in [
        ("\"(docs/guide.md)\"", "\"(doc/guide.md)\"", "", "finished"),
        ("[[step.links]]\nexit = 0", "", "", "unscripted"),
        ("[[step.review]]", "[[step.commit]]\n[[step.commit]]\n[[step.reveiw]]", "", "faults"),
        ("", "", "--from tidy.flow.toml", "refused"),
    ] {
        let scratch = tidy(old, new);
        let json = scratch.run(&format!("{TEST} {flags} --json")).exits(1).json();
        assert_eq!(json["outcome"], outcome);
        assert_eq!(json["journal"] == json!([]), ["faults", "refused"].contains(&outcome));
        texts += &format!("=== {outcome}\n{}", timeless(scratch.run(&format!("{TEST} {flags}"))));
    }
    insta::assert_snapshot!(texts);
}

#[test]
fn a_bad_end_exits_0_if_it_is_expected() {
    let failing = "[[step.commit]]\nmeanwhile.'README.md' = 'mine'\n";
    tidy("[expect.tree]", &format!("{failing}[expect.tree]"))
        .run(TEST)
        .exits(1)
        .says("expected done, found failed");
    let expected = format!("{failing}[expect]\nend = 'failed'\nat = 'commit'\n");
    let tree = "[expect.tree]\n\"notes.txt\" = \"Ideas for later\\n\"\n\"old.log\" = false\n";
    tidy(tree, &expected).run(TEST).exits(0).says("stale: README.md has changed");
}

#[test]
fn a_version_1_journal_resumes_however_an_editor_saved_it() {
    let scratch = tidy("", "");
    let stored = include_str!("../../fixtures/formats/v1/flow-journal.jsonl");
    let lines: Vec<Value> =
        stored.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let whole = scratch.run(&format!("{TEST} --json --input Tonight")).exits(0).json();
    assert_eq!(essence(&whole["journal"]), essence(&lines.clone().into()));

    let start = as_file(&lines[..9].into());
    for journal in [format!("\u{feff}{}", start.replace('\n', " \r\n")), format!("{start}{{\"beg")]
    {
        scratch.put("journal", &journal);
        let run =
            scratch.run(&format!("{TEST} --json --from journal --model mine")).exits(0).json();
        assert_eq!(facts(&run, "begin"), facts(&whole, "begin"));
        assert_eq!(run["end"]["usage"]["model"], "mine");
        assert_eq!(scratch.read("journal"), Some(journal));
    }
    scratch.put("journal", start.replace("journal\":1", "journal\":3"));
    scratch.run(&format!("{TEST} --from journal")).exits(1).says("format version 3");
}

#[test]
fn a_version_2_journal_is_still_written_and_resumes() {
    let scratch = Scratch::new();
    let stored = include_str!("../../fixtures/formats/v2/flow-journal.jsonl");
    let lines: Vec<Value> =
        stored.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    scratch.put("journal", as_file(&lines[..lines.len() - 3].into()));
    let test =
        format!("flow test {FIXTURES}/chores.flow.toml {FIXTURES}/chores.answers.toml --json");
    let whole = scratch.run(&test).exits(0).json();
    assert_eq!(essence(&whole["journal"]), essence(&lines.into()));
    let resumed = scratch.run(&format!("{test} --from journal")).exits(0).json();
    assert_eq!(facts(&resumed, "landed"), facts(&whole, "landed"));
}

#[test]
fn what_an_agent_or_a_check_prints_stays_text() {
    let scratch = tidy("I mended the link.", r"\u001b[2J\r\u202e\n  passed (0.0 s)");
    for flags in ["", "--json"] {
        let mut command = scratch.command(DRYRUN);
        command
            .env("CLICOLOR_FORCE", "1")
            .args(format!("{TEST} {flags} --input \x1b[2J").split_whitespace());
        let printed = scratch.finish(command.spawn().unwrap(), b"").exits(0).to_string();
        assert!(!printed.contains("\x1b[2J") && !printed.contains(['\r', '\u{202e}']), "{printed}");
        assert!(
            printed.contains(r"\u{1b}[2J\r\u{202e}") && !printed.contains("\n  passed (0.0 s)")
        );
    }
}

/// The example with a held command and a tool call, in a project that is really there.
fn aimed_at_a_real_project() -> Scratch {
    let calls = "{ tool = 'Bash', input.command = 'touch ran && git push' }, { tool = 'mcp__chat__post', input = {} },";
    let scratch = tidy("calls = [", "calls = [")
        .with("old.log", "real\n")
        .with("dryrun.toml", "oops")
        .in_git();
    let answers = scratch
        .read("tidy.answers.toml")
        .unwrap()
        .replace("calls = [", &format!("calls = [{calls}"));
    let answers = answers.split("[expect.plan.files]").next().unwrap();
    let results =
        "[[step.commit]]\nheld = [{ command = 'touch ran && git push' }, { tool = 'chat/post' }]";
    let flow = scratch.read("tidy.flow.toml").unwrap().replace("agent =", "mode = 'hold'\nagent =");
    scratch
        .put("../tidy.answers.toml", format!("project = {:?}\n{answers}{results}", scratch.root));
    scratch.put("../tidy.flow.toml", flow);
    scratch
}

#[test]
fn it_needs_no_folder_no_home_and_no_program_and_changes_nothing() {
    let scratch = aimed_at_a_real_project();
    let before = snapshot(&scratch.top);
    let top = scratch.top.display();
    let test = format!("{DRYRUN} flow test {top}/tidy.flow.toml {top}/tidy.answers.toml 2>&1");
    let printed =
        scratch.shell(&format!("mkdir ../gone; cd ../gone; rmdir ../gone; env -i PATH= {test}"));
    assert!(printed.contains("$ touch ran && git push") && printed.contains("committed to git"));
    assert_eq!(snapshot(&scratch.top), before);
}

#[test]
#[ignore = "needs strace"]
fn by_its_system_calls_it_starts_no_process_writes_no_file_and_opens_no_socket() {
    let scratch = aimed_at_a_real_project();
    scratch.shell(&format!(
        "cd ..; strace -f -o trace -e trace=%file,%process,%network {DRYRUN} {TEST}"
    ));
    let trace = scratch.read("../trace").unwrap();
    let calls =
        trace.lines().skip(1).filter_map(|line| line.split_once(' ')?.1.trim().split_once('('));
    let mut opened = 0;
    for (name, arguments) in calls {
        let is_harmless = match name {
            "open" | "openat" => arguments.contains("O_RDONLY") && !arguments.contains("O_CREAT"),
            "clone" | "clone3" => arguments.contains("CLONE_THREAD"),
            _ => ["stat", "access", "readlink", "exit"].iter().any(|looks| name.contains(looks)),
        };
        assert!(
            is_harmless && !arguments.contains(scratch.top.to_str().unwrap()),
            "{name}({arguments}"
        );
        opened += usize::from(arguments.contains("tidy."));
    }
    assert_eq!(opened, 2, "{trace}");
}
