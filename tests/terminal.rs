//! Being asked, through a real terminal.

use crate::scratch::Scratch;

#[test]
fn only_a_typed_yes_applies_and_undoes() {
    let scratch = Scratch::new();
    scratch.write("f", "");
    for (verb, keys, code, exists) in [
        ("apply", "\n", 1, false),
        ("apply", "\x04", 1, false),
        ("apply", " Yes\n", 0, true),
        ("undo", "n\n", 1, true),
        ("undo", "y\n", 0, false),
    ] {
        let mut terminal = scratch.on_terminal(verb);
        terminal.shows(" f\n").shows("[y/N]");
        assert_eq!((terminal.press(keys).code(), scratch.read("f").is_some()), (code, exists));
    }
}

#[test]
fn a_plan_that_grew_while_it_was_shown_is_refused() {
    let scratch = Scratch::new();
    scratch.write("shown", "");
    let mut terminal = scratch.on_terminal("apply");
    terminal.shows("[y/N]");
    scratch.write("unseen", "");
    assert_eq!(terminal.press("y\n").shows("changed since it was shown").code(), 1);
    assert!(scratch.snapshot().is_empty());
}

#[test]
fn uncounted_deletes_get_a_question_of_their_own() {
    let scratch = Scratch::new().with("old.log", "");
    scratch.bash("find . -name '*.log' -mtime -3 -delete");
    for (keys, code, exists) in [("n\n", 1, true), ("y\n", 0, false)] {
        let mut terminal = scratch.on_terminal("apply");
        terminal.shows("Apply?").press("y\n").shows("unknown number of files");
        assert_eq!(
            (terminal.press(keys).code(), scratch.read("old.log").is_some()),
            (code, exists)
        );
    }
}
