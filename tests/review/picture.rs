//! The README's plan and picture are the demo's. `INSTA_UPDATE=always` draws the picture anew.

use std::fmt::Write;
use std::fs;

use vt100::{Cell, Color, Screen};

use crate::pty::Terminal;
use crate::scratch::{DRYRUN, Scratch};

const PICTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/review.svg");
const ID: &str = "5c1e07b2";
const CELL: (u16, u16) = (9, 19);
const BACKGROUND: &str = "#14171c";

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
    let picture = svg(terminal.emulator.screen());
    if std::env::var("INSTA_UPDATE").is_ok_and(|it| it == "always") {
        fs::write(PICTURE, &picture).unwrap();
    }
    assert_eq!(fs::read_to_string(PICTURE).unwrap(), picture, "run with INSTA_UPDATE=always");
}

fn svg(screen: &Screen) -> String {
    let (rows, columns) = screen.size();
    let (width, height) = ((columns + 2) * CELL.0, (rows + 1) * CELL.1);
    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="Menlo,Consolas,DejaVu Sans Mono,monospace" font-size="15">
<rect width="100%" height="100%" rx="8" fill="{BACKGROUND}"/>
"#
    );
    for row in 0..rows {
        let cells =
            Vec::from_iter((0..columns).map(|column| (column, screen.cell(row, column).unwrap())));
        for run in cells.chunk_by(|a, b| look(a.1) == look(b.1)) {
            let (mut colour, is_bold, is_inverse) = look(run[0].1);
            let (x, y) = ((run[0].0 + 1) * CELL.0, row * CELL.1 + CELL.1 / 2);
            if is_inverse {
                let (width, height) = (run.len() as u16 * CELL.0, CELL.1);
                writeln!(
                    svg,
                    r#"<rect x="{x}" y="{y}" width="{width}" height="{height}" fill="{colour}"/>"#
                )
                .unwrap();
                colour = BACKGROUND;
            }
            // Each character gets its own place, so that no font can shift a column.
            let marks = run.iter().filter(|(_, cell)| !cell.contents().trim().is_empty());
            let places = Vec::from_iter(
                marks.clone().map(|(column, _)| ((column + 1) * CELL.0).to_string()),
            )
            .join(" ");
            let text = String::from_iter(marks.map(|(_, cell)| cell.contents()))
                .replace('&', "&amp;")
                .replace('<', "&lt;");
            if !text.is_empty() {
                let weight = if is_bold { r#" font-weight="bold""# } else { "" };
                writeln!(
                    svg,
                    r#"<text x="{places}" y="{}" fill="{colour}"{weight}>{text}</text>"#,
                    y + 15
                )
                .unwrap();
            }
        }
    }
    svg + "</svg>\n"
}

fn look(cell: &Cell) -> (&'static str, bool, bool) {
    let colour = match cell.fgcolor() {
        Color::Idx(1) => "#ff8a8f",
        Color::Idx(2) => "#62cf84",
        Color::Idx(3) => "#e8b452",
        Color::Idx(6) => "#6fc9d8",
        _ if cell.dim() => "#8a94a2",
        _ => "#e3e7ec",
    };
    (colour, cell.bold(), cell.inverse())
}
