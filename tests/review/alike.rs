//! One edit in many files is read, and decided, once.

use crate::scratch::Scratch;

/// `count` files in which `old` becomes `new`, and three that get more than that.
fn renamed(count: usize) -> Scratch {
    let scratch = Scratch::new();
    let edit = |name: &str, line: &str, edited: &str| {
        let text =
            |line: &str| format!("// {name}\n{line}{}", "// filler\n".repeat(name.len() % 2 * 20));
        scratch.put(name, text(line));
        scratch.write(name, &text(edited));
    };
    for n in 0..count {
        let line = format!("let x{n} = old({n});\n").repeat(1 + n % 2);
        edit(&format!("{}/{n}.rs", ["src", "tests"][n % 2]), &line, &line.replace("old", "new"));
    }
    edit("src/negated.rs", "let x = old(1);\n", "let x = !new(1);\n");
    edit("src/spaced.rs", "let x = old(1);\n", "let x = new(1); \n");
    edit(".env", "KEY=old\n", "KEY=new\n");
    scratch
}

#[test]
fn every_form_has_it_once_and_each_file_that_differs() {
    let scratch = renamed(12);
    for form in ["", "--markdown", "--html"] {
        let shown = scratch.run(&format!("show {form}")).exits(0).says("the same edit in 12 files");
        let shown = shown.says("18 places").says("6 in src/, 6 in tests/").says("like:1").stdout;
        assert!(
            ["negated.rs", "spaced.rs", ".env", "x0"].iter().all(|it| shown.contains(it)),
            "{shown}"
        );
        assert!(!shown.contains("x1") && shown.contains("11.rs") == (form == "--html"), "{shown}");
    }
    for form in ["--stat", "--steps", "--patch"] {
        scratch.run(&format!("show {form}")).says("tests/11.rs");
    }
    assert!(!renamed(9).run("show").stdout.contains("the same edit"));
}

#[test]
fn one_flag_decides_it_and_spares_what_was_rejected() {
    let scratch = renamed(12);
    scratch.run("review --accept like:13").exits(1).says("no edit that many files get");
    scratch.run("review --reject src/2.rs").exits(0);
    scratch.run("review --accept like:1").exits(0).says("11 accepted");
    scratch.run("apply --yes").exits(0);
    assert_eq!(
        scratch.shell("grep -rl old . | sort"),
        "./.env\n./src/2.rs\n./src/negated.rs\n./src/spaced.rs\n"
    );
}

#[test]
fn one_key_decides_it_and_its_count_can_then_be_confirmed() {
    let scratch = renamed(12).with("dryrun.toml", "apply.max_actions = 5");
    assert_eq!(scratch.on_terminal("apply").shows("the limit is 5").code(), 1);
    let mut screen = scratch.on_terminal("review");
    screen.shows("the same edit in 12 files").press("j").shows("+let x0 = new(0);");
    assert_eq!(screen.press("a").shows("12 accepted").press("q").code(), 0);
    scratch.run("apply --yes").exits(1).says("--max-actions 12");
    let mut terminal = scratch.on_terminal("apply");
    terminal.shows("You have accepted 12 targets, and the limit is 5").press("y\n").shows("Apply?");
    assert_eq!(terminal.press("y\n").code(), 0);
    assert_eq!(scratch.shell("grep -rl old . | wc -l"), "3\n");
}
