//! The README's plan and picture are the demo's. `INSTA_UPDATE=always` draws the picture anew.

use std::fs;

use crate::pty::Terminal;
use crate::scratch::{DRYRUN, Scratch};
use crate::svg::svg;

const PICTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/review.svg");
const ID: &str = "5c1e07b2";

/// The demo's project, with its plan under a fixed id.
fn demo() -> Scratch {
    let mut scratch = Scratch::new();
    let top = scratch.top.clone();
    scratch = scratch.with_variable("TMPDIR", &top);
    scratch.run("demo").exits(0);
    scratch.root = scratch
        .shell("echo ../dryrun-demo-*/greeter")
        .trim()
        .replace("..", top.to_str().unwrap())
        .into();
    scratch.shell(&format!(r#"sed '1s/"id":"[^"]*"/"id":"{ID}"/' ../plan.jsonl > ../fixed.jsonl"#));
    scratch
}

#[test]
fn the_readme_shows_real_output() {
    let shown = demo().run("show ../fixed.jsonl").exits(0).stdout;
    let changes = shown.split("\nDigest").next().unwrap().lines().map(str::trim_end);
    let changes = Vec::from_iter(changes).join("\n");
    assert!(include_str!("../../README.md").contains(&changes), "{changes}");
}

#[test]
fn the_picture_is_of_the_real_screen() {
    let scratch = demo();
    let mut terminal =
        Terminal::start(scratch.command(DRYRUN).args(["review", "../fixed.jsonl"]), 96, 19);
    terminal
        .shows("undecided")
        .press("jaa/monday\rr/greet.py\r")
        .shows("Hello")
        .shows("1 rejected")
        .shows("q leave");
    terminal.press("\t").shows("Tab list  ? help  q leave");
    let picture = svg(&[terminal.emulator.screen().clone()]);
    if std::env::var("INSTA_UPDATE").is_ok_and(|it| it == "always") {
        fs::write(PICTURE, &picture).unwrap();
    }
    assert_eq!(fs::read_to_string(PICTURE).unwrap(), picture, "run with INSTA_UPDATE=always");
}
