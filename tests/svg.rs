//! A terminal's screen as a picture.

use std::fmt::Write;

use vt100::{Cell, Color, Screen};

const CELL: (u16, u16) = (9, 19);
const BACKGROUND: &str = "#14171c";
const SECONDS_A_FRAME: usize = 4;

/// A picture of one screen, or a recording that shows each of several in turn.
pub fn svg(screens: &[Screen]) -> String {
    let (rows, columns) = screens[0].size();
    let (width, height) = ((columns + 2) * CELL.0, (rows + 1) * CELL.1);
    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="Menlo,Consolas,DejaVu Sans Mono,monospace" font-size="15">
<rect width="100%" height="100%" rx="8" fill="{BACKGROUND}"/>
"#
    );
    if let [screen] = screens {
        return svg + &frame(screen) + "</svg>\n";
    }
    let (share, length) = (100.0 / screens.len() as f32, SECONDS_A_FRAME * screens.len());
    writeln!(svg, "<style>g{{opacity:0;animation:turn {length}s step-end infinite}}@keyframes turn{{0%{{opacity:1}}{share}%{{opacity:0}}}}</style>").unwrap();
    for (number, screen) in screens.iter().enumerate() {
        writeln!(
            svg,
            r#"<g style="animation-delay:{}s">{}</g>"#,
            number * SECONDS_A_FRAME,
            frame(screen)
        )
        .unwrap();
    }
    svg + "</svg>\n"
}

fn frame(screen: &Screen) -> String {
    let ((rows, columns), mut svg) = (screen.size(), String::new());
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
    svg
}

fn look(cell: &Cell) -> (&'static str, bool, bool) {
    let colour = match cell.fgcolor() {
        Color::Idx(1) => "#ff8a8f",
        Color::Idx(2) => "#62cf84",
        Color::Idx(3) => "#e8b452",
        Color::Idx(4) => "#7db4ff",
        Color::Idx(5) => "#cfa3ff",
        Color::Idx(6) => "#6fc9d8",
        _ if cell.dim() => "#8a94a2",
        _ => "#e3e7ec",
    };
    (colour, cell.bold(), cell.inverse())
}
