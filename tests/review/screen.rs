//! The full-screen review, the pager and colour, through a real terminal.

use super::{lines, with_a_plan, with_hostile_text};
use crate::scratch::Scratch;

#[test]
fn hunks_folders_and_commands_are_decided_by_keys() {
    let scratch = with_a_plan();
    let mut terminal = scratch.on_terminal("review");
    terminal.shows("Deletes that git could not bring back").shows("5 undecided");
    terminal.press("ja").shows("1 accepted");
    terminal.press("\t").shows("hunk 1 of 3").press("a").shows("hunk 2 of 3");
    terminal.press("r").shows("Falling with it").shows("8 command sh -c");
    terminal.press("a").shows("old/  2 to delete");
    terminal.press("ljr").shows("1 rejected").press("hha").shows("stays so").shows("3 accepted");
    terminal.press("K").shows("kept on purpose");
    assert_eq!(terminal.press("q").shows("Hint: `dryrun apply").code(), 0);
    assert!(
        !terminal.emulator.screen().alternate_screen() && !terminal.emulator.screen().hide_cursor()
    );

    scratch.run("apply --yes").exits(0);
    assert_eq!(scratch.read("long"), Some(lines(&[2, 28])));
    let exist = ["docs/a", "old/x", "old/y", "ran"].map(|name| scratch.read(name).is_some());
    assert_eq!(exist, [true, true, false, true]);
}

#[test]
fn enter_and_pasted_text_never_accept() {
    let scratch = with_a_plan();
    let mut terminal = scratch.on_terminal("review");
    terminal
        .shows("undecided")
        .press("j\r\r\r\thjj\r\r\tA\r/a\r\r\x1b[200~aaAy\x1b[201~?")
        .shows("Help")
        .press("\r\x01");
    assert_eq!(terminal.press("\x03").shows("5 undecided").code(), 0);
    assert_eq!(scratch.plan()["reviewed"], false);
}

#[test]
fn a_decision_outlives_a_kill_and_search_finds_changed_lines() {
    let scratch = with_a_plan();
    let mut terminal = scratch.on_terminal("review");
    terminal
        .shows("undecided")
        .press("/NEW 15\r")
        .shows("1-3 modify long")
        .press("r")
        .shows("1 rejected");
    drop(terminal);
    let mut terminal = scratch.on_terminal("review");
    terminal.shows("1 rejected").press("/nowhere\r").shows("Nothing has \"nowhere\"");
    terminal
        .press("/old/y\r")
        .shows("5 delete old/y")
        .press("Ay")
        .shows("3 accepted, 1 rejected, 1 falling");
}

#[test]
fn ten_thousand_files() {
    let scratch = Scratch::new();
    (0..10_000).for_each(|n| scratch.put(format!("d{}/{n}", n % 100), ""));
    scratch.bash("chmod +x d*/*");
    let mut terminal = scratch.on_terminal("review");
    terminal
        .shows("10000 undecided")
        .press("/d42/9942\rr")
        .shows("1 rejected")
        .press("Ga")
        .shows("1 accepted");
    terminal.press("Ay").shows("9999 accepted, 1 rejected");
}

#[test]
fn any_size_of_screen_and_any_text() {
    let scratch = with_hostile_text();
    for (columns, rows) in [(100, 26), (40, 12), (3, 3), (2, 2)] {
        let mut command = scratch.command(crate::scratch::DRYRUN);
        let mut terminal = crate::pty::Terminal::start(command.arg("review"), columns, rows);
        terminal.shows("a ");
        if columns == 100 {
            for place in ["1 create", "2 modify", "3 command", "4 tool"] {
                terminal.press("j").shows(place).shows(r"\u{1b}[2J\r\u{202e}");
            }
        }
        assert_eq!(terminal.press("jj\t ]bG?xq").code(), 0);
        let output = String::from_utf8_lossy(&terminal.output);
        assert!(!output.contains("\x1b[2J\r") && !output.contains('\u{202e}'), "{output:?}");
    }
}

#[test]
fn show_has_colour_and_a_pager_only_on_a_terminal() {
    let scratch = with_a_plan().with_variable("PAGER", "sed s/^/paged:/");
    let mut terminal = scratch.on_terminal("show");
    assert_eq!(terminal.code(), 0);
    let output = String::from_utf8_lossy(&terminal.output).into_owned();
    assert!(
        output.starts_with("paged:") && output.contains("\x1b[7m\x1b[32mnew\x1b[0m"),
        "{output:?}"
    );
    let piped = scratch.run("show").stdout;
    assert!(piped.starts_with("Plan") && !piped.contains('\x1b'));

    let scratch = scratch.with_variable("NO_COLOR", "1").with_variable("PAGER", "no-such-pager");
    let mut terminal = scratch.on_terminal("show");
    assert_eq!(terminal.code(), 0);
    assert!(terminal.output.starts_with(b"Plan") && !terminal.output.contains(&0x1b));
}

#[test]
fn a_long_line_cannot_wrap_into_a_row_of_its_own() {
    let scratch = Scratch::new().with_variable("PAGER", "cat");
    scratch.write("f", &format!("{}   9 create  fake\n", " ".repeat(92)));
    let mut terminal = scratch.on_terminal("show");
    terminal.shows("     │ ↪   9 create  fake");
}
