//! Reading a plan, deciding on it, comparing it and taking it elsewhere.

mod alike;
mod compare;
mod concerns;
mod export;
mod flags;
mod forms;
mod page;
mod picture;
mod screen;
mod secrets;

use crate::scratch::Scratch;

/// Text that would move the cursor, reorder a line, or end a span, a block or a tag.
const HOSTILE: &str = "\x1b[2J\r\u{202e}``` `x` <img src=x onerror=alert(1)><script>alert(1)<\\/script> [a](b) @c\n\n# Fake\n   9 create  fake";

/// Thirty numbered lines, of which these are changed.
fn lines(changed: &[usize]) -> String {
    (1..=30)
        .map(|n| format!("{} {n}\n", if changed.contains(&n) { "new" } else { "line" }))
        .collect()
}

/// Actions 1 to 3 are a hunk each of `long`, 4 makes `docs/a`, 5 to 7 delete `old`, and 8 is a command.
fn with_a_plan() -> Scratch {
    let scratch = Scratch::new().with("long", lines(&[])).with("old/x", "x").with("old/y", "y");
    for line in [2, 15, 28] {
        scratch.edit("long", &format!("line {line}\n"), &format!("new {line}\n"));
    }
    scratch.write("docs/a", "a\n");
    scratch.bash("rm -r old");
    scratch.bash("sh -c 'date > ran'");
    scratch
}

fn with_hostile_text() -> Scratch {
    let hostile = HOSTILE.replace("\\/", "/");
    let scratch = Scratch::new().with("f", "plain\n");
    scratch.write(&HOSTILE.replace('/', ""), &hostile);
    scratch.edit("f", "plain", &hostile);
    let command = format!("make '{hostile}'");
    scratch.hold("Bash", serde_json::json!({ "command": command, "description": hostile }));
    scratch.hold(&format!("mcp__s__{hostile}"), serde_json::json!({ &hostile: hostile }));
    scratch
}
